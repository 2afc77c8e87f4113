{{- define "operator.rules.viewer" -}}
- apiGroups: [kanidm-restore.dev]
  resources: [kanidmrestores{{ if .Values.backups.enabled }}, kanidmbackups, kanidmbackupschedules{{ end }}]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [statefulsets, deployments]
  verbs: [get, list]
- apiGroups: [kaniop.rs]
  resources: [kanidms]
  verbs: [get, list]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [list, watch]
{{- end -}}

{{- define "operator.rules.restorer" -}}
{{ include "operator.rules.viewer" . }}
- apiGroups: [kanidm-restore.dev]
  resources: [kanidmrestores{{ if .Values.backups.enabled }}, kanidmbackups, kanidmbackupschedules{{ end }}]
  verbs: [create, update, patch, delete]
{{- end -}}

{{- define "operator.rules.transfer" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
- apiGroups: [""]
  resources: [pods/portforward]
  verbs: [get, create]
{{- end -}}

{{- with .Values.userRoles }}
{{- if and $.Values.namespaces (or .aggregateRestorerTo .aggregateViewerTo) }}
{{- fail "userRoles.aggregate…To needs ClusterRoles, and none is made with `namespaces`: bind the Roles instead" }}
{{- end }}
{{- if .create }}
{{- $roles := dict "restorer" .aggregateRestorerTo "viewer" .aggregateViewerTo }}
{{- if .transfer }}
{{- $_ := set $roles "transfer" list }}
{{- end }}
{{- range $role, $aggregateTo := $roles }}
{{- range $.Values.namespaces | default (list "") }}
{{- include "operator.role" (dict "root" $ "name" (print (include "operator.fullname" $) "-" $role) "namespace" . "aggregateTo" $aggregateTo "rules" (include (print "operator.rules." $role) $)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
