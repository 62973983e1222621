# A mounted claim has no deadline.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: pr-7
  annotations: {sweeper/expect: none}
---
# An unused claim is marked, but ten days are not enough to delete it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: scratch
  namespace: pr-7
  annotations: {sweeper/expect: pending}
---
# An expired Secret stays while a Deployment reads it.
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: pr-7
  labels: {cleanup.kyverno.io/ttl: 1d}
  annotations: {sweeper/expect: held/InUse}
---
# Nothing in production is deleted, even with a TTL of its own.
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop-prod
  labels: {cleanup.kyverno.io/ttl: 1d}
  annotations: {sweeper/expect: held/Protected}
