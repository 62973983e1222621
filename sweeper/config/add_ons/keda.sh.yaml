# KEDA: v1alpha1. A ScaledJob's Pod template is found by the built-in walk.
references:
  - target: secrets
    from: triggerauthentications.keda.sh
    paths: &secrets [spec.secretTargetRef.name, spec.**.secretKeyRef.name]
  - {target: configmaps, from: triggerauthentications.keda.sh, paths: &configmaps [spec.configMapTargetRef.name]}
  - target: serviceaccounts
    from: triggerauthentications.keda.sh
    paths: &accounts [spec.**.serviceAccountName]
  # These are in a namespace that only the operator's environment names.
  - {target: secrets, from: clustertriggerauthentications.keda.sh, paths: *secrets, namespace: '"*"'}
  - {target: configmaps, from: clustertriggerauthentications.keda.sh, paths: *configmaps, namespace: '"*"'}
  - {target: serviceaccounts, from: clustertriggerauthentications.keda.sh, paths: *accounts, namespace: '"*"'}
