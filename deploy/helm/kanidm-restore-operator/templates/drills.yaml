{{- define "operator.rules.drill" -}}
- apiGroups: [kanidm-restore.dev]
  resources: [kanidmrestores]
  verbs: [create, list, watch, delete]
{{- end -}}

{{- $account := print (include "operator.fullname" .) "-drill" }}
{{- $namespaces := list }}
{{- $seen := dict }}
{{- range .Values.drills.targets }}
{{- $id := print .namespace "/" .name }}
{{- if and $.Values.namespaces (not (has .namespace $.Values.namespaces)) }}
{{- fail (printf "drills.targets has %s, but the operator does not watch %s: add it to `namespaces`" $id .namespace) }}
{{- end }}
{{- $source := .source | default (dict "local" dict) }}
{{- $whole := print $id "/" (toJson $source) }}
{{- if hasKey $seen $whole }}
{{- fail (printf "drills.targets has %s twice with the same source: remove one" $id) }}
{{- end }}
{{- /* A target's first drill needs no name. */}}
{{- $name := .drill | default "" }}
{{- if and (not $name) (hasKey $seen $id) }}
{{- $name = printf "%s-%s" (keys $source | first | lower) (toJson $source | sha256sum | trunc 6) }}
{{- end }}
{{- if $name }}
{{- $id = print $id "/" $name }}
{{- end }}
{{- if hasKey $seen $id }}
{{- fail (printf "drills.targets has %s twice: give each its own `drill`" $id) }}
{{- end }}
{{- $_ := set $seen $id true }}
{{- $_ := set $seen $whole true }}
{{- $namespaces = append $namespaces .namespace }}
{{- $drill := merge (deepCopy .) (omit $.Values.drills "targets") }}
{{- $spec := pick $drill "ageIdentitySecretRef" "backupImage" "maxAge" "allow" "growVolume" "timeouts" }}
{{- $_ := set $spec "targetRef" (pick $drill "name" "kind" "container" "configPath" "volume") }}
{{- $_ := set $spec "source" $source }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ printf "drill-%s-%s" (.name | replace "." "-" | trunc 36 | trimSuffix "-") (print $account "/" $id | sha256sum | trunc 8) }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "operator.labels" $ | nindent 4 }}
    app.kubernetes.io/component: drill
spec:
  schedule: {{ quote $drill.schedule }}
  {{- with $drill.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      # A backup that failed once would fail again.
      backoffLimit: 0
      template:
        metadata:
          labels:
            {{- $labels := merge (dict "app.kubernetes.io/component" "drill") (include "operator.labels" $ | fromYaml) }}
            {{- merge $labels $.Values.podLabels | toYaml | nindent 12 }}
        spec:
          restartPolicy: Never
          serviceAccountName: {{ $account }}
          securityContext:
            {{- toYaml $.Values.podSecurityContext | nindent 12 }}
          containers:
            - name: drill
              image: {{ include "operator.image" $ | quote }}
              imagePullPolicy: {{ $.Values.image.pullPolicy }}
              args:
                - drill
                - --namespace={{ .namespace }}
                - --log-format={{ $.Values.log.format }}
                {{- with $name }}
                - --name={{ . }}
                {{- end }}
                - --history={{ $drill.history }}
                {{- /* The kubelet would expand $(NAME) in a path. */}}
                - {{ print "--spec=" (toJson $spec | replace "$" "$$") | quote }}
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                {{- toYaml $.Values.securityContext | nindent 16 }}
              resources:
                {{- toYaml $.Values.resources | nindent 16 }}
          {{- range $field, $value := pick $.Values "imagePullSecrets" "nodeSelector" "tolerations" }}
          {{- if $value }}
          {{- dict $field $value | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
{{- end }}

{{- if $namespaces }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
{{- range uniq $namespaces }}
{{- include "operator.role" (dict "root" $ "name" $account "namespace" . "serviceAccount" $account "rules" (include "operator.rules.drill" $)) }}
{{- end }}
{{- end }}
