apiVersion: apps/v1
kind: Deployment
metadata:
  name: decisor
  labels: {app.kubernetes.io/name: decisor}
spec: # the autoscaler sets the number of replicas
  selector:
    matchLabels: {app.kubernetes.io/name: decisor}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: decisor}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set DECISOR_PORT
      terminationGracePeriodSeconds: 75 # above DECISOR_DRAIN_SECONDS + DECISOR_SHUTDOWN_SECONDS
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: decisor}
      containers:
        - name: decisor
          image: decisor
          # Not writable, so that a pod with an empty database URL cannot make an SQLite file.
          workingDir: /
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - secretRef: {name: decisor}
          env:
            - name: DECISOR_DATABASE # named, so that a secret without it stops the pod
              valueFrom:
                secretKeyRef: {name: decisor, key: DECISOR_DATABASE}
            - {name: DECISOR_DRAIN_SECONDS, value: "10"} # while the Service drops the pod
            # These four are sized to the memory limit.
            - {name: DECISOR_CACHE_BYTES, value: 1GiB}
            - {name: DECISOR_MAX_BYTES_IN_FLIGHT, value: 256MiB}
            - {name: DECISOR_MAX_CONCURRENT_FITS, value: "1"}
            - {name: DECISOR_MAX_FIT_BYTES, value: 2GiB}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 6Gi}
          # /ready stays 200 without the database as long as the pod has models loaded.
          startupProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
