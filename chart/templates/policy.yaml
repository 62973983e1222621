{{- /*
The published policy, from which the CLI learns what this CronJob does. It is in kube-public, where no tenant can write.
Only what is listed here is published: a URL, the environment or another argument could have a secret in it.
sweeper/policy/published.py reads this format, and says when its number must change.
*/}}
{{- if include "sweeper.publishesPolicy" . }}
{{- $flags := include "sweeper.extraFlags" . | fromJson }}
{{- $scope := dict "selector" (concat (list .Values.selector) $flags.selector | compact | join ",") }}
{{- range $key := list "namespaces" "excludeNamespaces" "resources" "excludeResources" }}
{{- $names := concat (get $.Values $key) (get $flags $key) | join "," | nospace }}
{{- $_ := set $scope $key (splitList "," $names | compact) }}
{{- end }}
{{- $policy := dict "format" 1 "namespace" .Release.Namespace "cronJob" (include "sweeper.name" .) "scope" $scope }}
{{- $_ := set $policy "serviceAccount" (include "sweeper.serviceAccount" .) }}
{{- $_ := set $policy "dryRun" (or .Values.dryRun (not (empty $flags.dryRun))) }}
{{- if or .Values.backupClaim .Values.backupUrl $flags.backupDir }}
{{- $keep := last $flags.backupKeep | default .Values.backupKeep | default "" }}
{{- $keepVolumes := last $flags.keepVolumes | default .Values.keepVolumes | default "" }}
{{- $_ := set $policy "backups" (dict "keep" $keep "keepVolumes" $keepVolumes) }}
{{- end }}
{{- $_ := set $policy "rights" (include "sweeper.rules" . | fromYamlArray) }}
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
  policy.json: | {{- toPrettyJson $policy | nindent 4 }}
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
