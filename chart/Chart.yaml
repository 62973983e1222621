apiVersion: v2
name: sweeper
description: A CronJob that deletes Kubernetes objects whose time is up
type: application
# The first that takes policy/v1 Evictions. "-0" admits a provider's versions, such as 1.34.1-eks-1.
kubeVersion: ">=1.22.0-0"
version: 0.4.0
appVersion: 0.4.0
