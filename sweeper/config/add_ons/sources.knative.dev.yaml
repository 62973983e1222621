# Knative Eventing: v1, IntegrationSource v1alpha1. A ContainerSource's Pod template is found by the built-in walk.
references:
  - {target: serviceaccounts, from: apiserversources.sources.knative.dev, paths: [spec.serviceAccountName]}
  - {target: secrets, from: integrationsources.sources.knative.dev, paths: [spec.aws.auth.secret.ref.name]}
  - {target: serviceaccounts, from: integrationsources.sources.knative.dev, paths: [spec.**.serviceAccountName]}
