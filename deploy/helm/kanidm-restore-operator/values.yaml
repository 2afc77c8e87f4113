# The operator's image. Its Jobs copy their binary from the same image.
image:
  repository: kanidm-restore-operator
  # Empty means the chart's appVersion.
  tag: ""
  # "sha256:…". If set, it is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent

# For a private registry, as [{name: …}]. Jobs use these Secrets too, so each must also exist in
# every namespace that contains a Kanidm.
imagePullSecrets: []

# Replicas of the operator. One is elected leader, and the others stand by.
replicas: 1

# Limit the operator to these namespaces, using Roles instead of a ClusterRole. Empty means the
# whole cluster.
namespaces: []

crds:
  # Turn this off when another release, or an administrator, owns the CRDs.
  install: true

backups:
  # KanidmBackup and KanidmBackupSchedule: their CRDs, controllers and rights.
  enabled: true

rights:
  # Read and patch PersistentVolumes, and read StorageClasses and VolumeAttachments. Needed to retain
  # or expand volumes, and to diagnose stuck storage. These permissions are cluster-wide, so null
  # means false if `namespaces` is set, and true otherwise.
  persistentVolumes: null
  # List ResourceQuotas, to refuse a restore whose pods would not fit. Without it, a restore warns
  # that it has not checked them.
  resourceQuotas: true
  # Let a restore that sets cleanup.releaseFinishedPods delete finished pods that block a PVC.
  releaseFinishedPods: true
  # List LimitRanges, so that a Job asks for the least that its namespace admits. Without it, a Job
  # that is refused for asking too little asks for as much as its member.
  limitRanges: true
  # Read the logs of pods, for a Job's report that is too long for its termination message. Without it,
  # lists of backups and of changed names are shortened.
  podLogs: true
  # Watch events, to refuse a restore whose members lack a ConfigMap or a Secret. Without it, such a
  # restore waits until spec.timeouts.staging.
  events: true

# Defaults for the spec.jobs of restores and backups, for policies that demand labels or resources of every pod.
jobs:
  # As {requests: {…}, limits: {…}}. A memory limit must leave room for what Kanidm needs to serve.
  resources: {}
  labels: {}
  annotations: {}
  # Names of the members' init containers that Jobs do not run.
  skipInitContainers: []

# Roles to bind people to: <name>-restorer and <name>-viewer. Anyone who can create a KanidmRestore
# is as powerful as that Kanidm's administrator.
userRoles:
  create: true
  # Also make <name>-transfer, for the plugin's --file. It allows port-forwards to every pod of a
  # namespace in which it is bound.
  transfer: false
  # Built-in ClusterRoles (admin, edit, view) to aggregate each role into. Cannot be used with
  # `namespaces`.
  aggregateRestorerTo: []
  aggregateViewerTo: []

log:
  # text or json
  format: text
  # A tracing filter, such as "debug" or "info,kube=debug".
  level: info

# A drill is a scheduled dry run of a target's newest backup. Kanidm keeps serving.
drills:
  # As [{namespace: kanidm, name: idm}]. Each target may also set:
  # - schedule, timeZone, maxAge and history, to override the values below
  # - kind, container, configPath and volume, as in a KanidmRestore's targetRef
  # - source (default: the primary's volume), ageIdentitySecretRef, backupImage, allow, growVolume and
  #   timeouts, as in its spec
  # - drill, a name for the metrics. List a target once for each source. Without one, all but the first get a made-up name.
  targets: []
  schedule: "0 4 * * *"
  # Empty means the time zone of the cluster's controller manager.
  timeZone: ""
  # The drill fails when the newest backup is older than this.
  maxAge: 26h
  # How many drills of a target to keep. The last one that passed is always kept.
  history: 3

# Set each `labels` to match the selector that your Prometheus or Grafana uses to find the object.
monitoring:
  # With a PodMonitor for the journal's sidecars.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
    # Alert when no drill has passed for this long. The default lets one daily drill be missed.
    drillOverdueHours: 50
    # Alert when a schedule's last good backup is older than this.
    backupOverdueHours: 26
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may read the metrics. Empty means none.
  metricsFrom: []
  # The API server is the operator's only destination. Empty `to` means any address.
  apiServer:
    to: []
    ports: [443, 6443]

serviceAccount:
  annotations: {}

resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 256Mi

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

fullnameOverride: ""
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
