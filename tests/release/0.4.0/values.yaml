# Report what is due, with read-only rights. false deletes it, and grants the writes.
dryRun: true

# No image is published. Build the Dockerfile, push the result and name it here.
image:
  repository: localhost/sweeper
  tag: ""  # default: the chart's appVersion
  digest: ""  # sha256:...; wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# --- What is swept

# Sweep only these namespaces, with a Role in each. Empty: the whole cluster, with a ClusterRole.
namespaces: []
# Sweep only these kinds, and have no right to delete another. The role still lists them all. Empty: all kinds.
# Write a custom resource as PLURAL.GROUP: [configmaps, deployments, certificates.cert-manager.io]
resources: []
# These three narrow the pass, but not its rights.
excludeNamespaces: []  # globs
excludeResources: []
selector: ""

# The sweeper's config: protect, rules, references, backfill, helmReleases, warnBefore, notify and so on.
# Write it here as a map, or pass a config file with --set-file config=sweeper.yaml.
config: {}
# An existing Secret with the webhook URLs: one key for each variable that config.notify names in urlFromEnv or byOwner.
notifySecret: ""

# Publish the config and the scope in kube-public, so that the CLI can say what this CronJob will do.
publishPolicy: auto  # true, false, or auto: true if namespaces is empty.
policyReaders: []  # The groups that may read that, such as [system:authenticated].

# --- The pass

maxDeletions: 500  # With more due, delete nothing. A number or none, for each shard.
maxDeletionsPerNamespace: none  # With more due in one namespace, delete nothing there, and sweep the others.
batch: 0  # Stop after this many deletions in each shard. 0: no limit.
# Wait for deleted objects to vanish, then delete what only they were using. true, or the longest wait, such as 90s.
wait: false
events: true  # Leave Kubernetes Events.
backupClaim: ""  # An existing PersistentVolumeClaim. Each object is saved there before it is deleted.
backupUrl: ""  # Or s3://BUCKET/FOLDER, with credentials from env, envFrom or serviceAccount.annotations.
backupKeep: ""  # Remove backups older than this, such as 30d. Empty: keep them all.
backupRecipients: []  # age public keys, to which the data of saved Secrets is encrypted. Backups need one,
backupPlaintext: false  # or true here, which saves that data in the clear.
keepVolumes: ""  # With backups, keep the data of deleted claims this long. Empty: 7d, or backupKeep if shorter. 0s: do not.
failOn: [failed]  # The states that fail the Job.
output: table  # The report: table, json, yaml, markdown or name.
logFormat: text  # or json
extraArgs: []  # such as [--qps=50]

# --- The CronJob

schedule: "*/5 * * * *"
timeZone: ""  # Needs Kubernetes 1.25.
suspend: false
shards: 1  # Pods that share the namespaces between them. More than one needs Kubernetes 1.29.
timeoutSeconds: 240  # The pass stops itself, and still prints its report.
activeDeadlineSeconds: 300  # Kubernetes stops the Job. This clock includes scheduling and pulling the image.
startingDeadlineSeconds: 0  # Skip a pass that is this late. 0: never skip.
successfulJobsHistoryLimit: 3
failedJobsHistoryLimit: 3

# --- Rights

serviceAccount:
  create: true
  name: ""
  annotations: {}
rbac:
  create: true
  # The role lists all kinds, to see what uses an expired object and what would be deleted with it. That shows the data
  # of Secrets. false: it lists only the kinds that the sweeper knows or these values name, and the rest go unchecked.
  listSecrets: true
  # Added to the role when dryRun is false, for example for the hooks of Helm releases.
  extraRules: []

# Refuse a write that would bring an object's deletion forward, from whoever may not delete that object.
admissionPolicy:
  # true, false, or auto: on if dryRun is false, namespaces is empty and the cluster has Kubernetes 1.30 or later.
  enabled: auto
  validationActions: [Deny]

# --- Metrics

metrics:
  pushgateway: ""  # such as http://pushgateway.monitoring:9091
  job: ""  # default: NAME.NAMESPACE of the CronJob
prometheusRule:
  enabled: false
  labels: {}  # for your Prometheus's ruleSelector
  alertLabels:
    severity: warning
  staleAfterSeconds: 1800  # Keep it well above the time between two passes.
  terminatingAfterSeconds: 3600
  for: 15m

# --- The Pod

fullnameOverride: ""
podLabels: {}
podAnnotations: {}
containerResources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi
# On OpenShift, set runAsUser, runAsGroup and fsGroup to null, so that it picks them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
env: []
envFrom: []
volumes: []
volumeMounts: []
