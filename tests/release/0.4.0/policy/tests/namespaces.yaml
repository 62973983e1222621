# The policy's namespaceSelector reads these labels, so the tests must include the Namespaces.
apiVersion: v1
kind: Namespace
metadata:
  name: pr-7
  labels: {env: preview}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop-staging
  labels: {env: staging}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop-prod
  labels: {env: prod}
