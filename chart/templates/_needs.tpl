{{/* What the config needs rights on. Each template takes (list $ SWEPT …), and prints PLURAL.GROUP names as JSON. */}}

{{/* (list $ SWEPT ENTRY): the resources that a rule or hold names. */}}
{{- define "sweeper.named" -}}
{{- $names := list -}}
{{- range append ((last .).resources | default list) (last .).resource | compact -}}
{{- if eq . "*" }}{{ $names = concat $names (index $ 1) }}
{{- else }}{{ $names = append $names (include "sweeper.resource" (list (first $) (eq . "helm" | ternary "secrets" .))) }}{{ end -}}
{{- end -}}
{{- toJson $names -}}
{{- end }}

{{/* (list $ SWEPT KEY ENTRY): the same for an entry that acts on them. Outside `resources` it would do nothing. */}}
{{- define "sweeper.actedOn" -}}
{{- $swept := index . 1 -}}
{{- $names := list -}}
{{- range include "sweeper.named" . | fromJsonArray -}}
{{- if or (has "*" $swept) (has . $swept) }}{{ $names = append $names . }}
{{- else if not (last $).optional }}{{ fail (printf "config.%s acts on %s: add that to resources" (index $ 2) .) }}{{ end -}}
{{- end -}}
{{- toJson $names -}}
{{- end }}

{{/* What gets finalizers, marks, labels and warnings. */}}
{{- define "sweeper.patched" -}}
{{- $root := first . }}{{ $swept := last . }}{{ $config := $root.Values.config -}}
{{- $patched := list -}}
{{- range $config.references -}}
{{- if .finalizer -}}
{{- $target := dict "resource" .target "optional" .optional -}}
{{- $patched = concat $patched (include "sweeper.actedOn" (list $root $swept "references" $target) | fromJsonArray) -}}
{{- end -}}
{{- end -}}
{{- range $config.rules -}}
{{- $patched = concat $patched (include "sweeper.actedOn" (list $root $swept "rules" .) | fromJsonArray) -}}
{{- end -}}
{{- range $config.backfill -}}
{{- $names := include "sweeper.actedOn" (list $root $swept "backfill" .) | fromJsonArray -}}
{{- if .labels }}{{ $patched = concat $patched $names }}{{ end -}}
{{- /* An expression picks the kinds that it appends to. */ -}}
{{- if .referenced }}{{ $patched = concat $patched $swept }}{{ end -}}
{{- end -}}
{{- if $config.warnBefore }}{{ $patched = concat $patched $swept }}{{ end -}}
{{- if $config.helmReleases }}{{ $_ := include "sweeper.actedOn" (list $root $swept "helmReleases" (dict "resource" "helm")) }}{{ end -}}
{{- toJson $patched -}}
{{- end }}

{{/* What guards and rules read beyond the swept kinds, by verb. */}}
{{- define "sweeper.reads" -}}
{{- $root := first . }}{{ $swept := last . }}{{ $values := $root.Values }}{{ $config := $values.config -}}
{{- $clusterWide := empty $values.namespaces -}}
{{- $mayListAll := not (has "*" (dig "protect" "ignoreUnreadable" list $config)) -}}
{{- $listed := $clusterWide | ternary (list "namespaces") list -}}
{{- $fetched := list "namespaces" -}}
{{- if and $values.events (not $values.dryRun) }}{{ $listed = append $listed "events" }}{{ end -}}

{{- /* A Namespace goes only once it is known that nothing in it must be kept. */ -}}
{{- $takesNamespaces := and $clusterWide (has "namespaces" $swept) -}}
{{- if and $takesNamespaces $mayListAll }}{{ $listed = append $listed "*" }}{{ end -}}

{{- if dig "builtinReferences" true $config -}}
{{- $listed = concat $listed (include "sweeper.referrers" (list $root $swept) | fromJsonArray) -}}
{{- end -}}
{{- range $config.references -}}
{{- $target := include "sweeper.resource" (list $root .target) -}}
{{- if or $takesNamespaces (has $target $swept) -}}
{{- $listed = append $listed (include "sweeper.resource" (list $root .from)) -}}
{{- $fetched = append $fetched $target -}}
{{- end -}}
{{- end -}}

{{- range $config.rules -}}
{{- if .unused -}}
{{- $names := include "sweeper.named" (list $root $swept .) | fromJsonArray -}}
{{- $listed = concat $listed (include "sweeper.referrers" (list $root $names) | fromJsonArray) -}}
{{- $listed = concat $listed (list "serviceaccounts" "rolebindings.rbac.authorization.k8s.io") -}}
{{- if $clusterWide }}{{ $listed = append $listed "clusterrolebindings.rbac.authorization.k8s.io" }}{{ end -}}
{{- /* The name is looked for in every custom resource, and RBAC has no word for just those. */ -}}
{{- if $mayListAll }}{{ $listed = append $listed "*" }}{{ end -}}
{{- end -}}
{{- range .related -}}
{{- $listed = concat $listed (include "sweeper.named" (list $root (list "*") .) | fromJsonArray) -}}
{{- end -}}
{{- end -}}
{{- range $config.holds -}}
{{- $names := include "sweeper.named" (list $root $swept .) | fromJsonArray -}}
{{- $listed = concat $listed $names }}{{ $fetched = concat $fetched $names -}}
{{- end -}}
{{- dict "list" $listed "get" $fetched | toJson -}}
{{- end }}

{{/* (list $ TARGETS): the kinds that can refer to those. */}}
{{- define "sweeper.referrers" -}}
{{- $targets := last . -}}
{{- $names := list -}}
{{- range list "configmaps" "secrets" "persistentvolumeclaims" "serviceaccounts" -}}
{{- if has . $targets -}}
{{- $names = concat $names (list "pods" "podtemplates" "replicationcontrollers" "jobs.batch" "cronjobs.batch") -}}
{{- $names = concat $names (list "deployments.apps" "replicasets.apps" "statefulsets.apps" "daemonsets.apps") -}}
{{- end -}}
{{- end -}}
{{- if has "secrets" $targets }}{{ $names = concat $names (list "ingresses.networking.k8s.io" "serviceaccounts") }}{{ end -}}
{{- toJson $names -}}
{{- end }}
