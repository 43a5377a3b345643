apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - replicas.yaml
  - desk.yaml
  - serve.yaml
images:
  - name: stream-topcat
    newName: stream-topcat  # the name that you pushed the image under
    newTag: 0.2.0
configMapGenerator:  # a change of settings restarts the pods
  - name: topcat-settings
    literals:
      - TOPCAT_BOOTSTRAP_SERVERS=kafka:9092
      - TOPCAT_TARGET_PRECISION=0.95
