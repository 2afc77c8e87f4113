# One backup, restored and verified, on the primary's own volume.
apiVersion: kanidm-restore.dev/v1beta1
kind: KanidmBackup
metadata:
  name: before-upgrade
spec:
  targetRef: {name: idm}
  destination:
    local: {}
