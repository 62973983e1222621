# Tekton Triggers: v1beta1.
references:
  - {target: serviceaccounts, from: eventlisteners.triggers.tekton.dev, paths: &accounts [spec.**.serviceAccountName]}
  - {target: serviceaccounts, from: triggers.triggers.tekton.dev, paths: *accounts}
  - target: secrets
    from: eventlisteners.triggers.tekton.dev
    paths: &secrets [spec.**.interceptors.params.value.secretName, spec.**.secretKeyRef.name]
  - {target: secrets, from: triggers.triggers.tekton.dev, paths: *secrets}
  # A TriggerTemplate contains the runs that each event will create.
  - {target: serviceaccounts, from: triggertemplates.triggers.tekton.dev, paths: *accounts}
  - target: secrets
    from: triggertemplates.triggers.tekton.dev
    paths: [spec.**.secretName, spec.**.secret*Ref.name, spec.**.secret.name, spec.**.imagePullSecrets.name]
  - {target: configmaps, from: triggertemplates.triggers.tekton.dev, paths: [spec.**.configMap*.name]}
  - {target: persistentvolumeclaims, from: triggertemplates.triggers.tekton.dev, paths: [spec.**.claimName]}
