# For docker-compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: weir
    # Docker's DNS answers a service's name with the address of every replica.
    dns_sd_configs:
      - names: [weir]
        type: A
        port: 8080
        refresh_interval: 5s
