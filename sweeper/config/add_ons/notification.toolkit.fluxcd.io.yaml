# Flux: Provider v1beta3 and v1beta2, Receiver v1 and v1beta2.
references:
  - target: secrets
    from: providers.notification.toolkit.fluxcd.io
    paths: [spec.secretRef.name, spec.*SecretRef.name]
  - {target: serviceaccounts, from: providers.notification.toolkit.fluxcd.io, paths: [spec.serviceAccountName]}
  - {target: secrets, from: receivers.notification.toolkit.fluxcd.io, paths: [spec.secretRef.name]}
