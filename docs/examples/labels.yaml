# Objects with Kyverno's TTL label. A date in the past stands in for a TTL that has run out.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Namespace
metadata:
  name: hackathon
  labels: {cleanup.kyverno.io/ttl: "2025-06-30"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: load-test
  namespace: shop
  labels: {cleanup.kyverno.io/ttl: 0s}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: audit-trail
  namespace: shop
  labels: {cleanup.kyverno.io/ttl: 0s, sweeper/keep: "true"}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
  labels: {cleanup.kyverno.io/ttl: 0s}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  labels: {cleanup.kyverno.io/ttl: 3d}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: nginx
          envFrom: [{secretRef: {name: db}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: on-call
  namespace: shop
  labels: {cleanup.kyverno.io/ttl: 45m}
---
# Kyverno would read this as five days.
apiVersion: v1
kind: ConfigMap
metadata:
  name: typo
  namespace: shop
  labels: {cleanup.kyverno.io/ttl: 1.5d}
