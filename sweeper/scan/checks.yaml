# The checks of `sweeper scan`, as a config. An object is listed under the first one that matches it, once it is older
# than --older-than. `scan -o config` prints these rules without `from`, so that each of them marks first.
# No rule here that can delete may match a part of a deployed Helm release.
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
    selector: "!sweeper/reclaim-at"  # A pass frees those that it has kept.
    when: object.?status.?phase.orValue("") == "Released"
    ttl: 30d

  # A claim that Helm made or labelled never counts as unused, and a StatefulSet refers to its claims at every ordinal.
  # Scan also leaves out a claim that anything else refers to.
  - name: leftover-claims
    description: an uninstalled Helm release left it, or it is above its StatefulSet's replica count
    resource: persistentvolumeclaims
    reportOnly: true
    selector: "!argocd.argoproj.io/instance,!kustomize.toolkit.fluxcd.io/name,!helm.toolkit.fluxcd.io/name"
    related:
      - {name: sets, resource: statefulsets.apps}
      - name: revisions
        resource: secrets
        labels: |-
          {"owner": "helm", "name": object.metadata.?annotations[?"meta.helm.sh/release-name"]
            .or(object.metadata.?labels[?"app.kubernetes.io/instance"]).orValue("")}
      - name: inConfigMaps
        resource: configmaps
        labels: |-
          {"owner": "helm", "name": object.metadata.?annotations[?"meta.helm.sh/release-name"]
            .or(object.metadata.?labels[?"app.kubernetes.io/instance"]).orValue("")}
      - name: uninstalled
        resource: secrets
        labels: |-
          {"owner": "helm", "status": "uninstalled", "name": object.metadata.?annotations[?"meta.helm.sh/release-name"]
            .or(object.metadata.?labels[?"app.kubernetes.io/instance"]).orValue("")}
    when: |-
      cel.bind(annotations, object.metadata.?annotations.orValue({}),
      cel.bind(labels, object.metadata.?labels.orValue({}),
      cel.bind(ordinal, object.metadata.name.split("-").last().orValue(""),
      cel.bind(owners, !ordinal.matches("^[0-9]{1,9}$") ? [] : sets.filter(set,
          set.?spec.?volumeClaimTemplates.orValue([]).exists(template,
            object.metadata.name == template.?metadata.?name.orValue("") + "-" + set.metadata.name + "-" + ordinal)),
        size(owners) > 0
          ? owners.all(set, int(ordinal) >= set.spec.?ordinals.?start.orValue(0) + set.spec.?replicas.orValue(1))
          : ("meta.helm.sh/release-name" in annotations ||
              labels[?"app.kubernetes.io/managed-by"].orValue("") == "Helm" && "app.kubernetes.io/instance" in labels) &&
            annotations[?"meta.helm.sh/release-namespace"].orValue("") in ["", object.metadata.?namespace.orValue("")] &&
            !("argocd.argoproj.io/tracking-id" in annotations) && size(revisions) == size(uninstalled) &&
            size(inConfigMaps) == 0))))

  # From here on, what Helm, Argo CD or Flux manages is left out. Deleting it would break a release, or bring it back.
  - name: finished-jobs
    description: it has finished, and nothing will remove it
    resource: jobs.batch
    optional: true
    selector: &unmanaged "app.kubernetes.io/managed-by!=Helm,!argocd.argoproj.io/instance,\
      !kustomize.toolkit.fluxcd.io/name,!helm.toolkit.fluxcd.io/name"
    when: |-
      !has(object.metadata.ownerReferences) && !object.?spec.?ttlSecondsAfterFinished.hasValue() &&
      !object.metadata.?annotations.orValue({}).exists(key, key.matches("^(argocd.argoproj.io|(meta.)?helm.sh)/")) &&
      object.?status.?conditions.orValue([]).exists(c, c.type in ["Complete", "Failed"] && c.status == "True")
    from: |-
      object.status.conditions.map(c, c.?lastTransitionTime.orValue(null)).filter(at, at != null)
        .sort().last().orValue("1970-01-01T00:00:00Z")
    ttl: 7d
  - name: finished-pods
    description: it has finished, and has no owner
    resource: pods
    selector: *unmanaged
    when: |-
      !has(object.metadata.ownerReferences) && object.?status.?phase.orValue("") in ["Succeeded", "Failed"] &&
      !object.metadata.?annotations.orValue({}).exists(key, key.matches("^(argocd.argoproj.io|(meta.)?helm.sh)/"))
    ttl: 7d

  # Knative keeps some of its own Deployments at zero until they are needed.
  - name: workloads-at-zero
    description: it is scaled to zero, and nothing will scale it up
    resources: [deployments.apps, statefulsets.apps]
    optional: true
    selector: *unmanaged
    related:
      - {name: autoscalers, resource: horizontalpodautoscalers.autoscaling}
      - {name: scaledObjects, resource: scaledobjects.keda.sh, optional: true}
      - {name: rollouts, resource: rollouts.argoproj.io, optional: true}
      - {name: canaries, resource: canaries.flagger.app, optional: true}
    when: |-
      object.?spec.?replicas.orValue(1) == 0 && !has(object.metadata.ownerReferences) &&
      !object.metadata.?annotations.orValue({}).exists(key,
        key.matches("^(argocd.argoproj.io|meta.helm.sh|helm.sh|downscaler|idling.alpha.openshift.io)/")) &&
      !object.metadata.?namespace.orValue("").startsWith("knative-") &&
      !object.metadata.?labels.orValue({}).exists(key,
        key.contains("knative.dev/") || object.metadata.labels[key].startsWith("knative-")) &&
      !autoscalers.exists(autoscaler, autoscaler.spec.scaleTargetRef.name == object.metadata.name) &&
      !scaledObjects.exists(scaled, scaled.?spec.?scaleTargetRef.?name.orValue("") == object.metadata.name) &&
      !rollouts.exists(rollout, rollout.?spec.?workloadRef.?name.orValue("") == object.metadata.name) &&
      !canaries.exists(canary, canary.?spec.?targetRef.?name.orValue("") == object.metadata.name)
    ttl: 14d

  - name: empty-namespaces
    description: it has no workload, claim, account or custom resource, and nothing in it is used
    resource: namespaces
    selector: *unmanaged
    unused: true
    when: |-
      !object.metadata.name.matches("-(system|operator)$|^(default|cilium-secrets)$|^(kube|openshift|cattle|gke|gmp)(-|$)") &&
      !has(object.metadata.ownerReferences) &&
      !object.metadata.?annotations.orValue({}).exists(key, key.matches("^(argocd.argoproj.io|(meta.)?helm.sh)/"))
    ttl: 14d

  # The next four are guesses for a person to review, so they never mark or delete.
  - name: dead-services
    description: its selector matches no Pod and no workload's template
    resource: services
    reportOnly: true
    selector: *unmanaged
    related:
      - {name: pods, resource: pods, labels: object.spec.selector}
      - {name: deployments, resource: deployments.apps}
      - {name: statefulSets, resource: statefulsets.apps}
      - {name: daemonSets, resource: daemonsets.apps}
      - {name: replicaSets, resource: replicasets.apps}
      - {name: controllers, resource: replicationcontrollers}
      - {name: jobs, resource: jobs.batch}
      - {name: cronJobs, resource: cronjobs.batch}
      - {name: rollouts, resource: rollouts.argoproj.io, optional: true}
    when: |-
      !has(object.metadata.ownerReferences) &&
      !object.metadata.?annotations.orValue({}).exists(key, key.matches("^(argocd.argoproj.io|(meta.)?helm.sh)/")) &&
      size(object.?spec.?selector.orValue({})) > 0 && object.spec.?type.orValue("") != "ExternalName" &&
      size(pods) == 0 &&
      !(deployments + statefulSets + daemonSets + replicaSets + controllers + jobs + rollouts +
          cronJobs.map(cronJob, cronJob.?spec.?jobTemplate.orValue({})))
        .map(workload, workload.?spec.?template.?metadata.?labels.orValue({}))
        .exists(labels, object.spec.selector.all(key, key in labels && labels[key] == object.spec.selector[key]))

  - name: dangling-ingresses
    description: none of its backend Services exists
    resource: ingresses.networking.k8s.io
    reportOnly: true
    optional: true
    selector: *unmanaged
    related:
      - {name: services, resource: services}
    when: |-
      !has(object.metadata.ownerReferences) &&
      !object.metadata.?annotations.orValue({}).exists(key, key.matches("^(argocd.argoproj.io|(meta.)?helm.sh)/")) &&
      cel.bind(backends,
        (object.?spec.?defaultBackend.hasValue() ? [object.spec.defaultBackend] : []) +
          object.?spec.?rules.orValue([]).map(rule, rule.?http.?paths.orValue([])).flatten().map(path, path.backend),
        size(backends) > 0 && backends.all(backend,
          has(backend.service) && backend.service.?port.?name.orValue("") != "use-annotation" &&
          !services.exists(service, service.metadata.name == backend.service.name)))

  - name: dangling-autoscalers
    description: the workload that it scales does not exist
    resource: horizontalpodautoscalers.autoscaling
    reportOnly: true
    optional: true
    selector: *unmanaged
    related:
      - {name: deployments, resource: deployments.apps}
      - {name: statefulSets, resource: statefulsets.apps}
      - {name: replicaSets, resource: replicasets.apps}
      - {name: controllers, resource: replicationcontrollers}
    when: |-
      !has(object.metadata.ownerReferences) &&
      !object.metadata.?annotations.orValue({}).exists(key, key.matches("^(argocd.argoproj.io|(meta.)?helm.sh)/")) &&
      object.?spec.?scaleTargetRef.?apiVersion.orValue("").matches("^(v1|(apps|extensions)/.*)?$") &&
      cel.bind(kind, object.?spec.?scaleTargetRef.?kind.orValue(""),
        kind in ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"] &&
        !(kind == "Deployment" ? deployments : kind == "StatefulSet" ? statefulSets :
            kind == "ReplicaSet" ? replicaSets : controllers)
          .exists(workload, workload.metadata.name == object.spec.scaleTargetRef.name))

  # The API server creates the four standard ClusterRoles again if they are missing.
  - name: dangling-bindings
    description: the role that it grants does not exist
    resource: rolebindings.rbac.authorization.k8s.io
    reportOnly: true
    optional: true
    selector: *unmanaged
    related:
      - {name: roles, resource: roles.rbac.authorization.k8s.io}
      - {name: clusterRoles, resource: clusterroles.rbac.authorization.k8s.io}
    when: |-
      !has(object.metadata.ownerReferences) && has(object.roleRef) &&
      !object.metadata.?annotations.orValue({}).exists(key, key.matches("^(argocd.argoproj.io|(meta.)?helm.sh)/")) &&
      (object.roleRef.kind == "Role"
        ? !roles.exists(role, role.metadata.name == object.roleRef.name)
        : !(object.roleRef.name in ["view", "edit", "admin", "cluster-admin"]) &&
          !clusterRoles.exists(role, role.metadata.name == object.roleRef.name))

  # A revision that was once deployed may well be serving. A failed rollback leaves it `superseded`, and Helm may have
  # pruned it since. So every revision must be there, and none may have succeeded.
  - name: failed-releases
    description: this Helm release failed or was abandoned, and nothing of it is deployed
    resource: helm
    selector: status in (failed,pending-install,pending-upgrade,pending-rollback,uninstalling)
    related:
      - name: revisions
        resource: secrets
        labels: '{"owner": "helm", "name": object.metadata.labels.name}'
    when: |-
      cel.bind(statuses, revisions.map(revision, revision.metadata.labels[?"status"].orValue("")),
        !("deployed" in statuses) && (object.metadata.labels.status == "uninstalling" ||
          !("superseded" in statuses) && string(size(statuses)) == object.metadata.labels[?"version"].orValue("")))
    ttl: 7d
