{{- /*
A template, because Helm never upgrades what is under crds/. They are kept on uninstall, because
deleting a CRD deletes every restore, and deleting a running restore cancels it.
*/ -}}
{{- if .Values.crds.install }}
{{- $kinds := list "kanidmrestores" }}
{{- if .Values.backups.enabled }}
{{- $kinds = concat $kinds (list "kanidmbackups" "kanidmbackupschedules") }}
{{- end }}
{{- range $kinds }}
{{- $crd := $.Files.Get (printf "files/%s.yaml" .) | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false" }}
{{- $_ := set $crd.metadata "annotations" (merge $keep ($crd.metadata.annotations | default dict)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
