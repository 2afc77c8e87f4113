# Take back what happened to display names and memberships in one hour, and keep every other change.
# It waits with its preview in status.changes, until you set spec.approved: true.
apiVersion: kanidm-restore.dev/v1beta1
kind: KanidmRestore
metadata:
  name: bad-sync
spec:
  targetRef: {name: idm}
  source:
    local: {}   # where the backups are
  revert: {since: "2026-03-01T14:00:00Z", until: "2026-03-01T15:00:00Z"}
  attributes: [displayname, member]
  approval: Manual
