# Argo Rollouts: v1alpha1. Pod templates are found by the built-in walk.
references:
  - target: secrets
    from: analysistemplates.argoproj.io
    paths: &secrets [spec.args.valueFrom.secretKeyRef.name, spec.metrics.provider.datadog.secretRef.name]
  # These are in the namespace of each Rollout that uses the template.
  - {target: secrets, from: clusteranalysistemplates.argoproj.io, paths: *secrets, namespace: '"*"'}
