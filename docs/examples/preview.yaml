# Uninstalls the Helm release pr-7 once its Deployment is scaled to zero, and deletes its test data too.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pr-7-fixtures
  namespace: shop
  labels: {preview: pr-7}
---
apiVersion: cleaner.vtex.io/v1alpha1
kind: ConditionalTTL
metadata:
  name: pr-7
  namespace: shop
spec:
  ttl: 0s
  helm: {release: pr-7, delete: true}
  targets:
    - name: app
      delete: false
      includeWhenEvaluating: true
      reference: {apiVersion: apps/v1, kind: Deployment, name: pr-7}
    - name: fixtures
      delete: true
      includeWhenEvaluating: false
      reference:
        apiVersion: v1
        kind: ConfigMap
        labelSelector:
          matchLabels: {preview: pr-7}
  conditions:
    - app.spec.replicas == 0
