# The operator's image. The Jobs that it starts take their agent from the same image.
image:
  repository: kanidm-restore-operator
  # Empty means the chart's appVersion.
  tag: ""
  # "sha256:…". It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent

# For a private registry, as [{name: …}]. Jobs name these Secrets too, so each must also exist in
# every namespace that holds a Kanidm.
imagePullSecrets: []

# One replica leads and the others stand by.
replicas: 1

# The namespaces to restore in, with Roles alone. Empty means the whole cluster.
namespaces: []

crds:
  # Turn this off when another release, or an administrator, owns the CRD.
  install: true

rights:
  # Read and patch PersistentVolumes, and read StorageClasses and VolumeAttachments: needed to keep
  # or grow volumes and to explain storage that is stuck. These are cluster-wide rights, so null
  # means true for the whole cluster and false with `namespaces`.
  persistentVolumes: null
  # Let a restore that sets cleanup.releaseFinishedPods delete finished pods that pin a claim.
  releaseFinishedPods: true
  # Create and delete EndpointSlices, to keep stopped members' names resolving: without it, the
  # outage can be 2 s longer. A namespace's admins do not have this right, so null means true for
  # the whole cluster and false with `namespaces`.
  endpointSlices: null

# Roles to bind people to: <name>-restorer and <name>-viewer. Whoever may create a KanidmRestore
# is as powerful as that Kanidm's administrator.
userRoles:
  create: true
  # Built-in ClusterRoles (admin, edit, view) that gain each role. Only without `namespaces`.
  aggregateRestorerTo: []
  aggregateViewerTo: []

log:
  # text or json
  format: text
  # A tracing filter, such as "debug" or "info,kube=debug".
  level: info

# A drill is a scheduled dry run of a target's newest backup. Nothing stops.
drills:
  # As [{namespace: kanidm, name: idm}]. Each may also set any of the four values below; kind,
  # container and configPath, as in targetRef; and source (default: the primary's volume), allow,
  # growVolume and timeouts, as in a KanidmRestore.
  targets: []
  schedule: "0 4 * * *"
  # Empty means the time zone of the cluster's controller manager.
  timeZone: ""
  # The drill fails when the newest backup is older than this.
  maxAge: 26h
  # How many drills of a target to keep. The last good one is kept as well.
  history: 3

# Each `labels` is for the selector by which your Prometheus or Grafana finds the object.
monitoring:
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
    # Alert when no drill has passed for this long. The default lets one daily drill be missed.
    drillOverdueHours: 50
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
