# An overlay to copy and edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: weir

resources:
  - ../base

components: # each is optional
  - ../keda
  - ../pod-monitor

images:
  - name: weir
    newName: registry.example.com/weir
    newTag: v1

configMapGenerator:
  - name: weir-settings
    behavior: merge
    literals:
      - WEIR_BROKERS=kafka.kafka.svc:9092 # with its namespace, since KEDA connects from another
  # For a job.yaml of your own beside this file:
  # - name: weir-job
  #   behavior: replace
  #   files: [job.yaml]
