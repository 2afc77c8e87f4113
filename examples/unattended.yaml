# Remove the finished pods and the finalizer that block a secondary's PVC, and wait longer for anything else.
apiVersion: kanidm-restore.dev/v1beta1
kind: KanidmRestore
metadata:
  name: unattended
spec:
  targetRef: {name: idm}
  source:
    local: {fileName: backup.json.gz}
  cleanup:
    releaseFinishedPods: true
    removeFinalizers: [example.com/backup-protection]
  timeouts:
    replicaCleanup: 30m
