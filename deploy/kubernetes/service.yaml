apiVersion: v1
kind: Service
metadata:
  name: decisor
  labels: {app.kubernetes.io/name: decisor}
spec:
  selector: {app.kubernetes.io/name: decisor}
  ports:
    - {name: http, port: 8000, targetPort: http}
