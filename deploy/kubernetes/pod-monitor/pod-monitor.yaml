apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: weir
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: weir
  podMetricsEndpoints:
    - port: http
      interval: 15s
