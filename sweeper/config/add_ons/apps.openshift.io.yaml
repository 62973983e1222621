# OpenShift: v1. These are the hooks and the custom deployer. The Pod template is found by the built-in walk.
references:
  - {target: secrets, from: deploymentconfigs.apps.openshift.io, paths: [spec.strategy.**.secretKeyRef.name]}
  - {target: configmaps, from: deploymentconfigs.apps.openshift.io, paths: [spec.strategy.**.configMapKeyRef.name]}
