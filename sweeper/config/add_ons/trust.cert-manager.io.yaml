# cert-manager's trust-manager: v1alpha1.
references:
  # These are in a namespace that only a flag of the controller names.
  - {target: secrets, from: bundles.trust.cert-manager.io, paths: [spec.sources.secret.name], namespace: '"*"'}
  - {target: configmaps, from: bundles.trust.cert-manager.io, paths: [spec.sources.configMap.name], namespace: '"*"'}
