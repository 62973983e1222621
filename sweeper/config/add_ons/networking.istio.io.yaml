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
  # For the credential NAME, a proxy also reads the CA from the Secret NAME-cacert.
  - target: secrets
    from: gateways.networking.istio.io
    name: >-
      object.?spec.?servers.orValue([])
        .map(server, server.?tls.?credentialNames.orValue([]) + [server.?tls.?credentialName.orValue("")])
        .flatten().filter(name, name != "").map(name, name + "-cacert")
    namespace: '"*"'
  - target: secrets
    from: destinationrules.networking.istio.io
    name: >-
      ([object.?spec.orValue({})] + object.?spec.?subsets.orValue([])).map(part, part.?trafficPolicy.orValue({}))
        .map(policy, [policy] + policy.?portLevelSettings.orValue([])).flatten()
        .map(policy, policy.?tls.?credentialName.orValue("")).filter(name, name != "").map(name, name + "-cacert")
    namespace: '"*"'
  - target: secrets
    from: sidecars.networking.istio.io
    paths: [spec.ingress.tls.credentialName, spec.ingress.tls.credentialNames, spec.ingress.tls.caCertCredentialName]
  - {target: serviceaccounts, from: workloadentries.networking.istio.io, paths: [spec.serviceAccount]}
  - {target: serviceaccounts, from: workloadgroups.networking.istio.io, paths: [spec.template.serviceAccount]}
