# Make the secret first (see secret.example.yaml), then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
images:
  - name: decisor
    newName: registry.example.com/decisor # where you pushed the image
    newTag: 0.2.0
