# Rules for what `sweeper scan` found, limited to the scan's scope and to objects of the age that it asked for.
# Review them. If you have a config, add them to it.
# A rule with `reportOnly: true` never marks or deletes: `sweeper scan --config THIS-FILE` lists its matches.
# Any other rule marks an object first, and deletes it only if it still matches after `ttl`. To look ahead:
#   sweeper plan -A --config THIS-FILE --at +30d
rules:
- name: unused-configmaps
  description: nothing uses this ConfigMap
  resource: configmaps
  namespaceSelector: kubernetes.io/metadata.name=recorded-scanned
  ttl: 14d
  unused: true
  when: |-
    !object.metadata.?namespace.orValue("").matches(
      "-(system|operator)$|^(kube|openshift|cattle|gke|gmp|istio|knative|linkerd|tekton)(-|$)|" +
      "^(argo|argocd|argo-rollouts|cert-manager|external-secrets|ingress-nginx|keda|kyverno|olm|velero)$") &&
    [object.metadata.?labels.orValue({}), object.metadata.?annotations.orValue({})].all(keys, keys.all(key,
      !key.matches("[.].*/|^grafana_") || key.matches("^(kubectl.kubernetes.io/|app.kubernetes.io/name$)")))
- name: unused-claims
  description: nothing mounts this claim
  reportOnly: true
  resource: persistentvolumeclaims
  namespaceSelector: kubernetes.io/metadata.name=recorded-scanned
  ttl: 30d
  unused: true
- name: dead-services
  description: its selector matches no Pod and no workload's template
  reportOnly: true
  resource: services
  namespaceSelector: kubernetes.io/metadata.name=recorded-scanned
  selector: app.kubernetes.io/managed-by!=Helm,!argocd.argoproj.io/instance,!kustomize.toolkit.fluxcd.io/name,!helm.toolkit.fluxcd.io/name
  related:
  - name: pods
    resource: pods
    labels: object.spec.selector
  - name: deployments
    resource: deployments.apps
  - name: statefulSets
    resource: statefulsets.apps
  - name: daemonSets
    resource: daemonsets.apps
  - name: replicaSets
    resource: replicasets.apps
  - name: controllers
    resource: replicationcontrollers
  - name: jobs
    resource: jobs.batch
  - name: cronJobs
    resource: cronjobs.batch
  - name: rollouts
    resource: rollouts.argoproj.io
    optional: true
  when: |-
    !has(object.metadata.ownerReferences) &&
    !object.metadata.?annotations.orValue({}).exists(key, key.matches("^(argocd.argoproj.io|(meta.)?helm.sh)/")) &&
    size(object.?spec.?selector.orValue({})) > 0 && object.spec.?type.orValue("") != "ExternalName" &&
    size(pods) == 0 &&
    !(deployments + statefulSets + daemonSets + replicaSets + controllers + jobs + rollouts +
        cronJobs.map(cronJob, cronJob.?spec.?jobTemplate.orValue({})))
      .map(workload, workload.?spec.?template.?metadata.?labels.orValue({}))
      .exists(labels, object.spec.selector.all(key, key in labels && labels[key] == object.spec.selector[key]))
