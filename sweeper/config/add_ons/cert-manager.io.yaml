# cert-manager: v1.
references:
  - target: secrets
    from: certificates.cert-manager.io
    paths: [spec.secretName, spec.keystores.*.passwordSecretRef.name]
  - target: secrets
    from: issuers.cert-manager.io
    paths: &secrets
      - spec.**.*SecretRef.name
      - spec.**.secretRef.name
      - spec.**.secretName
      - spec.venafi.*.credentialsRef.name
      - spec.acme.solvers.http01.*.podTemplate.spec.imagePullSecrets.name
  - target: serviceaccounts
    from: issuers.cert-manager.io
    paths: &accounts [spec.**.serviceAccountRef.name, spec.acme.solvers.http01.*.podTemplate.spec.serviceAccountName]
  # These are in a namespace that only a flag of the controller names.
  - {target: secrets, from: clusterissuers.cert-manager.io, paths: *secrets, namespace: '"*"'}
  - {target: serviceaccounts, from: clusterissuers.cert-manager.io, paths: *accounts, namespace: '"*"'}
