# Flux: v2, v2beta2 and v2beta1.
references:
  - target: secrets
    from: helmreleases.helm.toolkit.fluxcd.io
    paths: [spec.valuesFrom.name, spec.kubeConfig.secretRef.name, spec.chart.spec.verify.secretRef.name]
  - target: configmaps
    from: helmreleases.helm.toolkit.fluxcd.io
    paths: [spec.valuesFrom.name, spec.kubeConfig.configMapRef.name]
  - {target: serviceaccounts, from: helmreleases.helm.toolkit.fluxcd.io, paths: [spec.serviceAccountName]}
