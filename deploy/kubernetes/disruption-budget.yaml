apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: decisor
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: decisor}
