# External Secrets: v1 and v1beta1, PushSecret v1alpha1.
references:
  - target: secrets
    from: externalsecrets.external-secrets.io
    name: optional.ofNonZeroValue(object.?spec.?target.?name.orValue("")).orValue(object.metadata.name)
  - target: secrets
    from: externalsecrets.external-secrets.io
    paths: [spec.target.template.templateFrom.secret.name]
  - target: configmaps
    from: externalsecrets.external-secrets.io
    paths: [spec.target.template.templateFrom.configMap.name]
  - target: secrets
    from: pushsecrets.external-secrets.io
    paths: [spec.selector.secret.name, spec.template.templateFrom.secret.name]
  - {target: configmaps, from: pushsecrets.external-secrets.io, paths: [spec.template.templateFrom.configMap.name]}
  # Each of the dozens of providers calls its credentials something else, so any name there may be a Secret's.
  - {target: secrets, from: secretstores.external-secrets.io, paths: &secrets [spec.provider.**.name]}
  - {target: configmaps, from: secretstores.external-secrets.io, paths: &bundles [spec.provider.**.caProvider.name]}
  - target: serviceaccounts
    from: secretstores.external-secrets.io
    paths: &accounts [spec.provider.**.serviceAccountRef.name, spec.provider.**.serviceAccount.name]
  # Without a namespace, a name means the namespace of each ExternalSecret that uses the store.
  - {target: secrets, from: clustersecretstores.external-secrets.io, paths: *secrets, namespace: '"*"'}
  - {target: configmaps, from: clustersecretstores.external-secrets.io, paths: *bundles, namespace: '"*"'}
  - {target: serviceaccounts, from: clustersecretstores.external-secrets.io, paths: *accounts, namespace: '"*"'}
