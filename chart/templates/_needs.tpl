{{/*
Which resources the values and the config need rights on. Each template prints a JSON list of PLURAL.GROUP names, unless
it says otherwise. All but the first take a dict, which has:
  root    the chart's $
  config  the sweeper's config
  swept   the result of "sweeper.swept"
*/}}

{{/* The resources that the sweeper may delete, or ["*"] for all. */}}
{{- define "sweeper.swept" -}}
{{- $swept := list -}}
{{- range .Values.resources }}{{ $swept = append $swept (include "sweeper.resource" (list $ .)) }}{{ end -}}
{{- $swept | default (list "*") | toJson -}}
{{- end }}

{{/* Prints "true" if the pass sweeps `resource`, which `excludeResources` can prevent, and nothing otherwise. */}}
{{- define "sweeper.sweeps" -}}
{{- $sweeps := or (has "*" .swept) (has .resource .swept) -}}
{{- range .root.Values.excludeResources -}}
{{- if eq $.resource (include "sweeper.knownResource" (list $.root .)) }}{{ $sweeps = false }}{{ end -}}
{{- end -}}
{{- if $sweeps }}true{{ end -}}
{{- end }}

{{/* The resources that `entry`, such as a rule or a hold, names. "*" stands for all that are swept. */}}
{{- define "sweeper.named" -}}
{{- $names := list -}}
{{- range append (.entry.resources | default list) .entry.resource | compact -}}
{{- if eq . "*" }}{{ $names = concat $names $.swept }}
{{- else }}{{ $names = append $names (include "sweeper.resource" (list $.root (eq . "helm" | ternary "secrets" .))) }}{{ end -}}
{{- end -}}
{{- toJson $names -}}
{{- end }}

{{/*
The swept resources that `entry`, under the config's `key`, writes to or deletes. An entry that names a resource
outside the value `resources` would silently do nothing, so it is refused unless it is optional.
*/}}
{{- define "sweeper.actedOn" -}}
{{- $names := list -}}
{{- range include "sweeper.named" . | fromJsonArray -}}
{{- if or (has "*" $.swept) (has . $.swept) }}{{ $names = append $names . }}
{{- else if not $.entry.optional }}{{ fail (printf "config.%s acts on %s: add that to resources" $.key .) }}{{ end -}}
{{- end -}}
{{- toJson $names -}}
{{- end }}

{{/* The resources that get finalizers, a rule's marks, backfilled labels or the record of a warning. */}}
{{- define "sweeper.patched" -}}
{{- $patched := list -}}
{{- range .config.references -}}
{{- if .finalizer -}}
{{- $target := dict "resource" .target "optional" .optional -}}
{{- $patched = concat $patched (include "sweeper.actedOn" (merge (dict "key" "references" "entry" $target) $) | fromJsonArray) -}}
{{- end -}}
{{- end -}}
{{- /* This also covers a rule's own warnBefore and minNotice, which are recorded on what the rule matches. */ -}}
{{- range .config.rules -}}
{{- $patched = concat $patched (include "sweeper.actedOn" (merge (dict "key" "rules" "entry" .) $) | fromJsonArray) -}}
{{- end -}}
{{- range .config.backfill -}}
{{- $names := include "sweeper.actedOn" (merge (dict "key" "backfill" "entry" .) $) | fromJsonArray -}}
{{- if .labels }}{{ $patched = concat $patched $names }}{{ end -}}
{{- /* `referenced` is an expression, so the kinds that get its labels are not known here. */ -}}
{{- if .referenced }}{{ $patched = concat $patched $.swept }}{{ end -}}
{{- end -}}
{{- if or .config.warnBefore .config.minNotice }}{{ $patched = concat $patched .swept }}{{ end -}}
{{- if .config.helmReleases }}{{ $_ := include "sweeper.actedOn" (merge (dict "key" "helmReleases" "entry" (dict "resource" "helm")) $) }}{{ end -}}
{{- toJson $patched -}}
{{- end }}

{{/* What guards and rules read besides the swept resources, as a JSON map from `get` and `list` to such a list. */}}
{{- define "sweeper.reads" -}}
{{- $values := .root.Values }}{{ $config := .config }}{{ $protect := $config.protect | default dict -}}
{{- $clusterWide := empty $values.namespaces -}}
{{- $needsAllKinds := not (has "*" $protect.ignoreUnreadable) -}}
{{- $listed := $clusterWide | ternary (list "namespaces") list -}}
{{- $fetched := list "namespaces" -}}
{{- if and $values.events (not $values.dryRun) }}{{ $listed = append $listed "events" }}{{ end -}}

{{- /* A Namespace is deleted only after a search of every kind in it for objects that must be kept. */ -}}
{{- $sweepsNamespaces := and $clusterWide (has "namespaces" .swept) -}}
{{- if and $sweepsNamespaces $needsAllKinds }}{{ $listed = append $listed "*" }}{{ end -}}

{{- /* A Role does not get the cascade's kinds. Many are cluster-scoped, or more than a namespace's admin could grant. */ -}}
{{- $guardReads := list -}}
{{- if and $clusterWide (ne "none" (toString $protect.along)) -}}
{{- $guardReads = include "sweeper.cascade" . | fromJsonArray -}}
{{- end -}}
{{- $byResource := .root.Files.Get "guard-reads.yaml" | fromYaml -}}
{{- range .swept }}{{ $guardReads = concat $guardReads (dig . list $byResource) }}{{ end -}}
{{- /* Listing Secrets shows their data. An upgrade from 0.1.0 with --reuse-values lacks the value, and so the right. */ -}}
{{- if not $values.rbac.listSecrets }}{{ $guardReads = without $guardReads "secrets" }}{{ end -}}
{{- $listed = concat $listed $guardReads -}}
{{- /* An account's tokens and a Service's Endpoints are also read one by one. */ -}}
{{- range list "secrets" "endpoints" }}{{ if has . $guardReads }}{{ $fetched = append $fetched . }}{{ end }}{{ end -}}

{{- $referrers := .root.Files.Get "referrers.yaml" | fromYaml -}}
{{- if dig "builtinReferences" true $config -}}
{{- range .swept }}{{ $listed = concat $listed (dig ($clusterWide | ternary "all" "essential") . list $referrers) }}{{ end -}}
{{- end -}}
{{- range $config.references -}}
{{- $target := include "sweeper.resource" (list $.root .target) -}}
{{- if or $sweepsNamespaces (has $target $.swept) -}}
{{- $listed = append $listed (include "sweeper.resource" (list $.root .from)) -}}
{{- $fetched = append $fetched $target -}}
{{- end -}}
{{- end -}}

{{- range $config.rules -}}
{{- if .unused -}}
{{- range include "sweeper.named" (merge (dict "entry" .) $) | fromJsonArray -}}
{{- $listed = concat $listed (dig "all" . list $referrers) -}}
{{- end -}}
{{- $listed = append $listed "serviceaccounts" -}}
{{- range $.root.Files.Get "hint-kinds.yaml" | fromYamlArray -}}
{{- /* A Role cannot grant ClusterRoles or ClusterRoleBindings. */ -}}
{{- if or $clusterWide (not (hasPrefix "clusterrole" .)) }}{{ $listed = append $listed . }}{{ end -}}
{{- end -}}
{{- /* `unused` looks for the name in every custom resource, and RBAC has no word for only the custom ones. */ -}}
{{- if $needsAllKinds }}{{ $listed = append $listed "*" }}{{ end -}}
{{- end -}}
{{- range .related -}}
{{- $listed = concat $listed (include "sweeper.named" (dict "root" $.root "swept" (list "*") "entry" .) | fromJsonArray) -}}
{{- end -}}
{{- end -}}
{{- range $config.holds -}}
{{- $names := include "sweeper.named" (merge (dict "entry" .) $) | fromJsonArray -}}
{{- $listed = concat $listed $names }}{{ $fetched = concat $fetched $names -}}
{{- end -}}
{{- dict "list" $listed "get" $fetched | toJson -}}
{{- end }}

{{/*
The resources that guards search for in a cascade, which is all that Kubernetes deletes together with an object, and the
resources that can refer to those. Any object can own any other, so the list is the same whatever is swept.
*/}}
{{- define "sweeper.cascade" -}}
{{- $names := list "persistentvolumeclaims" "persistentvolumes" "nodes" "customresourcedefinitions.apiextensions.k8s.io" -}}
{{- $names = concat $names (list "serviceaccounts" "secrets" "services" "endpoints") -}}
{{- if dig "builtinReferences" true .config -}}
{{- range $target, $referrers := (.root.Files.Get "referrers.yaml" | fromYaml).all -}}
{{- $names = concat $names (list $target) $referrers -}}
{{- end -}}
{{- end -}}
{{- $configured := dig "protect" "resources" nil .config | default list -}}
{{- range .config.references }}{{ $configured = concat $configured (list .target .from) }}{{ end -}}
{{- range $configured }}{{ $names = append $names (include "sweeper.knownResource" (list $.root .)) }}{{ end -}}
{{- compact $names | toJson -}}
{{- end }}
