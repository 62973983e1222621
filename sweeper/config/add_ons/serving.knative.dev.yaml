# Knative Serving: v1beta1. The Pod templates of Services, Configurations and Revisions are found by the built-in walk.
references:
  - {target: secrets, from: domainmappings.serving.knative.dev, paths: [spec.tls.secretName]}
