# Restore the newest backup under a prefix, unless it is more than 26 hours old.
apiVersion: kanidm-restore.dev/v1beta1
kind: KanidmRestore
metadata:
  name: s3
spec:
  targetRef: {name: idm}
  source:
    s3:
      bucket: backups
      path: kanidm/
      endpoint: https://s3.example.com
      credentialsSecretRef: {name: s3-credentials}
  maxAge: 26h
