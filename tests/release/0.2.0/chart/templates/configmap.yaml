{{- $config := deepCopy .Values.config }}
{{- if not .Values.namespaces }}
{{- $protect := $config.protect | default dict }}
{{- $_ := set $protect "namespaces" (append ($protect.namespaces | default list) .Release.Namespace | uniq) }}
{{- $_ := set $config "protect" $protect }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sweeper.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sweeper.labels" . | nindent 4 }}
data:
  config.yaml: | {{- toYaml $config | nindent 4 }}
