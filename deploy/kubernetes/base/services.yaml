# The page and the API, from any instance that is ready.
apiVersion: v1
kind: Service
metadata:
  name: weir
spec:
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Every instance, ready or not: one that is restoring is worth scraping.
apiVersion: v1
kind: Service
metadata:
  name: weir-instances
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8080, targetPort: http}
