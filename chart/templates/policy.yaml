{{- /*
The published policy, from which the CLI learns what this CronJob does. It is in kube-public, where no tenant can write.
*/}}
{{- if include "sweeper.publishesPolicy" . }}
{{- $flags := include "sweeper.extraFlags" . | fromJson }}
{{- $name := include "sweeper.uniqueName" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  namespace: kube-public
  labels:
    sweeper/policy: "true"
    sweeper/keep: "true"
    {{- include "sweeper.labels" . | nindent 4 }}
data:
  policy.json: | {{- include "sweeper.policy" . | nindent 4 }}
  {{- /* With another --config among extraArgs, the chart does not know the config that the CronJob uses. */}}
  {{- if not $flags.config }}
  config.yaml: | {{- include "sweeper.configFile" . | nindent 4 }}
  {{- end }}
{{- with .Values.policyReaders }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ print $name ":policy" | quote }}
  namespace: kube-public
  labels: {{- include "sweeper.labels" $ | nindent 4 }}
# The CLI finds the policies by their label, and a rule cannot name a label.
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ print $name ":policy" | quote }}
  namespace: kube-public
  labels: {{- include "sweeper.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ print $name ":policy" | quote }}
subjects:
  {{- range . }}
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ quote . }}
  {{- end }}
{{- end }}
{{- else if .Values.policyReaders }}
{{- fail "policyReaders has nothing to read: set publishPolicy to true, or policyReaders to []" }}
{{- end }}
