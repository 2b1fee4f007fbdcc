# Serves HTTPS with the certificate in the Secret weir-tls, of type kubernetes.io/tls. List it after pod-monitor.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - path: statefulset.yaml
  - target: {kind: PodMonitor}
    patch: |
      - {op: add, path: /spec/podMetricsEndpoints/0/scheme, value: https}
      # Pods are scraped by IP address, which no certificate names. A scrape sends no secret.
      - {op: add, path: /spec/podMetricsEndpoints/0/tlsConfig, value: {insecureSkipVerify: true}}
