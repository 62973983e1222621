# OpenShift: v1.
references:
  - target: secrets
    from: buildconfigs.build.openshift.io
    paths:
      - spec.source.sourceSecret.name
      - spec.source.secrets.secret.name
      - spec.output.pushSecret.name
      - spec.**.pullSecret.name
      - spec.strategy.customStrategy.secrets.secretSource.name
      - spec.strategy.*.env.valueFrom.secretKeyRef.name
      - spec.strategy.*.volumes.source.secret.secretName
      - spec.triggers.*.secretReference.name
  - target: configmaps
    from: buildconfigs.build.openshift.io
    paths: [spec.**.configMap.name, spec.strategy.*.env.valueFrom.configMapKeyRef.name]
  - {target: serviceaccounts, from: buildconfigs.build.openshift.io, paths: [spec.serviceAccount]}
