# Create the two secrets first (docs/deploy.md), then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: oncepaid
resources:
  - ingest.yaml
  - worker.yaml
  - autoscaling.yaml
images:
  - name: oncepaid
    newName: registry.example.com/oncepaid
    newTag: 0.1.0
# The name gets a hash of the content, so editing the catalog replaces the workers.
configMapGenerator:
  - name: oncepaid-config
    files: [oncepaid.toml]
