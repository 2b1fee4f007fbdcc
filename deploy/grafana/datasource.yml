apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 5s # Prometheus's scrape_interval, from which Grafana derives the span of a rate
  - name: PostgreSQL
    uid: postgres
    type: grafana-postgresql-datasource
    url: postgres:5432
    user: weir
    jsonData: {database: weir, sslmode: disable}
    secureJsonData: {password: demo}
