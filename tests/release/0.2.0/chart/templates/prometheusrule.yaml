{{- if .Values.prometheusRule.enabled }}
{{- $rule := .Values.prometheusRule }}
{{- $_ := required "prometheusRule needs metrics.pushgateway, or there are no metrics to alert on" .Values.metrics.pushgateway }}
{{- $job := include "sweeper.metricsJob" . }}
{{- $shards := int .Values.shards }}
{{- /* A Pushgateway keeps the groups of shards that no longer run, so only today's count. */}}
{{- $ours := printf "job=%q, shard=~%q" $job (gt $shards 1 | ternary (until $shards | join "|") "") }}
{{- $labels := merge (dict "job" $job "namespace" .Release.Namespace) $rule.alertLabels }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "sweeper.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "sweeper.labels" . | fromYaml) $rule.labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: sweeper
      rules:
        - alert: SweeperNoCompletePass
          {{- /* Counting the shards that are up to date also catches one that has never pushed. */}}
          expr: |-
            (
              count(time() - max by (shard) (sweeper_last_complete_pass_timestamp_seconds{ {{- $ours -}} }) < {{ int64 $rule.staleAfterSeconds }})
              or vector(0)
            ) < {{ $shards }}
          for: {{ quote $rule.for }}
          labels: {{- toYaml $labels | nindent 12 }}
          annotations:
            summary: The sweeper has not completed a pass lately.
            description: Expired objects may be piling up. See whether the CronJob is suspended, and read its last log.
        - alert: SweeperRefused
          expr: |-
            max by (shard) (sweeper_pass_outcome{ {{- $ours }}, outcome="refused"}) == 1
          labels: {{- toYaml $labels | nindent 12 }}
          annotations:
            summary: The sweeper refused a pass, because more is due than maxDeletions allows.
            description: Nothing is deleted until someone reviews the plan, then raises maxDeletions or sets batch.
        - alert: SweeperDeletionsFailing
          expr: |-
            sum by (shard) (sweeper_items{ {{- $ours }}, state="failed"}) > 0
          for: {{ quote $rule.for }}
          labels: {{- toYaml $labels | nindent 12 }}
          annotations:
            summary: The sweeper keeps failing to delete objects that are due.
            description: The report in its last log names each object and the error.
        - alert: SweeperStuckTerminating
          expr: |-
            max by (shard) (sweeper_oldest_terminating_seconds{ {{- $ours -}} }) > {{ $rule.terminatingAfterSeconds | default 3600 | int64 }}
          labels: {{- toYaml $labels | nindent 12 }}
          annotations:
            summary: An expired object has been terminating for too long.
            description: The report in the sweeper's last log names the object and what holds it up.
{{- end }}
