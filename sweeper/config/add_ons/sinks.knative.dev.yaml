# Knative Eventing: v1alpha1.
references:
  - {target: secrets, from: integrationsinks.sinks.knative.dev, paths: [spec.aws.auth.secret.ref.name]}
  - {target: serviceaccounts, from: integrationsinks.sinks.knative.dev, paths: [spec.aws.auth.serviceAccountName]}
