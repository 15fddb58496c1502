# A trial on one machine: the example CRM, through Kafka, into PostgreSQL. See docs/installing.md.
x-notestream: &notestream
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9464/healthz"]
    interval: 10s

services:
  capture:
    <<: *notestream
    command: [capture, --config, /etc/notestream/notestream.toml, --follow]
    environment:
      TMPDIR: /var/lib/notestream
    volumes:
      - ./notestream.toml:/etc/notestream/notestream.toml:ro
      - ${NOTES_DATA:-../../docs/examples}:/data:ro
      - state:/var/lib/notestream
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      kafka: {condition: service_healthy}

  # Its position is in PostgreSQL, so each copy needs only the image's unnamed volume, for large values.
  apply:
    <<: *notestream
    command: [apply, --config, /etc/notestream/notestream.toml, --follow]
    environment:
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
      TMPDIR: /var/lib/notestream
    volumes:
      - ./notestream.toml:/etc/notestream/notestream.toml:ro
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      retries: 8

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: notestream
      POSTGRES_DB: warehouse
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      # Over TCP: the server that prepares a new data folder answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, notestream, --dbname, warehouse]
      interval: 5s
      retries: 12

volumes:
  state:
  kafka:
  postgres:
