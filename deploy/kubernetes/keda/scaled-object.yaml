apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: weir
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: weir
  # Never 0: windows close and alerts fire in silence too.
  minReplicaCount: 2
  maxReplicaCount: 16
  advanced:
    horizontalPodAutoscalerConfig:
      # Every change moves shards, which adds lag for a moment. So wait, and take small steps.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 120
          policies: [{type: Pods, value: 2, periodSeconds: 120}]
        scaleDown:
          stabilizationWindowSeconds: 900
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
  triggers: # one for each source
    - type: kafka
      metadata:
        bootstrapServersFromEnv: WEIR_BROKERS
        consumerGroup: api-stats # the job's name, behind WEIR_PREFIX
        topic: calls
        lagThreshold: "1000000" # for each instance
        offsetResetPolicy: earliest
        allowIdleConsumers: "false" # never more instances than the topic has partitions
