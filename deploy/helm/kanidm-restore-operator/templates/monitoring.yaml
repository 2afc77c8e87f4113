{{- /* Takes root, and the labels by which Prometheus or Grafana finds the object. */ -}}
{{- define "operator.monitoringMetadata" -}}
{{- $metadata := include "operator.metadata" .root | fromYaml }}
{{- $_ := merge $metadata.labels .labels }}
{{- toYaml $metadata }}
{{- end -}}

{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "operator.monitoringMetadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- pick (include "operator.labels" $ | fromYaml) "app.kubernetes.io/name" "app.kubernetes.io/instance" | toYaml | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .interval }}
      # Keep the target's `namespace` label, which Prometheus would replace with the operator's.
      honorLabels: true
---
# The journal's sidecars, which run in Kanidm's pods.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "operator.monitoringMetadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  namespaceSelector: {{ if $.Values.namespaces }}{{ dict "matchNames" $.Values.namespaces | toJson }}{{ else }}{any: true}{{ end }}
  selector: {}
  podMetricsEndpoints:
    - port: journal-metrics
      interval: {{ .interval }}
      honorLabels: true
{{- end }}
{{- end }}

{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "operator.monitoringMetadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  {{- $overdue := printf "%d * 3600" (int .drillOverdueHours) }}
  {{- $backupOverdue := printf ">= %d * 3600" (int .backupOverdueHours) }}
  {{- $rules := $.Files.Get "files/alerts.yaml" | replace "> 50 * 3600" (print "> " $overdue) | replace ">= 26 * 3600" $backupOverdue | fromYaml }}
  {{- /* A drill that has never passed has no series for KanidmDrillOverdue to check. Only the chart knows to expect one. */}}
  {{- $expected := list }}
  {{- $hours := int .drillOverdueHours }}
  {{- range $.Values.drills.targets }}
  {{- $expected = append $expected (dict
        "alert" "KanidmDrillNeverPassed"
        "expr" (printf "absent(kanidm_restore_drill_last_success_timestamp_seconds{namespace=%q,target=%q})" .namespace .name)
        "for" (printf "%dh" $hours)
        "labels" (dict "severity" "warning")
        "annotations" (dict "summary" (printf "No drill of %s/%s has passed. Check its CronJob." .namespace .name))) }}
  {{- end }}
  {{- $group := first $rules.groups }}
  {{- $_ := set $group "rules" (concat $group.rules $expected) }}
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "operator.monitoringMetadata" (dict "root" $ "labels" .labels) | nindent 2 }}
data:
  kanidm-restore.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
