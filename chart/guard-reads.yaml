# For a swept resource, the other resources that guards list before one of its objects is deleted.
# Kubernetes' `admin` role may list all of them, so they can go into a Role too.

# Kubernetes deletes an account's token Secrets, and a Service's Endpoints, though they have no ownerReference.
serviceaccounts: [secrets]
services: [endpoints]

# A Pod or Job that has the same TTL as its topmost controller stays. A Pod under a disruption budget is evicted.
jobs.batch: [cronjobs.batch]
pods:
  - cronjobs.batch
  - daemonsets.apps
  - deployments.apps
  - jobs.batch
  - replicasets.apps
  - replicationcontrollers
  - statefulsets.apps
  - poddisruptionbudgets.policy
