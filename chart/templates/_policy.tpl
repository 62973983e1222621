{{/* Prints "true" if the release publishes its policy. Values stored before version 0.4.0 have no publishPolicy. */}}
{{- define "sweeper.publishesPolicy" -}}
{{- $setting := dig "publishPolicy" "auto" .Values.AsMap | toString -}}
{{- if or (eq $setting "true") (and (eq $setting "auto") (not .Values.namespaces)) }}true{{ end -}}
{{- end }}

{{/*
Prints a JSON map of the flags among extraArgs that a policy depends on, each with the list of its values.
Under `unclear` are those that a policy cannot describe: a shard, and whatever the kubelet fills in from the environment.
*/}}
{{- define "sweeper.extraFlags" -}}
{{- $keys := dict "-n" "namespaces" "--namespace" "namespaces" "--exclude-namespace" "excludeNamespaces" -}}
{{- $keys = merge $keys (dict "-r" "resources" "--resource" "resources" "--exclude-resource" "excludeResources") -}}
{{- $keys = merge $keys (dict "-l" "selector" "--selector" "selector" "--dry-run" "dryRun" "--config" "config") -}}
{{- $keys = merge $keys (dict "--backup-dir" "backupDir" "--backup-keep" "backupKeep" "--keep-volumes" "keepVolumes") -}}
{{- $found := dict "unclear" list -}}
{{- range values $keys }}{{ $_ := set $found . list }}{{ end -}}
{{- $args := .Values.extraArgs -}}
{{- $previous := "" -}}
{{- range $index, $given := $args -}}
{{- /* Short flags can be joined, as in -vl. */ -}}
{{- $arg := regexReplaceAll `^-[Avy]+([a-z])` $given "-${1}" -}}
{{- $flag := regexFind `^(--[a-z-]+|-[a-z])` $arg -}}
{{- $unclear := eq $flag "--shard" | ternary $flag "" -}}
{{- if and (regexMatch `^-*\$\(` $arg) (not (regexMatch `^-[^=]*$` $previous)) }}{{ $unclear = "a flag from a variable" }}{{ end -}}
{{- with get $keys $flag -}}
{{- $next := slice $args (add1 $index) | first | default "" -}}
{{- $value := trimPrefix $flag $arg | trimPrefix "=" | default $next -}}
{{- $_ := set $found . (append (get $found .) $value) -}}
{{- if and (contains "$(" $value) (not (has . (list "backupDir" "dryRun"))) }}{{ $unclear = print "a variable in " $flag }}{{ end -}}
{{- end -}}
{{- with $unclear }}{{ $_ := set $found "unclear" (append $found.unclear .) }}{{ end -}}
{{- $previous = $arg -}}
{{- end -}}
{{- toJson $found -}}
{{- end }}

{{/*
Prints policy.json, which says what the CronJob does apart from its config.
It has only what is listed here: a URL, the environment or another argument could have a secret in it.
sweeper/policy/published.py reads this format, and says when its number must change.
*/}}
{{- define "sweeper.policy" -}}
{{- $flags := include "sweeper.extraFlags" . | fromJson }}
{{- $scope := dict "selector" (concat (list .Values.selector) $flags.selector | compact | join ",") }}
{{- range $key := list "namespaces" "excludeNamespaces" "resources" "excludeResources" }}
{{- $names := concat (get $.Values $key) (get $flags $key) | join "," | nospace }}
{{- $_ := set $scope $key (splitList "," $names | compact) }}
{{- end }}
{{- $policy := dict "format" 1 "namespace" .Release.Namespace "cronJob" (include "sweeper.name" .) "scope" $scope }}
{{- $_ := set $policy "serviceAccount" (include "sweeper.serviceAccount" .) }}
{{- $_ := set $policy "dryRun" (or .Values.dryRun (not (empty $flags.dryRun))) }}
{{- if or .Values.backupClaim .Values.backupUrl $flags.backupDir }}
{{- $keep := last $flags.backupKeep | default .Values.backupKeep | default "" }}
{{- $keepVolumes := last $flags.keepVolumes | default .Values.keepVolumes | default "" }}
{{- $_ := set $policy "backups" (dict "keep" $keep "keepVolumes" $keepVolumes) }}
{{- end }}
{{- with $flags.unclear }}{{ $_ := set $policy "unclear" . }}{{ end }}
{{- $_ := set $policy "rights" (include "sweeper.rules" . | fromYamlArray) }}
{{- toPrettyJson $policy -}}
{{- end }}

{{/* Prints a paragraph of Helm's notes about who can see what the CronJob does. */}}
{{- define "sweeper.publishedNote" -}}
{{- if not (include "sweeper.publishesPolicy" .) }}

The policy is not published, so `sweeper plan` and `explain` know this CronJob's config
only with --config, and `sweeper status` does not see it. publishPolicy=true publishes it.
{{- else }}

The policy is published in kube-public: `sweeper plan` and `explain` say what this CronJob
will do, and `sweeper status` shows whether it is well.
{{- if not .Values.policyReaders }} To let everyone read the policy:

  helm upgrade {{ .Release.Name }} ./chart -n {{ .Release.Namespace }} --reuse-values --set 'policyReaders={system:authenticated}'
{{- end }}
{{- end }}
{{- end }}
