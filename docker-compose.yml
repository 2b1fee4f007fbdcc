# Weir on Apache Kafka with made-up traffic, watched by Prometheus and Grafana.
# Its results go to PostgreSQL, Prometheus and Alertmanager. See docs/deploy.md.
#
#   docker compose up --build --scale weir=3
#
# Grafana is then at http://localhost:3000. Ports are published on loopback only.
name: weir

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # One broker cannot give the three replicas that groups and transactions want by default.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      # The traffic never ends, so it must not fill the disk.
      KAFKA_LOG_RETENTION_BYTES: 268435456
      KAFKA_LOG_SEGMENT_BYTES: 67108864
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      retries: 12

  traffic:
    build: .
    command: [traffic, --partitions=6, "--rate=${RATE:-1000}"]
    environment:
      WEIR_BROKERS: kafka:19092
    healthcheck:
      disable: true # it serves no HTTP
    depends_on:
      kafka: {condition: service_healthy}
    restart: on-failure

  # Each replica gets a volume of its own from the image, and keeps its instance ID there.
  weir:
    stop_grace_period: 30s # time to hand shards over
    build: .
    command: [run]
    environment:
      WEIR_BROKERS: kafka:19092
      WEIR_JOB: /etc/weir/job.yaml
      WEIR_HTTP_TOKEN: ${WEIR_HTTP_TOKEN:-demo}
      DATABASE_URL: postgres://weir:demo@postgres:5432/weir?sslmode=disable
      ALERTMANAGER_URL: http://alertmanager:9093
    ports:
      - 127.0.0.1::8080 # a free one for each replica: docker compose port weir 8080
    volumes:
      - ./deploy/compose/job.yaml:/etc/weir/job.yaml:ro
    mem_limit: 512m
    healthcheck:
      test: [CMD, /usr/local/bin/weir, health, --ready]
      interval: 5s
      start_period: 60s
    depends_on:
      kafka: {condition: service_healthy}
    restart: on-failure

  # Weir does not wait for its targets: their rows wait in Kafka.
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: weir
      POSTGRES_PASSWORD: demo
    ports:
      - 127.0.0.1::5432 # a free one, since this machine may have a server of its own
    volumes:
      - postgres:/var/lib/postgresql/data

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports:
      - 127.0.0.1:9093:9093
    volumes:
      - ./deploy/compose/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/weir.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/weir.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/weir.json:ro
      - ./deploy/grafana/results.json:/etc/grafana/dashboards/results.json:ro

volumes:
  kafka:
  postgres:
