# Fill in a copy outside the repository, and apply that. Left empty, the pods refuse to start.
apiVersion: v1
kind: Secret
metadata:
  name: decisor
stringData:
  DECISOR_DATABASE: "" # postgresql://USER:PASSWORD@HOST/NAME
  DECISOR_ADMIN_KEYS: "" # openssl rand -hex 32
  DECISOR_CLASSIFY_KEYS: ""
