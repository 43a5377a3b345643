# Kafka, a schema registry, replicas, the desk and the HTTP server on one machine. See docs/deployment.md.
name: stream-topcat

x-topcat: &topcat
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment: &settings
    TOPCAT_BOOTSTRAP_SERVERS: kafka:29092
    TOPCAT_REGISTRY_URL: http://registry:8081
  # Replicas share the volume: each locks a numbered folder in it, and that and the host name make its id.
  volumes: [state:/var/lib/topcat]
  hostname: topcat
  depends_on:
    kafka: {condition: service_healthy}
    registry: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 30s
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.1.1  # docs/failures.md says why not 4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:29092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "127.0.0.1:9092"]
      interval: 1m
      timeout: 20s
      start_period: 2m
      start_interval: 3s
    restart: unless-stopped

  registry:
    image: confluentinc/cp-schema-registry:8.0.0
    ports: ["127.0.0.1:8081:8081"]
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: PLAINTEXT://kafka:29092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: 1
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      test: [CMD, bash, -c, "echo > /dev/tcp/127.0.0.1/8081"]
      interval: 10s
      start_period: 2m
      start_interval: 2s
    restart: unless-stopped

  replica:
    <<: *topcat
    command: [run]
    deploy: {replicas: 2}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 5m

  desk:
    <<: *topcat
    ports: ["127.0.0.1:8400:8400"]
    environment:
      <<: *settings
      TOPCAT_DESK_HOST: 0.0.0.0
    # The token is made on first start. To read it: docker compose exec desk cat desk-token
    entrypoint:
      - sh
      - -ec
      - |
        [ -s desk-token ] || (umask 077; python -c 'import secrets; print(secrets.token_urlsafe())' > desk-token)
        TOPCAT_DESK_TOKEN=$$(cat desk-token) exec stream-topcat desk
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8400/readyz')"]
      interval: 10s
      start_period: 5m

  serve:
    <<: *topcat
    ports: ["127.0.0.1:8500:8500"]
    environment:
      <<: *settings
      TOPCAT_SERVE_HOST: 0.0.0.0
    # The token is made on first start. To read it: docker compose exec serve cat serve-token
    entrypoint:
      - sh
      - -ec
      - |
        [ -s serve-token ] || (umask 077; python -c 'import secrets; print(secrets.token_urlsafe())' > serve-token)
        TOPCAT_SERVE_TOKEN=$$(cat serve-token) exec stream-topcat serve
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8500/readyz')"]
      interval: 10s
      start_period: 5m

volumes:
  kafka:
  state:
