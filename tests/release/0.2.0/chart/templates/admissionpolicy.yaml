{{- if .Values.admissionPolicy.enabled }}
{{- $name := include "sweeper.uniqueName" . }}
{{- $keys := dict "labels" (list "cleanup.kyverno.io/ttl") "annotations" list }}
{{- if .Values.config.rules }}
{{- $_ := set $keys "labels" (append $keys.labels "sweeper/expires") }}
{{- end }}
{{- $peers := dict "kube-janitor" (list "janitor/ttl" "janitor/expires") "k8s-ttl-controller" (list "k8s-ttl-controller.twin.sh/ttl") }}
{{- range .Values.config.compat }}
{{- $_ := set $keys "annotations" (concat $keys.annotations (get $peers .)) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "sweeper.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- with .Values.namespaces }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
    {{- end }}
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        {{- /* "*" would miss subresources, and pods/status can set labels. */}}
        resources: ["*/*"]
        operations: [CREATE, UPDATE]
        scope: {{ empty .Values.namespaces | ternary "*" "Namespaced" | quote }}
  matchConditions:
    - name: sets-a-ttl
      expression: >-
        {{- range $part, $names := $keys }}
        {{- if $names }}
        {{ toJson $names }}.exists(key, object.?metadata.?{{ $part }}[?key].hasValue() &&
        (oldObject == null || object.?metadata.?{{ $part }}[?key] != oldObject.?metadata.?{{ $part }}[?key]))
        {{- if eq $part "annotations" }} ||{{ end }}
        {{- end }}
        {{- end }}
  validations:
    - expression: >-
        authorizer.group(request.resource.group).resource(request.resource.resource)
        .namespace(request.?namespace.orValue("")).name(request.?name.orValue("")).check("delete").allowed()
      reason: Forbidden
      message: a TTL gets this object deleted, so only someone who may delete it may set or change one
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels: {{- include "sweeper.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: {{ toJson .Values.admissionPolicy.validationActions }}
{{- end }}
