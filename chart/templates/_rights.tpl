{{/* (list VERBS RESOURCES): prints one RBAC rule for each API group among the resources. "*" stands for all resources. */}}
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

{{/* Prints the rules of the sweeper's role: the rights that the chosen features use, and no others. */}}
{{- define "sweeper.rules" -}}
{{- $config := include "sweeper.config" . | fromJson -}}
{{- $swept := include "sweeper.swept" . | fromJsonArray -}}
{{- $needs := dict "root" $ "config" $config "swept" $swept -}}
{{- $conditionalTTLs := "conditionalttls.cleaner.vtex.io" -}}
{{- $teardowns := include "sweeper.sweeps" (merge (dict "resource" $conditionalTTLs) $needs) -}}
{{- $patched := include "sweeper.patched" $needs | fromJsonArray -}}

{{- include "sweeper.grant" (list (.Values.dryRun | ternary "get list" "get list delete") $swept) -}}
{{- if not (has "*" $swept) -}}
{{- range $verb, $names := include "sweeper.reads" $needs | fromJson -}}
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
{{- if $teardowns }}{{ $patched = concat $patched (list $conditionalTTLs "conditionalttls/status.cleaner.vtex.io") }}{{ end -}}
{{- include "sweeper.grant" (list "patch" $patched) -}}
{{- $created := .Values.events | ternary (list "events") list -}}
{{- if include "sweeper.sweeps" (merge (dict "resource" "pods") $needs) }}{{ $created = append $created "pods/eviction" }}{{ end -}}
{{- include "sweeper.grant" (list "create" $created) -}}
{{- with .Values.rbac.extraRules }}
{{ toYaml . }}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Prints what the role can see of Secrets, for Helm's notes, if that may surprise whoever set `resources`. */}}
{{- define "sweeper.secretsNote" -}}
{{- $swept := include "sweeper.swept" . | fromJsonArray -}}
{{- $listed := $swept -}}
{{- if not (has "*" $swept) -}}
{{- $needs := dict "root" $ "config" (include "sweeper.config" . | fromJson) "swept" $swept -}}
{{- $listed = get (include "sweeper.reads" $needs | fromJson) "list" -}}
{{- end -}}
{{- $declined := eq (toJson .Values.rbac.listSecrets) "false" -}}

{{- if or (has "*" $swept) (has "secrets" $swept) -}}
{{- if $declined -}}
The sweeper can read Secrets, though rbac.listSecrets is false, because it sweeps
them. To avoid that, set resources to a list without secrets.
{{- end -}}
{{- else if has "*" $listed -}}
The sweeper can list every kind, Secrets included, whatever rbac.listSecrets says.
It searches all kinds before it deletes a Namespace, for a rule with `unused`, and
for a rule's `related` on "*". To keep it from Secrets:

  - set rbac.listSecrets=false
  - add protect.ignoreUnreadable: ["*"] to the config, and drop such a `related`

A kind that it cannot list then stops no deletion. For example, a Namespace is
deleted even if a Secret in it is labelled sweeper/keep.
{{- else if and (has "secrets" $listed) $declined -}}
The sweeper can list Secrets, though rbac.listSecrets is false, because the config
names them in holds, references or a rule's `related`. To avoid that, drop that entry.
{{- else if has "secrets" $listed -}}
To see what Kubernetes would delete together with an object, the sweeper may list
more kinds than those, Secrets among them. To keep it from Secrets, set
rbac.listSecrets=false.
{{- else if not (or .Values.namespaces (hasKey .Values.rbac "listSecrets")) -}}
The sweeper now checks what Kubernetes would delete together with an object. To let
it check Secrets too, which shows it their data, use --set rbac.listSecrets=true.
{{- end -}}
{{- end }}
