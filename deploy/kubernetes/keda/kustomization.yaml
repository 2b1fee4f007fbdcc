# Scales on the consumer group's lag. The cluster needs KEDA.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - scaled-object.yaml

patches:
  # Each apply would otherwise undo the scaling.
  - target: {kind: StatefulSet, name: weir}
    patch: |
      - {op: remove, path: /spec/replicas}
