{{/* (list VERBS RESOURCES): one RBAC rule for each API group. "*" stands for all kinds. */}}
{{- define "sweeper.grant" -}}
{{- $verbs := splitList " " (first .) -}}
{{- $groups := dict -}}
{{- range has "*" (last .) | ternary (list "*.*") (last .) | uniq | sortAlpha -}}
{{- $parts := splitn "." 2 . -}}
{{- $group := $parts._1 | default "" -}}
{{- $_ := set $groups $group (append (get $groups $group | default list) $parts._0) -}}
{{- end -}}
{{- range $group, $plurals := $groups }}
- apiGroups: {{ list $group | toJson }}
  resources: {{ toJson $plurals }}
  verbs: {{ toJson $verbs }}
{{- end -}}
{{- end }}

{{/* (list $ SWEPT NAME WHERE): a resource that the config acts on. Outside `resources` the entry would do nothing. */}}
{{- define "sweeper.sweptResource" -}}
{{- $name := include "sweeper.resource" (list (first .) (index . 2)) -}}
{{- if not (or (has "*" (index . 1)) (has $name (index . 1))) -}}
{{- fail (printf "config.%s acts on %s: add that to resources" (last .) $name) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* The role's rules: what the chosen features use, and no more. */}}
{{- define "sweeper.rules" -}}
{{- $config := .Values.config -}}
{{- $swept := list -}}
{{- range .Values.resources }}{{ $swept = append $swept (include "sweeper.resource" (list $ .)) }}
{{- else }}{{ $swept = list "*" }}{{ end -}}
{{- $all := has "*" $swept -}}

{{- $cttl := "conditionalttls.cleaner.vtex.io" -}}
{{- $teardowns := or $all (has $cttl $swept) -}}
{{- range .Values.excludeResources -}}
{{- if eq $cttl (include "sweeper.knownResource" (list $ .)) }}{{ $teardowns = false }}{{ end -}}
{{- end -}}

{{- /* Finalizers, marks, labels and warnings. */ -}}
{{- $patched := $teardowns | ternary (list $cttl) list -}}
{{- range $config.references -}}
{{- if .finalizer }}{{ $patched = append $patched (include "sweeper.sweptResource" (list $ $swept .target "references")) }}{{ end -}}
{{- end -}}
{{- range $config.rules -}}
{{- $patched = append $patched (include "sweeper.sweptResource" (list $ $swept .resource "rules")) -}}
{{- end -}}
{{- range $config.backfill -}}
{{- $name := include "sweeper.sweptResource" (list $ $swept .resource "backfill") -}}
{{- if .labels }}{{ $patched = append $patched $name }}{{ end -}}
{{- /* An expression picks the kinds that it appends to. */ -}}
{{- if .referenced }}{{ $patched = concat $patched $swept }}{{ end -}}
{{- end -}}
{{- if $config.warnBefore }}{{ $patched = concat $patched $swept }}{{ end -}}
{{- if $config.helmReleases }}{{ $_ := include "sweeper.sweptResource" (list $ $swept "secrets" "helmReleases") }}{{ end -}}

{{- /* What the guards read beyond the swept kinds. */ -}}
{{- $listed := list -}}
{{- $fetched := list -}}
{{- if not $all -}}
{{- $fetched = list "namespaces" -}}
{{- if not .Values.namespaces }}{{ $listed = list "namespaces" }}{{ end -}}
{{- if dig "builtinReferences" true $config -}}
{{- range list "configmaps" "secrets" "persistentvolumeclaims" "serviceaccounts" -}}
{{- if has . $swept -}}
{{- $listed = concat $listed (list "pods" "podtemplates" "replicationcontrollers" "jobs.batch" "cronjobs.batch") -}}
{{- $listed = concat $listed (list "deployments.apps" "replicasets.apps" "statefulsets.apps" "daemonsets.apps") -}}
{{- end -}}
{{- end -}}
{{- if has "secrets" $swept }}{{ $listed = concat $listed (list "ingresses.networking.k8s.io" "serviceaccounts") }}{{ end -}}
{{- end -}}
{{- $takesNamespaces := and (has "namespaces" $swept) (not .Values.namespaces) -}}
{{- range $config.references -}}
{{- $target := include "sweeper.resource" (list $ .target) -}}
{{- if or $takesNamespaces (has $target $swept) -}}
{{- $listed = append $listed (include "sweeper.resource" (list $ .from)) -}}
{{- $fetched = append $fetched $target -}}
{{- end -}}
{{- end -}}
{{- /* A Namespace goes only once it is known that nothing in it must be kept. */ -}}
{{- if and $takesNamespaces (not (has "*" (dig "protect" "ignoreUnreadable" list $config))) -}}
{{- $listed = list "*" -}}
{{- end -}}
{{- if and .Values.events (not .Values.dryRun) }}{{ $listed = append $listed "events" }}{{ end -}}
{{- range $swept }}{{ $listed = without $listed . }}{{ $fetched = without $fetched . }}{{ end -}}
{{- end -}}

{{- include "sweeper.grant" (list (.Values.dryRun | ternary "get list" "get list delete") $swept) -}}
{{- include "sweeper.grant" (list "list" $listed) -}}
{{- include "sweeper.grant" (list "get" $fetched) -}}
{{- $tenant := dig "conditionalTTL" "serviceAccount" "" $config -}}
{{- if and $tenant (or $teardowns $config.helmReleases) }}
- apiGroups: [""]
  resources: ["serviceaccounts"]
  resourceNames: {{ list $tenant | toJson }}
  verbs: ["impersonate"]
{{- end -}}
{{- if not .Values.dryRun -}}
{{- if $teardowns }}{{ $patched = append $patched "conditionalttls/status.cleaner.vtex.io" }}{{ end -}}
{{- include "sweeper.grant" (list "patch" $patched) -}}
{{- if .Values.events }}{{ include "sweeper.grant" (list "create" (list "events")) }}{{ end -}}
{{- with .Values.rbac.extraRules }}
{{ toYaml . }}
{{- end -}}
{{- end -}}
{{- end }}
