# Tekton Pipelines: v1 and v1beta1. Steps, sidecars, workspaces and Pod templates have a Pod's fields, at many depths.
references:
  - target: secrets
    from: tasks.tekton.dev
    paths: &secrets
      - spec.**.secretKeyRef.name
      - spec.**.secretRef.name
      - spec.**.secret.secretName
      - spec.**.sources.secret.name
      - spec.**.nodePublishSecretRef.name
      - spec.**.imagePullSecrets.name
  - target: configmaps
    from: tasks.tekton.dev
    paths: &configmaps [spec.**.configMapKeyRef.name, spec.**.configMapRef.name, spec.**.configMap.name]
  - {target: persistentvolumeclaims, from: tasks.tekton.dev, paths: &claims [spec.**.persistentVolumeClaim.claimName]}
  - {target: secrets, from: pipelines.tekton.dev, paths: *secrets}
  - {target: configmaps, from: pipelines.tekton.dev, paths: *configmaps}
  - {target: persistentvolumeclaims, from: pipelines.tekton.dev, paths: *claims}
  - {target: secrets, from: stepactions.tekton.dev, paths: *secrets}
  - {target: configmaps, from: stepactions.tekton.dev, paths: *configmaps}
  # A run that has ended needs nothing, like a finished Job.
  - target: serviceaccounts
    from: taskruns.tekton.dev
    paths: &accounts [spec.**.serviceAccountName, spec.taskRunSpecs.taskServiceAccountName]
    when: &running >-
      !object.?status.?conditions.orValue([]).exists(it, it.type == "Succeeded" && it.status != "Unknown")
  - {target: secrets, from: taskruns.tekton.dev, paths: *secrets, when: *running}
  - {target: configmaps, from: taskruns.tekton.dev, paths: *configmaps, when: *running}
  - {target: persistentvolumeclaims, from: taskruns.tekton.dev, paths: *claims, when: *running}
  - {target: serviceaccounts, from: pipelineruns.tekton.dev, paths: *accounts, when: *running}
  - {target: secrets, from: pipelineruns.tekton.dev, paths: *secrets, when: *running}
  - {target: configmaps, from: pipelineruns.tekton.dev, paths: *configmaps, when: *running}
  - {target: persistentvolumeclaims, from: pipelineruns.tekton.dev, paths: *claims, when: *running}
