# Merge this into the Application that deploys the StatefulSet idm, so that self-heal leaves a restore alone.
spec:
  ignoreDifferences:
    - group: apps
      kind: StatefulSet
      name: idm
      jsonPointers:
        - /spec/replicas
        - /spec/persistentVolumeClaimRetentionPolicy/whenScaled
        - /spec/updateStrategy
  syncPolicy:
    syncOptions:
      - RespectIgnoreDifferences=true
