apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: decisor
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: decisor}
  minReplicas: 2
  maxReplicas: 10 # a replica opens up to 8 connections, and PostgreSQL allows 100 by default
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
