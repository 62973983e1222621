# An idle preview is deleted after a week.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: idle
  namespace: pr-7
  annotations: {sweeper/expect: due}
spec: {replicas: 0}
---
# A running preview has no deadline. It mounts the claim "data" and reads the Secret "db".
apiVersion: apps/v1
kind: Deployment
metadata:
  name: running
  namespace: pr-7
  annotations: {sweeper/expect: none}
spec:
  replicas: 1
  template:
    spec:
      containers: [{name: app, image: shop, envFrom: [{secretRef: {name: db}}]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
# The rule is only for previews.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: idle
  namespace: shop-staging
  annotations: {sweeper/expect: none}
spec: {replicas: 0}
---
# The hold wins over the rule.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evidence
  namespace: pr-7
  labels: {legal-hold: case-12}
  annotations: {sweeper/expect: held/Hold}
spec: {replicas: 0}
