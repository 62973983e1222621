{{- if .Values.admissionPolicy.enabled }}
{{- $name := include "sweeper.uniqueName" . }}
{{- $config := include "sweeper.config" . | fromJson }}
{{- $ttlLabels := list "cleanup.kyverno.io/ttl" }}
{{- if $config.rules }}{{ $ttlLabels = append $ttlLabels "sweeper/expires" }}{{ end }}
{{- $peers := dict "kube-janitor" (list "janitor/ttl" "janitor/expires") "k8s-ttl-controller" (list "k8s-ttl-controller.twin.sh/ttl") }}
{{- $ttlAnnotations := list }}
{{- range $config.compat }}{{ $ttlAnnotations = concat $ttlAnnotations (get $peers .) }}{{ end }}
{{- $notice := list "sweeper/warned" "sweeper/warned-to" "sweeper/warned-at" }}
{{- $annotations := concat $ttlAnnotations $notice (list "sweeper/marked-at" "sweeper/created-at") }}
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
  {{- /* Nearly every write in the cluster ends here, before any variable is computed. */}}
  matchConditions:
    - name: changes-a-guarded-key
      expression: >-
        {{ toJson $ttlLabels }}.exists(key,
          object.?metadata.?labels[?key] != (oldObject == null ? optional.none() : oldObject.?metadata.?labels[?key])) ||
        {{ toJson $annotations }}.exists(key,
          object.?metadata.?annotations[?key] != (oldObject == null ? optional.none() : oldObject.?metadata.?annotations[?key]))
  variables:
    - name: mayDelete
      expression: >-
        authorizer.group(request.resource.group).resource(request.resource.resource)
        .namespace(request.?namespace.orValue("")).name(request.?name.orValue("")).check("delete").allowed()
    - name: annotations
      expression: object.?metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: 'oldObject == null ? {} : oldObject.?metadata.?annotations.orValue({})'
    {{- /* The guarded keys that this request adds or changes. Removing one is always allowed. */}}
    - name: setLabels
      expression: >-
        {{ toJson $ttlLabels }}.filter(key, object.?metadata.?labels[?key].hasValue() &&
          (oldObject == null || object.metadata.labels[?key] != oldObject.?metadata.?labels[?key]))
    - name: setAnnotations
      expression: >-
        {{ toJson $annotations }}.filter(key,
          key in variables.annotations && variables.annotations[?key] != variables.oldAnnotations[?key])
    {{- /*
    Many controllers copy an owner's annotations to its dependents, and some may not delete those. Each "-at" annotation
    ends with the kind and name of its object, and the sweeper ignores it on any other object. So on an object that has
    an owner, a record that does not name the object is taken for a copy. On any other object it is refused: it could name
    one of that object's dependents, and a controller would then copy the forgery there.
    */}}
    - name: ownSuffix
      expression: '" " + request.kind.kind + "/" + object.?metadata.?name.orValue("")'
    - name: copied
      expression: >-
        ["sweeper/warned-at", "sweeper/marked-at", "sweeper/created-at"].filter(key,
          size(object.?metadata.?ownerReferences.orValue([])) > 0 &&
          !variables.annotations[?key].orValue("").endsWith(variables.ownSuffix))
  validations:
    - expression: >-
        (size(variables.setLabels) == 0
        {{- with $ttlAnnotations }} && !variables.setAnnotations.exists(key, key in {{ toJson . }}){{ end }}) || variables.mayDelete
      reason: Forbidden
      message: a TTL gets this object deleted, so only someone who may delete it may set or change one
    - expression: >-
        !variables.setAnnotations.exists(key, key in {{ toJson $notice }}) ||
        "sweeper/warned-at" in variables.copied || variables.mayDelete
      reason: Forbidden
      message: the sweeper/warned annotations say that this object's owner was warned of its deletion, so only someone who may delete it may set or change them
    - expression: >-
        !("sweeper/marked-at" in variables.setAnnotations) || "sweeper/marked-at" in variables.copied || variables.mayDelete
      reason: Forbidden
      message: an object's deadline counts from sweeper/marked-at, so only someone who may delete it may set or change that
    {{- /* `sweeper restore` creates objects with this annotation, and needs no right to delete. */}}
    - expression: >-
        oldObject == null || !("sweeper/created-at" in variables.setAnnotations) ||
        "sweeper/created-at" in variables.copied || variables.mayDelete
      reason: Forbidden
      message: keepNewest ranks an object by sweeper/created-at, so only someone who may delete it may set or change that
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
