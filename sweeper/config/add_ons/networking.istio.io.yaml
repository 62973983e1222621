# Istio: v1, v1beta1 and v1alpha3.
references:
  # A credential is in the namespace of the proxy that reads it, which these two select by labels alone.
  - target: secrets
    from: gateways.networking.istio.io
    paths: [spec.servers.tls.credentialName, spec.servers.tls.credentialNames, spec.servers.tls.caCertCredentialName]
    namespace: '"*"'
  - target: secrets
    from: destinationrules.networking.istio.io
    paths: [spec.**.tls.credentialName, spec.**.tls.caCertCredentialName]
    namespace: '"*"'
  - target: secrets
    from: sidecars.networking.istio.io
    paths: [spec.ingress.tls.credentialName, spec.ingress.tls.credentialNames, spec.ingress.tls.caCertCredentialName]
  - {target: serviceaccounts, from: workloadentries.networking.istio.io, paths: [spec.serviceAccount]}
  - {target: serviceaccounts, from: workloadgroups.networking.istio.io, paths: [spec.template.serviceAccount]}
