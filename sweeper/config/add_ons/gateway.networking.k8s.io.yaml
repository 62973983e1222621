# Gateway API: Gateway and GatewayClass v1 and v1beta1, ListenerSet v1, BackendTLSPolicy v1 and v1alpha3.
references:
  - target: secrets
    from: gateways.gateway.networking.k8s.io
    paths: [spec.listeners.tls.certificateRefs.name, spec.**.clientCertificateRef.name, spec.**.caCertificateRefs.name]
    namespace: object.metadata.?namespace.orValue("")
  - target: configmaps
    from: gateways.gateway.networking.k8s.io
    paths: [spec.**.caCertificateRefs.name, spec.infrastructure.parametersRef.name]
    namespace: object.metadata.?namespace.orValue("")
  - target: secrets
    from: listenersets.gateway.networking.k8s.io
    paths: [spec.listeners.tls.certificateRefs.name]
    namespace: object.metadata.?namespace.orValue("")
  - target: configmaps
    from: gatewayclasses.gateway.networking.k8s.io
    paths: [spec.parametersRef.name]
    namespace: '"*"'
  - target: configmaps
    from: backendtlspolicies.gateway.networking.k8s.io
    paths: [spec.validation.caCertificateRefs.name]
  - target: secrets
    from: backendtlspolicies.gateway.networking.k8s.io
    paths: [spec.validation.caCertificateRefs.name]
