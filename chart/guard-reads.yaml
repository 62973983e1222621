# What guards read before an object of these resources is deleted. Kubernetes' `admin` role has each of these rights.

# Kubernetes deletes an account's token Secrets, and a Service's Endpoints, though they have no ownerReference.
serviceaccounts:
  list: [secrets]
services:
  list: [endpoints]
  get: [endpoints]
# A Pod or Job that has the same TTL as its topmost controller stays. A Pod under a disruption budget is evicted.
pods:
  list: [poddisruptionbudgets.policy]
  get: [replicasets.apps, deployments.apps, statefulsets.apps, daemonsets.apps, replicationcontrollers, jobs.batch, cronjobs.batch]
jobs.batch:
  get: [cronjobs.batch]
