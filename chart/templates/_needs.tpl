{{/*
Which resources the values and the config need rights on. Each template prints a JSON list of PLURAL.GROUP names, unless
it says otherwise. They take a dict, which has:
  root    the chart's $
  config  the sweeper's config
  swept   the result of "sweeper.swept", which itself takes only $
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
outside the value `resources` would silently do nothing, so it is refused unless it is optional. With a role of
your own, the two may spell one resource in ways that the chart cannot compare.
*/}}
{{- define "sweeper.actedOn" -}}
{{- $names := list -}}
{{- range include "sweeper.named" . | fromJsonArray -}}
{{- if or (has "*" $.swept) (has . $.swept) }}{{ $names = append $names . }}
{{- else if and $.root.Values.rbac.create (not $.entry.optional) }}{{ fail (printf "config.%s acts on %s: add that to resources" $.key .) }}{{ end -}}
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
{{- /* The pass writes into a release's labels what Helm would lose in a rollback or a test. */ -}}
{{- if .config.helmReleases -}}
{{- $patched = concat $patched (include "sweeper.actedOn" (merge (dict "key" "helmReleases" "entry" (dict "resource" "helm")) $) | fromJsonArray) -}}
{{- end -}}
{{- toJson $patched -}}
{{- end }}

{{/*
Prints "true" if the pass may keep or free volumes. Without backups it keeps none, but it frees those that a run by hand
has kept. No Role can grant a right on volumes.
*/}}
{{- define "sweeper.patchesVolumes" -}}
{{- $values := .root.Values -}}
{{- $meetsVolumes := or $values.backupClaim $values.backupUrl -}}
{{- range list "*" "namespaces" "persistentvolumeclaims" "persistentvolumes" -}}
{{- if has . $.swept }}{{ $meetsVolumes = true }}{{ end -}}
{{- end -}}
{{- if and $meetsVolumes (not $values.namespaces) (include "sweeper.mayKeepVolumes" .root) }}true{{ end -}}
{{- end }}

{{/* Prints "true" if the pass may run Helm: for a labelled release, or for a ConditionalTTL. */}}
{{- define "sweeper.runsHelm" -}}
{{- if or .config.helmReleases (include "sweeper.sweeps" (merge (dict "resource" "conditionalttls.cleaner.vtex.io") .)) }}true{{ end -}}
{{- end }}

{{/*
The resources that the role lists when it must not list Secrets. RBAC has no word for "all but one", so these are the
kinds that the sweeper knows, and those that the values name.
*/}}
{{- define "sweeper.knownAndNamed" -}}
{{- $named := concat .swept (dig "protect" "resources" nil .config | default list) -}}
{{- if .config.helmReleases }}{{ $named = append $named "secrets" }}{{ end -}}
{{- range .config.references }}{{ $named = concat $named (list .target .from) }}{{ end -}}
{{- $entries := .config.holds | default list -}}
{{- range .config.rules }}{{ $entries = concat $entries (list .) (.related | default list) }}{{ end -}}
{{- range $entries }}{{ $named = concat $named (.resources | default list) (list .resource | compact) }}{{ end -}}
{{- $names := .root.Files.Get "known-kinds.yaml" | fromYamlArray -}}
{{- range without $named "*" }}{{ $names = append $names (include "sweeper.knownResource" (list $.root .)) }}{{ end -}}
{{- compact $names | toJson -}}
{{- end }}
