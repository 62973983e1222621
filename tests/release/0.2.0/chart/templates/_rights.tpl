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
{{- $patched := include "sweeper.patched" (list $ $swept) | fromJsonArray -}}

{{- include "sweeper.grant" (list (.Values.dryRun | ternary "get list" "get list delete") $swept) -}}
{{- if not $all -}}
{{- range $verb, $names := include "sweeper.reads" (list $ $swept) | fromJson -}}
{{- range $swept }}{{ $names = without $names . }}{{ end -}}
{{- include "sweeper.grant" (list $verb $names) -}}
{{- end -}}
{{- if and (has "namespaces" $swept) (not .Values.namespaces) }}
- apiGroups: [""]
  resources: ["configmaps"]
  resourceNames: ["sweeper-extension"]
  verbs: ["get", "list"]
{{- end -}}
{{- end -}}
{{- $tenant := dig "conditionalTTL" "serviceAccount" "" $config -}}
{{- if and $tenant (or $teardowns $config.helmReleases) }}
- apiGroups: [""]
  resources: ["serviceaccounts"]
  resourceNames: {{ list $tenant | toJson }}
  verbs: ["impersonate"]
{{- end -}}
{{- if not .Values.dryRun -}}
{{- if $teardowns }}{{ $patched = concat $patched (list $cttl "conditionalttls/status.cleaner.vtex.io") }}{{ end -}}
{{- include "sweeper.grant" (list "patch" $patched) -}}
{{- if .Values.events }}{{ include "sweeper.grant" (list "create" (list "events")) }}{{ end -}}
{{- with .Values.rbac.extraRules }}
{{ toYaml . }}
{{- end -}}
{{- end -}}
{{- end }}
