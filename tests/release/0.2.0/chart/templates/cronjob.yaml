{{- $values := .Values }}
{{- include "sweeper.checkValues" . }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "sweeper.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sweeper.labels" . | nindent 4 }}
spec:
  schedule: {{ quote $values.schedule }}
  {{- with $values.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  {{- /* Left out when false, so that an upgrade neither undoes nor conflicts with a stop made with kubectl. */}}
  {{- if $values.suspend }}
  suspend: true
  {{- end }}
  concurrencyPolicy: Forbid
  {{- with $values.startingDeadlineSeconds }}
  startingDeadlineSeconds: {{ int64 . }}
  {{- end }}
  successfulJobsHistoryLimit: {{ int64 $values.successfulJobsHistoryLimit }}
  failedJobsHistoryLimit: {{ int64 $values.failedJobsHistoryLimit }}
  jobTemplate:
    metadata:
      labels: {{- include "sweeper.labels" . | nindent 8 }}
    spec:
      activeDeadlineSeconds: {{ int64 $values.activeDeadlineSeconds }}
      {{- if gt (int $values.shards) 1 }}
      completionMode: Indexed
      completions: {{ int $values.shards }}
      parallelism: {{ int $values.shards }}
      {{- /* With backoffLimit: 0, the first shard to fail would have all the others killed. */}}
      backoffLimitPerIndex: 0
      {{- else }}
      backoffLimit: 0
      {{- end }}
      template:
        metadata:
          labels: {{- merge (include "sweeper.labels" . | fromYaml) $values.podLabels | toYaml | nindent 12 }}
          {{- with $values.podAnnotations }}
          annotations: {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          restartPolicy: Never
          serviceAccountName: {{ include "sweeper.serviceAccount" . | quote }}
          automountServiceAccountToken: true
          enableServiceLinks: false
          securityContext: {{- toYaml $values.podSecurityContext | nindent 12 }}
          {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
          {{- with get $values $key }}
          {{- dict $key . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          containers:
            - name: sweeper
              {{- with $values.image }}
              image: {{ print .repository (empty .digest | ternary (print ":" (.tag | default $.Chart.AppVersion)) (print "@" .digest)) | quote }}
              imagePullPolicy: {{ .pullPolicy }}
              {{- end }}
              args: {{- include "sweeper.args" . | trim | nindent 16 }}
              env: {{- include "sweeper.env" . | nindent 16 }}
              {{- with $values.envFrom }}
              envFrom: {{- toYaml . | nindent 16 }}
              {{- end }}
              resources: {{- toYaml $values.containerResources | nindent 16 }}
              securityContext: {{- toYaml $values.securityContext | nindent 16 }}
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts:
                - name: config
                  mountPath: /etc/sweeper
                  readOnly: true
                - name: tmp
                  mountPath: /tmp
                {{- if $values.backupClaim }}
                - name: backups
                  mountPath: /backups
                {{- end }}
                {{- with $values.volumeMounts }}
                {{- toYaml . | nindent 16 }}
                {{- end }}
          volumes:
            - name: config
              configMap:
                name: {{ include "sweeper.name" . | quote }}
            {{- /* HOME, for Helm's caches and its kubeconfig. */}}
            - name: tmp
              emptyDir:
                sizeLimit: 256Mi
            {{- with $values.backupClaim }}
            - name: backups
              persistentVolumeClaim:
                claimName: {{ quote . }}
            {{- end }}
            {{- with $values.volumes }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
