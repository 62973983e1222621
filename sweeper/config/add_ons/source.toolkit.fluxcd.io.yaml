# Flux: v1 and v1beta2.
references:
  - target: secrets
    from: gitrepositories.source.toolkit.fluxcd.io
    paths: &secrets [spec.**.secretRef.name, spec.**.*SecretRef.name]
  - {target: secrets, from: ocirepositories.source.toolkit.fluxcd.io, paths: *secrets}
  - {target: secrets, from: helmrepositories.source.toolkit.fluxcd.io, paths: *secrets}
  - {target: secrets, from: helmcharts.source.toolkit.fluxcd.io, paths: *secrets}
  - {target: secrets, from: buckets.source.toolkit.fluxcd.io, paths: *secrets}
  - {target: serviceaccounts, from: gitrepositories.source.toolkit.fluxcd.io, paths: [spec.serviceAccountName]}
  - {target: serviceaccounts, from: ocirepositories.source.toolkit.fluxcd.io, paths: [spec.serviceAccountName]}
  - {target: serviceaccounts, from: buckets.source.toolkit.fluxcd.io, paths: [spec.serviceAccountName]}
