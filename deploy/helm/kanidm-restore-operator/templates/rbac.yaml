{{- define "operator.rules.restore" -}}
- apiGroups: [kanidm-restore.dev]
  resources: [kanidmrestores]
  verbs: [get, list, watch, patch]
- apiGroups: [kanidm-restore.dev]
  resources: [kanidmrestores/status]
  verbs: [update, patch]
- apiGroups: [kanidm-restore.dev]
  resources: [kanidmrestores/finalizers]
  verbs: [update]
{{- if .Values.backups.enabled }}
- apiGroups: [kanidm-restore.dev]
  resources: [kanidmbackups]
  verbs: [get, list, watch, create, delete]
- apiGroups: [kanidm-restore.dev]
  resources: [kanidmbackupschedules]
  verbs: [list, watch]
- apiGroups: [kanidm-restore.dev]
  resources: [kanidmbackups/status, kanidmbackupschedules/status]
  verbs: [update, patch]
{{- end }}
# Annotate, pause and scale the target.
- apiGroups: [apps]
  resources: [statefulsets, deployments]
  verbs: [get, list, watch, patch]
- apiGroups: [kaniop.rs]
  resources: [kanidms]
  verbs: [get, list, watch, patch]
- apiGroups: [kaniop.rs]
  resources: [kanidmbackups, kanidmbackuprepositories]
  verbs: [get]
# Restart the primary, fence the secondaries with placeholder pods, and tell a swap's pod of its approval.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, delete]
{{- if .Values.rights.resourceQuotas }}
# Refuse a restore whose pods would not fit.
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [list]
{{- end }}
# Name the owner of a pod that blocks a PVC's deletion.
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [get]
- apiGroups: [apps]
  resources: [replicasets, daemonsets]
  verbs: [get]
# Store the secondaries' encrypted replication keys for Jobs. The operator cannot read any Secret.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- if .Values.rights.limitRanges }}
# Ask for the least that a namespace admits.
- apiGroups: [""]
  resources: [limitranges]
  verbs: [list]
{{- end }}
{{- if .Values.rights.podLogs }}
# Read a Job's report when it is too long for a termination message.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end }}
{{- if .Values.rights.events }}
# Learn that a pod lacks a ConfigMap or a Secret.
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch]
{{- end }}
{{- end -}}

{{- define "operator.rules.lease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "operator.fullname" . }}]
  verbs: [get, patch, update]
{{- end -}}

{{- define "operator.rules.volumes" -}}
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [list, watch, patch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, volumeattachments]
  verbs: [list, watch]
{{- end -}}

{{- $name := include "operator.fullname" . }}
{{- $bound := dict "root" . "serviceAccount" $name }}

{{- range .Values.namespaces | default (list "") }}
{{- include "operator.role" (merge (dict "name" $name "namespace" . "rules" (include "operator.rules.restore" $)) $bound) }}
{{- end }}

{{- include "operator.role" (merge (dict "name" (print $name "-lease") "namespace" .Release.Namespace "rules" (include "operator.rules.lease" .)) $bound) }}

{{- if eq (include "operator.hasRight" (list . "persistentVolumes")) "true" }}
{{- /* Releases of one name in several namespaces must not share a ClusterRole. */}}
{{- include "operator.role" (merge (dict "name" (print $name "-volumes-" .Release.Namespace) "rules" (include "operator.rules.volumes" .)) $bound) }}
{{- end }}
