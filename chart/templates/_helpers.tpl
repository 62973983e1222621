{{/* The name of the CronJob. A limit of 48 characters leaves room for a Job's suffix and a shard's index in a Pod's host name. */}}
{{- define "sweeper.name" -}}
{{- $name := .Values.fullnameOverride | default (contains "sweeper" .Release.Name | ternary .Release.Name (print .Release.Name "-sweeper")) -}}
{{- if gt (len $name) 48 -}}
{{- $name = print (trunc 39 $name | trimAll "-.") "-" (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* The name of objects outside the release's namespace, where another release may have the same name. */}}
{{- define "sweeper.uniqueName" -}}
{{ include "sweeper.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "sweeper.labels" -}}
app.kubernetes.io/name: sweeper
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end }}

{{- define "sweeper.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "sweeper.name" .) }}
{{- else -}}
{{ required "with serviceAccount.create=false, serviceAccount.name must name an account" .Values.serviceAccount.name }}
{{- end -}}
{{- end }}

{{/* Prints "true" if the release has the admission policy. */}}
{{- define "sweeper.hasAdmissionPolicy" -}}
{{- $enabled := .Values.admissionPolicy.enabled -}}
{{- if eq (toString $enabled) "auto" -}}
{{- $enabled = and (not .Values.dryRun) (not .Values.namespaces) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) -}}
{{- end -}}
{{- if $enabled }}true{{ end -}}
{{- end }}

{{/* Prints "true" unless keepVolumes is a duration of zero. */}}
{{- define "sweeper.mayKeepVolumes" -}}
{{- if not (regexMatch "^[^1-9]+$" (.Values.keepVolumes | default "")) }}true{{ end -}}
{{- end }}

{{- define "sweeper.metricsJob" -}}
{{ .Values.metrics.job | default (include "sweeper.uniqueName" .) }}
{{- end }}

{{/* (list $ NAME): prints PLURAL.GROUP for a name such as `deploy`. Prints nothing if only the cluster could resolve it. */}}
{{- define "sweeper.knownResource" -}}
{{- $parts := index . 1 | lower | splitn "." 2 -}}
{{- $group := regexReplaceAll `^v[0-9]+((alpha|beta)[0-9]+)?(\.|$)` ($parts._1 | default "") "" -}}
{{- $found := $group | empty | ternary "" (print $parts._0 "." $group) -}}
{{- range $name, $aliases := (first .).Files.Get "resource-names.yaml" | fromYaml -}}
{{- $known := splitn "." 2 $name -}}
{{- if and (has $parts._0 (append $aliases $known._0)) (has $group (list "" $known._1)) -}}
{{- $found = $name -}}
{{- end -}}
{{- end -}}
{{- $found -}}
{{- end }}

{{/* (list $ NAME): the same, but refuses a name that it cannot resolve, unless the chart grants nothing. */}}
{{- define "sweeper.resource" -}}
{{- $advice := printf "the chart cannot grant rights on %q: write it as PLURAL.GROUP, such as certificates.cert-manager.io" (index . 1) -}}
{{- $asWritten := (first .).Values.rbac.create | ternary "" (index . 1) -}}
{{- include "sweeper.knownResource" . | default $asWritten | required $advice -}}
{{- end }}

{{/* The container's arguments, as a YAML list. */}}
{{- define "sweeper.args" -}}
{{- $args := list "run" (.Values.dryRun | ternary "--dry-run" "--yes") "--config=/etc/sweeper/config.yaml" -}}
{{- range .Values.namespaces }}{{ $args = append $args (print "--namespace=" .) }}
{{- else }}{{ $args = append $args "--all-namespaces" }}{{ end -}}
{{- range .Values.resources }}{{ $args = append $args (print "--resource=" .) }}{{ end -}}
{{- range .Values.excludeNamespaces }}{{ $args = append $args (print "--exclude-namespace=" .) }}{{ end -}}
{{- range .Values.excludeResources }}{{ $args = append $args (print "--exclude-resource=" .) }}{{ end -}}
{{- if or .Values.namespaces (not (include "sweeper.listsAllKinds" .)) }}{{ $args = append $args "--allow-unchecked" }}{{ end -}}
{{- with .Values.selector }}{{ $args = append $args (print "--selector=" .) }}{{ end -}}
{{- $limit := .Values.maxDeletions -}}
{{- $args = append $args (print "--max-deletions=" (kindIs "string" $limit | ternary $limit (int64 $limit))) -}}
{{- if and (hasKey .Values "maxDeletionsPerNamespace") (ne "none" (toString .Values.maxDeletionsPerNamespace)) -}}
{{- $args = append $args (print "--max-deletions-per-namespace=" (int64 .Values.maxDeletionsPerNamespace)) -}}
{{- end -}}
{{- with .Values.batch }}{{ $args = append $args (print "--batch=" (int64 .)) }}{{ end -}}
{{- $args = append $args (printf "--timeout=%ds" (int64 .Values.timeoutSeconds)) -}}
{{- $args = append $args (print "--fail-on=" (join "," .Values.failOn | default "none")) -}}
{{- $args = concat $args (list (print "--output=" .Values.output) (print "--log-format=" .Values.logFormat)) -}}
{{- if not .Values.events }}{{ $args = append $args "--no-events" }}{{ end -}}
{{- with .Values.wait }}{{ $args = append $args (kindIs "bool" . | ternary "--wait" (print "--wait=" .)) }}{{ end -}}
{{- if .Values.backupClaim }}{{ $args = append $args "--backup-dir=/backups" }}{{ end -}}
{{- with .Values.backupUrl }}{{ $args = append $args (print "--backup-dir=" .) }}{{ end -}}
{{- with .Values.backupKeep }}{{ $args = append $args (print "--backup-keep=" .) }}{{ end -}}
{{- with .Values.keepVolumes }}{{ $args = append $args (print "--keep-volumes=" .) }}{{ end -}}
{{- range .Values.backupRecipients }}{{ $args = append $args (print "--backup-recipient=" (trim .)) }}
{{- else }}{{ if or .Values.backupClaim .Values.backupUrl }}{{ $args = append $args "--backup-plaintext" }}{{ end }}{{ end -}}
{{- with .Values.metrics.pushgateway -}}
{{- $args = concat $args (list (print "--pushgateway=" .) (print "--metrics-job=" (include "sweeper.metricsJob" $))) -}}
{{- end -}}
{{- /* The kubelet expands $(NAME) and reads $$ as $. Only the flags of a shard and extraArgs should be expanded. */ -}}
{{- range $args }}
- {{ replace "$" "$$" . | toJson }}
{{- end }}
{{- if gt (int .Values.shards) 1 }}
- "--shard=$(JOB_COMPLETION_INDEX)/{{ int .Values.shards }}"
- "--backup-group=$(JOB_UID)"
{{- end }}
{{- range .Values.extraArgs }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* The container's environment, as a YAML list: HOME, JOB_UID for shards, the webhook URLs that the config names, and the value `env`. */}}
{{- define "sweeper.env" -}}
{{- /* Each variable, and whether the Pod may start without it. One team's missing URL must not stop every pass. */ -}}
{{- $webhooks := dict -}}
{{- $receivers := (include "sweeper.config" . | fromJson).notify -}}
{{- range $receivers }}{{ range .byOwner }}{{ $_ := set $webhooks (toString .) true }}{{ end }}{{ end -}}
{{- range $receivers }}{{ with .urlFromEnv }}{{ $_ := set $webhooks . false }}{{ end }}{{ end -}}

{{- $env := dict "HOME" (dict "name" "HOME" "value" "/tmp") -}}
{{- if gt (int .Values.shards) 1 -}}
{{- $label := dict "fieldPath" "metadata.labels['batch.kubernetes.io/controller-uid']" -}}
{{- $_ := set $env "JOB_UID" (dict "name" "JOB_UID" "valueFrom" (dict "fieldRef" $label)) -}}
{{- end -}}
{{- $given := dict -}}
{{- range .Values.env }}{{ $_ := set $given .name . }}{{ end -}}
{{- range $name, $optional := $webhooks -}}
{{- if not (regexMatch "^[A-Za-z_][A-Za-z0-9_]*$" $name) -}}
{{- fail "in config.notify, urlFromEnv and byOwner take the name of an environment variable, not the URL itself" -}}
{{- else if hasKey $given $name -}}
{{- if (get $given $name).value -}}
{{- fail (printf "env would show the webhook URL %s to whoever may read the CronJob: use notifySecret" $name) -}}
{{- end -}}
{{- else if $.Values.notifySecret -}}
{{- $source := dict "name" $.Values.notifySecret "key" $name -}}
{{- if $optional }}{{ $_ := set $source "optional" true }}{{ end -}}
{{- $_ := set $env $name (dict "name" $name "valueFrom" (dict "secretKeyRef" $source)) -}}
{{- else if not $.Values.envFrom -}}
{{- fail (printf "config.notify needs %s: set notifySecret to a Secret that has the URL under that key" $name) -}}
{{- end -}}
{{- end -}}
{{- $all := list -}}
{{- range $name, $entry := $env }}{{ if not (hasKey $given $name) }}{{ $all = append $all $entry }}{{ end }}{{ end -}}
{{- concat $all .Values.env | toYaml -}}
{{- end }}
