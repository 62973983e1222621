# Istio: v1alpha1.
references:
  - {target: secrets, from: wasmplugins.extensions.istio.io, paths: [spec.imagePullSecret]}
