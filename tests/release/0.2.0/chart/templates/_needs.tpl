{{/* What the config needs rights on. Each template prints PLURAL.GROUP names as JSON. SWEPT is such a list, or ["*"]. */}}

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

{{/* (list $ SWEPT): what gets finalizers, marks, labels and warnings. */}}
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

{{/* (list $ SWEPT): what guards and rules read beyond the swept kinds, by verb. */}}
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

{{- /* A Role gets only the reads that the guards cannot do without: a namespace admin could not grant the others. */ -}}
{{- if and $clusterWide (ne "none" (dig "protect" "along" "" $config)) -}}
{{- $listed = concat $listed (include "sweeper.along" $root | fromJsonArray) -}}
{{- end -}}
{{- if dig "builtinReferences" true $config -}}
{{- $which := $clusterWide | ternary "all" "essential" -}}
{{- $listed = concat $listed (include "sweeper.referrers" (list $root $swept $which) | fromJsonArray) -}}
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
{{- $listed = concat $listed (include "sweeper.referrers" (list $root $names "all") | fromJsonArray) -}}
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

{{/* What the checks on all that a delete takes along list. Any object can own these, so it is the same for every kind. */}}
{{- define "sweeper.along" -}}
{{- $config := .Values.config -}}
{{- $names := list "persistentvolumeclaims" "persistentvolumes" "nodes" "customresourcedefinitions.apiextensions.k8s.io" -}}
{{- if dig "builtinReferences" true $config -}}
{{- range $target, $referrers := (.Files.Get "referrers.yaml" | fromYaml).all -}}
{{- $names = concat $names (list $target) $referrers -}}
{{- end -}}
{{- end -}}
{{- $written := dig "protect" "resources" list $config -}}
{{- range $config.references }}{{ $written = concat $written (list .target .from) }}{{ end -}}
{{- range $written }}{{ $names = append $names (include "sweeper.knownResource" (list $ .)) }}{{ end -}}
{{- /* A list shows their data. --reuse-values leaves the value out, so an upgrade does not grant that unasked. */ -}}
{{- if not .Values.rbac.listSecrets }}{{ $names = without $names "secrets" }}{{ end -}}
{{- compact $names | toJson -}}
{{- end }}

{{/* (list $ TARGETS WHICH): the kinds that can refer to those. WHICH is "all" or "essential". */}}
{{- define "sweeper.referrers" -}}
{{- $referrers := get ((first .).Files.Get "referrers.yaml" | fromYaml) (last .) -}}
{{- $names := list -}}
{{- range index . 1 }}{{ $names = concat $names (get $referrers . | default list) }}{{ end -}}
{{- toJson $names -}}
{{- end }}
