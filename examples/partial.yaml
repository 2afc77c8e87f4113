# Bring back one person and one group from the last backup before 1 March, and keep everything else as it is now.
# It waits with its preview in status.changes, until you set spec.approved: true.
apiVersion: kanidm-restore.dev/v1beta1
kind: KanidmRestore
metadata:
  name: bring-back
spec:
  targetRef: {name: idm}
  source:
    local: {before: "2026-03-01T00:00:00Z"}
  only:
    names: [person-a, staff]
  approval: Manual
