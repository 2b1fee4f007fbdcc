# One job, for a namespace of its own. It needs the Secret "weir": see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml

labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/name: weir

# Their names carry a hash of their contents, so a change of either starts a rolling update.
configMapGenerator:
  - name: weir-job
    files: [job.yaml]
  - name: weir-settings
    literals:
      - WEIR_BROKERS=kafka:9092
      - WEIR_LOG_FORMAT=json
