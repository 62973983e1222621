# Knative Eventing: v1alpha1. A JobSink's Pod template is found by the built-in walk.
references:
  - {target: secrets, from: integrationsinks.sinks.knative.dev, paths: [spec.aws.auth.secret.ref.name]}
  - {target: serviceaccounts, from: integrationsinks.sinks.knative.dev, paths: [spec.aws.auth.serviceAccountName]}
