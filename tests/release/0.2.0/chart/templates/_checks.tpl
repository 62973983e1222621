{{/* Refuses what the schema cannot: values that contradict each other, or that the cluster is too old for. */}}
{{- define "sweeper.checkValues" -}}
{{- $values := .Values -}}
{{- if ge (int64 $values.timeoutSeconds) (int64 $values.activeDeadlineSeconds) -}}
{{- fail "timeoutSeconds must be below activeDeadlineSeconds, so that a slow pass stops itself and prints its report" -}}
{{- end -}}
{{- if and $values.backupClaim $values.backupUrl -}}
{{- fail "backups go to one place: set backupClaim or backupUrl, and the other to \"\"" -}}
{{- end -}}
{{- if and $values.backupKeep (not (or $values.backupClaim $values.backupUrl)) -}}
{{- fail "backupKeep removes old backups, but none are made: set backupClaim or backupUrl" -}}
{{- end -}}

{{- /* An older API server would drop the first two fields silently. */ -}}
{{- if $values.timeZone -}}
{{- include "sweeper.needsKubernetes" (list . "1.25" "timeZone" "write the schedule in the control plane's time zone") -}}
{{- end -}}
{{- if gt (int $values.shards) 1 -}}
{{- include "sweeper.needsKubernetes" (list . "1.29" "shards" "set shards to 1") -}}
{{- end -}}
{{- if $values.admissionPolicy.enabled -}}
{{- include "sweeper.needsKubernetes" (list . "1.30" "admissionPolicy" "set admissionPolicy.enabled to false") -}}
{{- end -}}
{{- end }}

{{/* (list $ VERSION VALUE ADVICE) */}}
{{- define "sweeper.needsKubernetes" -}}
{{- $actual := (first .).Capabilities.KubeVersion.Version -}}
{{- if semverCompare (printf "<%s.0-0" (index . 1)) $actual -}}
{{- $problem := printf "%s needs Kubernetes %s, and the cluster has %s" (index . 2) (index . 1) $actual -}}
{{- fail (printf "%s: %s (helm template takes the version from --kube-version)" $problem (last .)) -}}
{{- end -}}
{{- end }}
