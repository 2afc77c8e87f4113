{{- define "operator.rules.viewer" -}}
- apiGroups: [kanidm-restore.dev]
  resources: [kanidmrestores]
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
  resources: [kanidmrestores]
  verbs: [create, update, patch, delete]
{{- end -}}

{{- with .Values.userRoles }}
{{- if and $.Values.namespaces (or .aggregateRestorerTo .aggregateViewerTo) }}
{{- fail "userRoles.aggregate…To needs ClusterRoles, and none is made with `namespaces`: bind the Roles instead" }}
{{- end }}
{{- if .create }}
{{- range $role, $aggregateTo := dict "restorer" .aggregateRestorerTo "viewer" .aggregateViewerTo }}
{{- range $.Values.namespaces | default (list "") }}
{{- include "operator.role" (dict "root" $ "name" (print (include "operator.fullname" $) "-" $role) "namespace" . "aggregateTo" $aggregateTo "rules" (include (print "operator.rules." $role) $)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
