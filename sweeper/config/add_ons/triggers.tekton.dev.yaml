# Tekton Triggers: v1beta1.
references:
  - {target: serviceaccounts, from: eventlisteners.triggers.tekton.dev, paths: &accounts [spec.**.serviceAccountName]}
  - {target: serviceaccounts, from: triggers.triggers.tekton.dev, paths: *accounts}
  - target: secrets
    from: eventlisteners.triggers.tekton.dev
    paths: &secrets [spec.**.interceptors.params.value.secretName, spec.**.secretKeyRef.name]
  - {target: secrets, from: triggers.triggers.tekton.dev, paths: *secrets}
