# Apache Kafka, two workers and a feed of the synthetic sample. From the project's root:
#   export STREAM_NB_HTTP_TOKEN=$(openssl rand -hex 24)
#   docker compose -f docker/compose.yaml up --build
name: stream-nb

x-image: &image
  build:
    context: ..
    dockerfile: docker/Dockerfile

x-worker: &worker
  <<: *image
  command: [run, --kafka, "kafka:19092"]
  environment:
    STREAM_NB_HTTP: 0.0.0.0:8080
    STREAM_NB_HTTP_TOKEN: ${STREAM_NB_HTTP_TOKEN:?set it to 16 or more random characters}
  depends_on:
    kafka:
      condition: service_healthy
  restart: on-failure
  stop_grace_period: 30s

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 30s
      start_period: 1m

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["worker-1:/state"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8082:8080"]
    volumes: ["worker-2:/state"]

  feed:
    <<: *image
    entrypoint: [python, /feed.py]
    command: [--kafka, "kafka:19092"]
    volumes: ["./feed.py:/feed.py:ro"]
    healthcheck:
      disable: true
    depends_on:
      worker-1:
        condition: service_healthy
      worker-2:
        condition: service_healthy

volumes:
  kafka:
  worker-1:
  worker-2:
