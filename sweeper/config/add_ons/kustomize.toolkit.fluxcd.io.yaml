# Flux: v1 and v1beta2.
references:
  - target: secrets
    from: kustomizations.kustomize.toolkit.fluxcd.io
    paths: [spec.decryption.secretRef.name, spec.kubeConfig.secretRef.name, spec.postBuild.substituteFrom.name]
  - target: configmaps
    from: kustomizations.kustomize.toolkit.fluxcd.io
    paths: [spec.kubeConfig.configMapRef.name, spec.postBuild.substituteFrom.name]
  - target: serviceaccounts
    from: kustomizations.kustomize.toolkit.fluxcd.io
    paths: [spec.serviceAccountName, spec.decryption.serviceAccountName]
