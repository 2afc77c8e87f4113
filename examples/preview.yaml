# Test the newest backup, and report what restoring it would change. Kanidm keeps serving.
apiVersion: kanidm-restore.dev/v1beta1
kind: KanidmRestore
metadata:
  name: preview
spec:
  targetRef: {name: idm}
  source:
    local: {}
  dryRun: true
