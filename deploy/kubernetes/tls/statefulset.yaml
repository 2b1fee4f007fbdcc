apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scheme: https
    spec:
      containers:
        - name: weir
          env:
            - {name: WEIR_HTTP_TLS_CERT_FILE, value: /etc/weir-tls/tls.crt}
            - {name: WEIR_HTTP_TLS_KEY_FILE, value: /etc/weir-tls/tls.key}
          livenessProbe:
            httpGet: {scheme: HTTPS}
          readinessProbe:
            httpGet: {scheme: HTTPS}
          volumeMounts:
            - {name: tls, mountPath: /etc/weir-tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: weir-tls}
