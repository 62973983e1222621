# Knative Eventing: v1.
references:
  - target: configmaps
    from: brokers.eventing.knative.dev
    paths: [spec.config.name]
    namespace: object.metadata.?namespace.orValue("")
