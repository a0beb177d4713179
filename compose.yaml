# One Apache Kafka node and two workers, for trying otstream out. Topics go with the container.
# Untested: this file has never been run by a container engine.
services:
  kafka:
    image: apache/kafka:4.0.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,WORKERS://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,WORKERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,WORKERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: WORKERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  worker:
    build: .
    command: [run, --brokers, "kafka:19092", --name, gas, --label, gas, --http, "0.0.0.0:8080"]
    ports: ["127.0.0.1:8080-8081:8080"]
    depends_on: [kafka]
    restart: on-failure
    deploy:
      replicas: 2
