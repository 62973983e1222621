# The checks of `sweeper scan`, as a config. An object is listed under the first one that matches it, once it is older
# than --older-than. `scan -o config` prints these rules without `from`, so that each of them marks first.
helmReleases: true
rules:
  # Scan applies this one to every kind, and with its own ttl.
  - name: stuck-terminating
    description: it has been terminating for over an hour
    resources: [namespaces]
    when: has(object.metadata.deletionTimestamp)
    from: object.metadata.deletionTimestamp
    ttl: 1h

  # Programs read much through the API, where no reference shows it. So these three leave out what is in an add-on's
  # namespace, and what has a label or annotation by which some tool may find it.
  - name: unused-configmaps
    description: nothing uses this ConfigMap
    resource: configmaps
    unused: true
    when: &no-tool-knows-it |-
      !object.metadata.?namespace.orValue("").matches(
        "-(system|operator)$|^(kube|openshift|cattle|gke|gmp|istio|knative|linkerd|tekton)(-|$)|" +
        "^(argo|argocd|argo-rollouts|cert-manager|external-secrets|ingress-nginx|keda|kyverno|olm|velero)$") &&
      [object.metadata.?labels.orValue({}), object.metadata.?annotations.orValue({})].all(keys, keys.all(key,
        !key.matches("[.].*/|^grafana_") || key.matches("^(kubectl.kubernetes.io/|app.kubernetes.io/name$)")))
    ttl: 14d
  - name: unused-secrets
    description: nothing uses this Secret
    resource: secrets
    unused: true
    when: *no-tool-knows-it
    ttl: 14d
  - name: unused-accounts
    description: nothing runs as this account, and nothing grants it a right
    resource: serviceaccounts
    unused: true
    when: *no-tool-knows-it
    ttl: 14d

  - name: unused-claims
    description: nothing mounts this claim
    resource: persistentvolumeclaims
    unused: true
    ttl: 30d

  - name: released-volumes
    description: its claim is gone, and its data is retained
    resource: persistentvolumes
    when: object.?status.?phase.orValue("") == "Released"
    ttl: 30d

  # Argo CD and Flux would run a deleted Job again.
  - name: finished-jobs
    description: it has finished, and nothing will remove it
    resource: jobs.batch
    optional: true
    selector: &not-gitops "!argocd.argoproj.io/instance,!kustomize.toolkit.fluxcd.io/name,!helm.toolkit.fluxcd.io/name"
    when: |-
      !has(object.metadata.ownerReferences) && !object.?spec.?ttlSecondsAfterFinished.hasValue() &&
      !object.metadata.?annotations[?"argocd.argoproj.io/tracking-id"].hasValue() &&
      object.?status.?conditions.orValue([]).exists(c, c.type in ["Complete", "Failed"] && c.status == "True")
    from: |-
      object.status.conditions.map(c, c.?lastTransitionTime.orValue(null)).filter(at, at != null)
        .sort().last().orValue("1970-01-01T00:00:00Z")
    ttl: 7d
  - name: finished-pods
    description: it has finished, and has no owner
    resource: pods
    selector: *not-gitops
    when: '!has(object.metadata.ownerReferences) && object.?status.?phase.orValue("") in ["Succeeded", "Failed"]'
    ttl: 7d

  - name: workloads-at-zero
    description: it is scaled to zero, and nothing will scale it up
    resources: [deployments.apps, statefulsets.apps]
    optional: true
    selector: *not-gitops
    related:
      - {name: autoscalers, resource: horizontalpodautoscalers.autoscaling}
      - {name: scaledObjects, resource: scaledobjects.keda.sh, optional: true}
      - {name: rollouts, resource: rollouts.argoproj.io, optional: true}
      - {name: canaries, resource: canaries.flagger.app, optional: true}
    when: |-
      object.?spec.?replicas.orValue(1) == 0 && !has(object.metadata.ownerReferences) &&
      !object.metadata.?annotations.orValue({}).exists(key,
        key.matches("^(argocd.argoproj.io|downscaler|idling.alpha.openshift.io)/")) &&
      !autoscalers.exists(it, it.spec.scaleTargetRef.name == object.metadata.name) &&
      !scaledObjects.exists(it, it.?spec.?scaleTargetRef.?name.orValue("") == object.metadata.name) &&
      !rollouts.exists(it, it.?spec.?workloadRef.?name.orValue("") == object.metadata.name) &&
      !canaries.exists(it, it.?spec.?targetRef.?name.orValue("") == object.metadata.name)
    ttl: 14d

  # An account, a custom resource or a Service without a selector may serve something elsewhere.
  - name: empty-namespaces
    description: it has no workload, claim, account or custom resource
    resource: namespaces
    selector: *not-gitops
    related:
      - {name: contents, resource: "*"}
      - {name: services, resource: services}
    when: |-
      !object.metadata.name.matches("-(system|operator)$|^(default|cilium-secrets)$|^(kube|openshift|cattle|gke|gmp)(-|$)") &&
      !has(object.metadata.ownerReferences) &&
      !object.metadata.?annotations.orValue({}).exists(key, key.matches("^(argocd.argoproj.io|meta.helm.sh)/")) &&
      contents.all(it, it.apiVersion.matches("^(v1|policy/v1|(discovery|networking|rbac.authorization).k8s.io/v1)$") &&
        !(it.kind in ["PersistentVolumeClaim", "Pod", "ReplicationController", "ServiceAccount"])) &&
      services.all(it, it.?spec.?selector.hasValue())
    ttl: 14d

  # After a failed upgrade the revision before it is still deployed, and may well be serving.
  - name: failed-releases
    description: this Helm release failed or was abandoned, and has no deployed revision
    resource: helm
    selector: status in (failed,pending-install,pending-upgrade,pending-rollback,uninstalling)
    related:
      - name: deployed
        resource: secrets
        labels: '{"owner": "helm", "name": object.metadata.labels.name, "status": "deployed"}'
    when: size(deployed) == 0
    ttl: 7d
