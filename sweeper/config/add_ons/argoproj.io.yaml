# Argo Rollouts: v1alpha1. The Pod templates of the namespaced kinds are found by the built-in walk.
references:
  - target: secrets
    from: analysistemplates.argoproj.io
    paths: &secrets [spec.**.secretKeyRef.name, spec.**.secretRef.name]
  - {target: secrets, from: experiments.argoproj.io, paths: [spec.analyses.args.valueFrom.secretKeyRef.name]}
  - target: secrets
    from: analysisruns.argoproj.io
    paths: *secrets
    when: object.?status.?phase.orValue("") in ["", "Pending", "Running"]
  # These are in the namespace of each Rollout that uses the template.
  - target: secrets
    from: clusteranalysistemplates.argoproj.io
    paths: [spec.**.secretKeyRef.name, spec.**.secretRef.name, spec.**.secret.*ame, spec.**.imagePullSecrets.name]
    namespace: '"*"'
  - target: configmaps
    from: clusteranalysistemplates.argoproj.io
    paths: [spec.**.configMap*.name]
    namespace: '"*"'
  - target: serviceaccounts
    from: clusteranalysistemplates.argoproj.io
    paths: [spec.**.serviceAccountName]
    namespace: '"*"'
