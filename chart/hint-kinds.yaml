# Made by `make generate`. Where `unused` looks for hints.
- clusterrolebindings.rbac.authorization.k8s.io
- clusterroles.rbac.authorization.k8s.io
- cronjobs.batch
- daemonsets.apps
- deployments.apps
- ingresses.networking.k8s.io
- rolebindings.rbac.authorization.k8s.io
- roles.rbac.authorization.k8s.io
- statefulsets.apps
