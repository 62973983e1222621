apiVersion: v1
kind: ServiceAccount
metadata: {name: sweeper-plan, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sweeper-plan}
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
  # `get` on "*" would include subresources such as pods/exec and nodes/proxy.
  # Add the kinds that your ConditionalTTLs name, and those in Helm releases that expire.
  - {apiGroups: ["", apps, batch], resources: [namespaces, configmaps, secrets, services, deployments, jobs], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sweeper-plan}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sweeper-plan}
subjects:
  - {kind: ServiceAccount, name: sweeper-plan, namespace: default}
