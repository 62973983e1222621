# OpenShift: v1.
references:
  - {target: secrets, from: routes.route.openshift.io, paths: [spec.tls.externalCertificate.name]}
