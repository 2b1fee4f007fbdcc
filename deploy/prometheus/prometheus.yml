# For docker-compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  # The job's results. Any replica has them all.
  - job_name: results
    metrics_path: /api/metrics
    authorization: {credentials: demo} # WEIR_HTTP_TOKEN
    static_configs: [{targets: ["weir:8080"]}]

  - job_name: weir
    # Docker's DNS answers a service's name with the address of every replica.
    dns_sd_configs:
      - names: [weir]
        type: A
        port: 8080
        refresh_interval: 5s
