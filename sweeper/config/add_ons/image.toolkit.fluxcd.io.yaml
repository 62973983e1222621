# Flux: v1 and v1beta2.
references:
  - target: secrets
    from: imagerepositories.image.toolkit.fluxcd.io
    paths: [spec.secretRef.name, spec.*SecretRef.name]
  - {target: serviceaccounts, from: imagerepositories.image.toolkit.fluxcd.io, paths: [spec.serviceAccountName]}
  - target: secrets
    from: imageupdateautomations.image.toolkit.fluxcd.io
    paths: [spec.git.commit.signingKey.secretRef.name]
