{{- $name := include "sweeper.name" . }}
{{- $fromFile := kindIs "string" .Values.config }}

{{- /* Helm cannot merge `--set config.KEY=VALUE` into a file's text. It keeps only that key, and so drops `protect`. */}}
{{- if and .Release.IsUpgrade (not $fromFile) }}
{{- if dig "metadata" "annotations" "sweeper/config-from" "" (lookup "v1" "ConfigMap" .Release.Namespace $name) }}
{{- $problem := "config came from a file, and this upgrade would replace all of it with a map" }}
{{- $switch := printf "kubectl -n %s annotate configmap %s sweeper/config-from-" .Release.Namespace $name }}
{{- fail (printf "%s: edit the file and pass --set-file config=FILE. To move to a map on purpose, first run: %s" $problem $switch) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sweeper.labels" . | nindent 4 }}
  {{- if $fromFile }}
  annotations:
    sweeper/config-from: file
  {{- end }}
data:
  {{- /* For a person who names this ConfigMap with --config, and must stay within the CronJob's scope. */}}
  policy.json: | {{- include "sweeper.policy" . | nindent 4 }}
  config.yaml: | {{- include "sweeper.configFile" . | nindent 4 }}
