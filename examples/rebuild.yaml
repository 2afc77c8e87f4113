# Keep the primary's data and rebuild the secondaries on their existing PVCs. Logins never stop.
apiVersion: kanidm-restore.dev/v1beta1
kind: KanidmRestore
metadata:
  name: rebuild
spec:
  targetRef: {name: idm}
  source:
    primary: {}
  cleanup:
    volumes: Reuse
