# External Secrets' generators: v1alpha1. As in a store, any name in one may be a Secret's.
references:
  - {target: secrets, from: acraccesstokens.generators.external-secrets.io, paths: &secrets [spec.**.name]}
  - {target: secrets, from: ecrauthorizationtokens.generators.external-secrets.io, paths: *secrets}
  - {target: secrets, from: gcraccesstokens.generators.external-secrets.io, paths: *secrets}
  - {target: secrets, from: githubaccesstokens.generators.external-secrets.io, paths: *secrets}
  - {target: secrets, from: grafanas.generators.external-secrets.io, paths: *secrets}
  - {target: secrets, from: stssessiontokens.generators.external-secrets.io, paths: *secrets}
  - {target: secrets, from: vaultdynamicsecrets.generators.external-secrets.io, paths: *secrets}
  - {target: secrets, from: webhooks.generators.external-secrets.io, paths: *secrets}
  - target: serviceaccounts
    from: acraccesstokens.generators.external-secrets.io
    paths: &accounts [spec.**.serviceAccountRef.name]
  - {target: serviceaccounts, from: ecrauthorizationtokens.generators.external-secrets.io, paths: *accounts}
  - {target: serviceaccounts, from: gcraccesstokens.generators.external-secrets.io, paths: *accounts}
  - {target: serviceaccounts, from: quayaccesstokens.generators.external-secrets.io, paths: *accounts}
  - {target: serviceaccounts, from: stssessiontokens.generators.external-secrets.io, paths: *accounts}
  - {target: serviceaccounts, from: vaultdynamicsecrets.generators.external-secrets.io, paths: *accounts}
  - {target: configmaps, from: vaultdynamicsecrets.generators.external-secrets.io, paths: &bundles [spec.**.caProvider.name]}
  - {target: configmaps, from: webhooks.generators.external-secrets.io, paths: *bundles}
  # These are in the namespace of each ExternalSecret that uses the generator.
  - {target: secrets, from: clustergenerators.generators.external-secrets.io, paths: *secrets, namespace: '"*"'}
  - {target: serviceaccounts, from: clustergenerators.generators.external-secrets.io, paths: *accounts, namespace: '"*"'}
  - {target: configmaps, from: clustergenerators.generators.external-secrets.io, paths: *bundles, namespace: '"*"'}
