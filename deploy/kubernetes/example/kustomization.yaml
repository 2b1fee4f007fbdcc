# An overlay to copy and edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: weir

resources:
  - ../base

components: # each is optional
  - ../keda
  - ../pod-monitor
  - ../tls # needs the Secret weir-tls

images:
  - name: weir
    newName: registry.example.com/weir
    newTag: v1

configMapGenerator:
  - name: weir-settings
    behavior: merge
    literals:
      - WEIR_BROKERS=kafka.kafka.svc:9092 # with its namespace, since KEDA connects from another
      # - WEIR_LISTEN_ALLOW=10.42.0.0/16 # who may send lines, if a source has "listen"
  # For a job.yaml of your own beside this file:
  # - name: weir-job
  #   behavior: replace
  #   files: [job.yaml]
