{{- /* Refuses a write that would bring an object's deletion forward, unless the writer may delete that object. */}}
{{- if include "sweeper.hasAdmissionPolicy" . }}
{{- $name := include "sweeper.uniqueName" . }}
{{- $config := include "sweeper.config" . | fromJson }}
{{- $needs := dict "root" $ "swept" (include "sweeper.swept" . | fromJsonArray) "resource" "conditionalttls.cleaner.vtex.io" }}
{{- $teardowns := include "sweeper.sweeps" $needs }}

{{- /* The keys that give a deadline. */}}
{{- $ttl := "cleanup.kyverno.io/ttl" }}
{{- $ttlLabels := list $ttl "sweeper/expires" }}
{{- $peers := dict "kube-janitor" (list "janitor/ttl" "janitor/expires") "k8s-ttl-controller" (list "k8s-ttl-controller.twin.sh/ttl") }}
{{- $ttlAnnotations := list }}
{{- range $config.compat }}{{ $ttlAnnotations = concat $ttlAnnotations (get $peers .) }}{{ end }}
{{- /* The keys that postpone a deadline. Written as labels by mistake, the first two make the object invalid, which keeps it too. */}}
{{- $misplaced := list "sweeper/keep-until" "sweeper/renewed-at" }}
{{- $times := concat $misplaced ($config.renewFrom | default list) | uniq }}
{{- if has "k8s-ttl-controller" ($config.compat | default list) }}{{ $times = append $times "k8s-ttl-controller.twin.sh/refreshed-at" }}{{ end }}
{{- $timeLabels := list "sweeper/extended" "sweeper/renewed" }}
{{- /* The sweeper's own records. On a Helm release's Secret, they have copies in labels. */}}
{{- $notice := list "sweeper/warned" "sweeper/warned-to" "sweeper/warned-at" }}
{{- $mark := list "sweeper/rule" "sweeper/marked-at" }}
{{- $records := concat $notice $mark (list "sweeper/created-at") }}
{{- $recordLabels := concat $notice $mark (list "sweeper/warned-for" "sweeper/former-ttl" "sweeper/rolled-back") }}
{{- $propagation := "cleanup.kyverno.io/propagation-policy" }}
{{- /* What a pass writes on a volume that it keeps. */}}
{{- $reclaimAt := "sweeper/reclaim-at" }}
{{- $volumeRecords := list "sweeper/claim-uid" "sweeper/deleted-with" }}
{{- $sweeper := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "sweeper.serviceAccount" .) | toJson }}

{{- $labels := concat $ttlLabels $misplaced $timeLabels $recordLabels (list "sweeper/keep" $reclaimAt) }}
{{- $annotations := concat $ttlAnnotations $times $records $volumeRecords (list "sweeper/keep" $propagation) }}
{{- $rfc3339 := include "sweeper.dayPattern" `[Tt]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)` }}
{{- $labelTime := include "sweeper.labelTimePattern" . }}
{{- $isConditionalTTL := include "sweeper.isConditionalTTL" . }}
{{- /* An object with a TTL waits for the Helm release that these annotations tie it to. */}}
{{- $ties := toJson (list "meta.helm.sh/release-name" "meta.helm.sh/release-namespace" "helm.sh/hook") }}
{{- $hasTTL := printf `(oldObject.metadata.?labels[?%q].hasValue() || %s.exists(key, oldObject.metadata.?annotations[?key].hasValue()))` $ttl (toJson $ttlAnnotations) }}
{{- $leavesRelease := printf `oldObject != null && has(oldObject.metadata) && %s && %s.exists(key, oldObject.metadata.?annotations[?key].hasValue() && oldObject.metadata.annotations[?key] != object.metadata.?annotations[?key])` $hasTTL $ties }}
{{- /* A release holds its objects only while these labels show it as installed. Helm itself changes only the status. */}}
{{- $isHelmRecord := `oldObject != null && request.resource.group == "" && request.resource.resource == "secrets" && object.?type.orValue("") == "helm.sh/release.v1"` }}
{{- $hidesRelease := printf `%s && ["owner", "name", "version", "status"].exists(key, object.metadata.?labels[?key] != oldObject.metadata.?labels[?key] && (key != "status" || object.metadata.?labels[?key].orValue("") in ["uninstalling", "uninstalled"]))` $isHelmRecord }}
{{- /* An object with a TTL also waits for an owner that the TTL may be a copy from, unless it is labelled sweeper/keep=false. */}}
{{- $staysOwned := `object.metadata.?ownerReferences.orValue([]).exists(after, after.uid == before.uid && (after.?controller.orValue(false) || !before.?controller.orValue(false)))` }}
{{- $waives := `object.metadata.?labels[?"sweeper/keep"].orValue("") == "false" && oldObject.metadata.?labels[?"sweeper/keep"].orValue("") != "false"` }}
{{- $leavesOwner := printf `oldObject != null && has(oldObject.metadata) && %s && oldObject.metadata.?ownerReferences.orValue([]).exists(before, %s || !%s)` $hasTTL $waives $staysOwned }}

{{- /*
A duration that was added later counts from the time of the entry in managedFields that owns it, if that entry looks like
an edit. A client can rewrite the entries, or write more under another client's name. So after a write there must still be
an entry that is as new and, if the old one was, an edit. `$isEdit` restates `is_edit` in sweeper/model/managed_fields.py.

If no entry says when a duration was set, the sweeper may hold the object as StartUnknown. A time that a client has made up
looks like the server's, so that must stay unknown. `$hasLostTime` restates `_has_lost_time_of_ttl` in the same file.
*/}}
{{- $lateManagers := toJson (list "kubectl-label" "kubectl-annotate" "kubectl-edit" "kubectl-patch" "ancient-changes") }}
{{- $creators := toJson (list "kubectl-create" "kubectl-run" "kubectl-expose") }}
{{- $erasures := list }}
{{- range $place, $keys := dict "labels" (list $ttl) "annotations" $ttlAnnotations }}
{{- range $keys }}
{{- $owns := printf `?fieldsV1[?"f:metadata"][?"f:%s"][?"f:%s"].hasValue()` $place . }}
{{- $isEdit := printf `(ENTRY.?manager.orValue("") != "sweeper" && (size(ENTRY.fieldsV1) == 1 || ENTRY.?manager.orValue("") in %s || OBJECT.metadata.managedFields.exists(other, other.?manager.orValue("") in %s && !other.%s)))` $lateManagers $creators $owns }}
{{- $wasEdit := $isEdit | replace "ENTRY" "before" | replace "OBJECT" "oldObject" }}
{{- $staysEdit := $isEdit | replace "ENTRY" "after" | replace "OBJECT" "object" }}
{{- $erasures = append $erasures (printf `object.?metadata.?%s[?%q].hasValue() && oldObject.?metadata.?managedFields.orValue([]).exists(before, before.%s && before.?time.orValue("") > oldObject.metadata.creationTimestamp && !object.metadata.?managedFields.orValue([]).exists(after, after.%s && after.?time.orValue("") >= before.time && (%s || !%s)))` $place . $owns $owns $staysEdit $wasEdit) }}
{{- $entries := `OBJECT.metadata.?managedFields.orValue([])` }}
{{- $hasLostTime := printf `%s.exists(entry, entry.%s) && !%s.exists(entry, entry.%s && has(entry.time) && entry.?manager.orValue("") != "before-first-apply")` $entries $owns $entries $owns }}
{{- $hadLostTime := $hasLostTime | replace "OBJECT" "oldObject" }}
{{- $isDuration := printf `!object.?metadata.?%s[?%q].orValue("1-1").matches(r"^(\d+-\d+|\d{8}T)")` $place . }}
{{- $erasures = append $erasures (printf `%s && (%s || !has(oldObject.metadata.managedFields) && has(object.metadata.managedFields)) && !(%s)` $isDuration $hadLostTime ($hasLostTime | replace "OBJECT" "object")) }}
{{- end }}
{{- end }}
{{- $erasesStart := printf "oldObject != null && (%s)" (join " || " $erasures) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "sweeper.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "sweeper.namespaceSelector" . | nindent 4 }}
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        {{- /* "*" would miss subresources, and pods/status can set labels. */}}
        resources: ["*/*"]
        operations: [CREATE, UPDATE]
        scope: {{ empty .Values.namespaces | ternary "*" "Namespaced" | quote }}
  {{- /* Nearly every write in the cluster ends here, before any variable is computed. */}}
  matchConditions:
    - name: may-bring-a-deletion-forward
      expression: >-
        {{- range $place, $keys := dict "labels" $labels "annotations" $annotations }}
        (oldObject == null ? object.?metadata.?{{ $place }}.orValue({}).exists(key, key in {{ toJson $keys }}) :
          object.?metadata.?{{ $place }} != oldObject.?metadata.?{{ $place }} && {{ toJson $keys }}.exists(key,
            object.?metadata.?{{ $place }}[?key] != oldObject.?metadata.?{{ $place }}[?key])) ||
        {{- end }}
        {{ $isConditionalTTL }} ||
        {{ $leavesRelease }} ||
        {{ $hidesRelease }} ||
        {{ $leavesOwner }} ||
        {{ $erasesStart }}
  {{- /* A variable is computed when it is first used. One expression has the budget for only two checks of rights. */}}
  variables:
    - name: mayDelete
      expression: >-
        authorizer.group(request.resource.group).resource(request.resource.resource)
        .namespace(request.?namespace.orValue("")).name(request.?name.orValue("")).check("delete").allowed()
    {{- range $place := list "labels" "annotations" }}
    - name: {{ $place }}
      expression: object.?metadata.?{{ $place }}.orValue({})
    - name: old{{ title $place }}
      expression: 'oldObject == null ? {} : oldObject.?metadata.?{{ $place }}.orValue({})'
    {{- /* The guarded keys that this request adds or changes, and those whose value it changes or removes. */}}
    - name: set{{ title $place }}
      expression: >-
        {{ eq $place "labels" | ternary $labels $annotations | toJson }}.filter(key,
          key in variables.{{ $place }} && variables.{{ $place }}[?key] != variables.old{{ title $place }}[?key])
    - name: lost{{ title $place }}
      expression: >-
        {{ eq $place "labels" | ternary $labels $annotations | toJson }}.filter(key,
          key in variables.old{{ title $place }} && variables.{{ $place }}[?key] != variables.old{{ title $place }}[?key])
    {{- end }}
    - name: isHelmRecord
      expression: >-
        {{ $isHelmRecord }}
    {{- /*
    `kubectl rollout undo` gives a Deployment the annotations of an earlier revision, and Helm drops those of a record
    that it rewrites. The sweeper allows for both, so neither command needs the right to delete.
    */}}
    - name: changesRevision
      expression: >-
        oldObject != null && request.resource.group == "apps" && request.resource.resource == "deployments" &&
        object.spec.template != oldObject.spec.template || variables.isHelmRecord && object.?data != oldObject.?data

    {{- /* Anyone may create an object with a TTL, since Kubernetes' own controllers do. The label hides the annotations of `compat`. */}}
    - name: changesTTL
      expression: >-
        oldObject != null && (
          variables.setLabels.exists(key, key in {{ toJson $ttlLabels }})
          {{- with $ttlAnnotations }} ||
          variables.setAnnotations.exists(key, key in {{ toJson . }}) ||
          {{ toJson $ttl }} in variables.lostLabels && {{ toJson . }}.exists(key, key in variables.annotations)
          {{- end }} ||
          {{ toJson $propagation }} in variables.setAnnotations + variables.lostAnnotations)
    - name: erasesStart
      expression: >-
        {{ $erasesStart }}

    {{- /* sweeper/keep also holds as an annotation. It may move from there to the labels, where it belongs. */}}
    - name: removesKeep
      expression: >-
        variables.labels[?"sweeper/keep"].orValue("false") == "false" && (
          variables.oldLabels[?"sweeper/keep"].orValue("false") != "false" ||
          "sweeper/keep" in variables.lostAnnotations && variables.annotations[?"sweeper/keep"].orValue("false") == "false")
    - name: shortensAnnotation
      expression: >-
        variables.lostAnnotations.exists(key, key in {{ toJson $times }} && !(
          [variables.annotations[?key].orValue(""), variables.oldAnnotations[?key].orValue("")].all(time, time.matches({{ $rfc3339 }})) &&
          timestamp(variables.annotations[key].upperAscii()) >= timestamp(variables.oldAnnotations[key].upperAscii())))
    {{- /* Times in labels sort as text. On a Helm record, version 0.3.0 wrote REVISION.TIME. */}}
    - name: shortensLabel
      expression: >-
        variables.lostLabels.exists(key, key in {{ toJson $misplaced }} || key in {{ toJson $timeLabels }} && !(
          [variables.labels[?key].orValue(""), variables.oldLabels[?key].orValue("")].all(time, time.find("[^.]*$").matches({{ $labelTime }})) &&
          variables.labels[key].find("[^.]*$") >= variables.oldLabels[key].find("[^.]*$")))
    - name: liftsProtection
      expression: variables.removesKeep || variables.shortensLabel || variables.shortensAnnotation && !variables.changesRevision

    {{- /*
    Many controllers copy an owner's annotations to its dependents, and some may not delete those. Each "-at" annotation
    ends with the kind and name of its object, and the sweeper ignores it on any other object. So on an object that is
    new or has an owner, a record that does not name the object is taken for a copy. On any other object it is refused: it
    could name one of that object's dependents, and a controller would then copy the forgery there.
    */}}
    - name: ownSuffix
      expression: '" " + request.kind.kind + "/" + object.?metadata.?name.orValue("")'
    - name: copied
      expression: >-
        ["sweeper/warned-at", "sweeper/marked-at", "sweeper/created-at"].filter(key,
          variables.changesRevision ||
          (oldObject == null || size(object.?metadata.?ownerReferences.orValue([])) > 0) &&
          !variables.annotations[?key].orValue("").endsWith(variables.ownSuffix))

    {{- /* To keep a volume that had the policy Delete, or to move its time later as a restore does, only delays the loss of its data. */}}
    - name: hastensFreeing
      expression: >-
        oldObject != null && request.resource.group == "" && request.resource.resource == "persistentvolumes" &&
        request.userInfo.username != {{ $sweeper }} &&
        !(oldObject.spec.?persistentVolumeReclaimPolicy.orValue("") == "Delete" && object.spec.?persistentVolumeReclaimPolicy.orValue("") == "Retain") && (
          variables.setAnnotations.exists(key, key in {{ toJson $volumeRecords }}) ||
          {{ toJson $reclaimAt }} in variables.setLabels && !(
            [variables.labels, variables.oldLabels].all(labels, labels[?{{ toJson $reclaimAt }}].orValue("").matches({{ $labelTime }})) &&
            variables.labels[{{ toJson $reclaimAt }}] >= variables.oldLabels[{{ toJson $reclaimAt }}]))

    {{- $guardedKinds := dict "ResourceQuota" "" "LimitRange" "" "Role" "rbac.authorization.k8s.io" "RoleBinding" "rbac.authorization.k8s.io" }}
    {{- if $teardowns }}
    {{- /* The message of the condition Committed names the release that a teardown uninstalls. */}}
    - name: committedReleases
      expression: >-
        [object, oldObject].map(each,
          each.?status.?conditions.orValue([]).filter(it, it.?type.orValue("") == "Committed").map(it, it.?message.orValue("")))
    {{- /* Finalizers and the status need no check, unless someone other than the sweeper records a teardown there. */}}
    - name: directsTeardown
      expression: >-
        {{ $isConditionalTTL }} && (
          oldObject == null || object.?spec != oldObject.?spec || variables.liftsProtection ||
          request.userInfo.username != {{ $sweeper }} && (
            object.?status.?evaluationTime.hasValue() && object.?status.?evaluationTime != oldObject.?status.?evaluationTime ||
            object.?status.?targets.hasValue() && object.?status.?targets != oldObject.?status.?targets ||
            object.?status.?evaluationTime.hasValue() && variables.committedReleases[0] != variables.committedReleases[1]))
    {{- end }}
  validations:
    - expression: '!variables.changesTTL || variables.mayDelete'
      reason: Forbidden
      message: a TTL gets this object deleted, so only someone who may delete it may set or change one, or its propagation policy
    - expression: '!variables.hastensFreeing || variables.mayDelete'
      reason: Forbidden
      message: sweeper/reclaim-at gets this volume's data destroyed, so only someone who may delete it may set that label, bring it forward, or change the claim that it is about
    - expression: '!variables.erasesStart || variables.mayDelete'
      reason: Forbidden
      message: this object's TTL counts from a time in its managedFields, so only someone who may delete it may add or remove that entry, or change what it shows; write under a field manager of your own, or have the TTL changed to a date
    - expression: {{ printf "!(%s) || variables.mayDelete" $leavesRelease | toJson }}
      reason: Forbidden
      message: this object's TTL waits for its Helm release, so only someone who may delete it may remove or change Helm's annotations
    - expression: {{ printf "!(%s) || variables.mayDelete" $hidesRelease | toJson }}
      reason: Forbidden
      message: this record's release can keep its objects from being deleted, so only someone who may delete it may change its owner, name or version, or mark it as uninstalling or uninstalled
    - expression: {{ printf "!(%s) || variables.mayDelete" $leavesOwner | toJson }}
      reason: Forbidden
      message: this object's TTL may be a copy that waits for an owner, so only someone who may delete it may remove that owner, or set sweeper/keep=false
    - expression: '!variables.liftsProtection || variables.mayDelete'
      reason: Forbidden
      message: sweeper/keep, an extension or a renewal keeps this object from being deleted, so only someone who may delete it may remove or shorten one
    - expression: >-
        !variables.setAnnotations.exists(key, key in {{ toJson $notice }}) ||
        "sweeper/warned-at" in variables.copied || variables.mayDelete
      reason: Forbidden
      message: the sweeper/warned annotations say that this object's owner was warned of its deletion, so only someone who may delete it may set or change them
    - expression: >-
        !variables.setAnnotations.exists(key, key in {{ toJson $mark }}) ||
        "sweeper/marked-at" in variables.copied || variables.mayDelete
      reason: Forbidden
      message: an object's deadline comes from sweeper/rule and sweeper/marked-at, so only someone who may delete it may set or change them
    - expression: >-
        !variables.isHelmRecord || variables.changesRevision ||
        !(variables.setLabels + variables.lostLabels).exists(key, key in {{ toJson $recordLabels }}) || variables.mayDelete
      reason: Forbidden
      message: these labels record this release's mark, notice and former TTL, so only someone who may delete it may change them
    {{- /* `sweeper restore` creates objects with this annotation, and needs no right to delete. */}}
    - expression: >-
        oldObject == null || !("sweeper/created-at" in variables.setAnnotations) ||
        "sweeper/created-at" in variables.copied || variables.mayDelete
      reason: Forbidden
      message: keepNewest ranks an object by sweeper/created-at, so only someone who may delete it may set or change that
    {{- if $teardowns }}
    - expression: >-
        !variables.directsTeardown ||
        authorizer.group("").resource("secrets").namespace(request.namespace).check("delete").allowed() &&
        authorizer.group("apps").resource("deployments").namespace(request.namespace).check("delete").allowed()
      reason: Forbidden
      message: a ConditionalTTL reads and deletes objects with the sweeper's rights, so writing one needs the right to delete Secrets and Deployments in its namespace
    {{- /* These limit a namespace's own users, so the stock `edit` role may not delete them. A reference may be in lower case, and OpenShift serves roles in a second group. */}}
    {{- range $kind, $group := $guardedKinds }}
    - expression: >-
        !variables.directsTeardown ||
        !object.?spec.?targets.orValue([]).exists(target,
          target.?reference.?kind.orValue("").lowerAscii() == {{ lower $kind | toJson }} &&
          target.?reference.?apiVersion.orValue("").matches({{ empty $group | ternary "^[^/]*$" "^(rbac[.]authorization[.]k8s|authorization[.]openshift)[.]io/" | toJson }})) ||
        authorizer.group({{ toJson $group }}).resource("{{ lower $kind }}s").namespace(request.namespace).check("delete").allowed()
      reason: Forbidden
      message: this ConditionalTTL has a {{ $kind }} as a target, so writing it needs the right to delete {{ $kind }}s in its namespace
    {{- end }}
    {{- end }}
---
{{ include "sweeper.policyBinding" (dict "root" . "name" $name "policy" $name "actions" .Values.admissionPolicy.validationActions) }}
{{- end }}
