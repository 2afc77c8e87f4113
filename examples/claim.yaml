# Restore the newest backup from before a mistake, from a folder on another PVC.
apiVersion: kanidm-restore.dev/v1beta1
kind: KanidmRestore
metadata:
  name: claim
spec:
  targetRef: {name: idm}
  source:
    persistentVolumeClaim:
      claimName: backups
      path: kanidm
      before: "2026-03-01T18:00:00Z"
