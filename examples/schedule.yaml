# A proven, encrypted backup in a bucket every night. Put your own age public key in place of this one.
apiVersion: kanidm-restore.dev/v1beta1
kind: KanidmBackupSchedule
metadata:
  name: nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Europe/Berlin
  template:
    targetRef: {name: idm}
    destination:
      s3:
        bucket: backups
        path: kanidm
        endpoint: https://s3.example.com
        credentialsSecretRef: {name: s3-credentials}
    encryption:
      ageRecipients: [age1replacethiswithyourpublickey]
  retention: {keepLast: 7, keepDaily: 14, keepWeekly: 8, keepMonthly: 12}
