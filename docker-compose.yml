# nginx, two ingests, any number of workers, Postgres and RabbitMQ. See docs/deploy.md.
name: oncepaid

x-connections: &connections
  DATABASE_URL: ${DATABASE_URL:-postgres://oncepaid:${POSTGRES_PASSWORD}@postgres:5432/oncepaid}
  AMQP_URL: ${AMQP_URL:-amqp://oncepaid:${RABBITMQ_PASSWORD}@rabbitmq:5672/%2f}

x-oncepaid: &oncepaid
  image: oncepaid
  pull_policy: never
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local

# Neither service waits for RabbitMQ: both work without it, and connect when it is there.
x-service: &service
  <<: *oncepaid
  restart: unless-stopped
  stop_grace_period: 45s
  depends_on:
    migrate: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, busybox, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/readyz"]
    interval: 5s
    timeout: 3s
    start_period: 30s

# Ingest faces the internet, so it is given neither the Stripe key nor the hooks' secrets.
x-ingest: &ingest
  <<: *service
  command: [oncepaid-ingest]
  environment:
    <<: *connections
    STRIPE_WEBHOOK_SECRET: ${STRIPE_WEBHOOK_SECRET:-}
    ONCEPAID_API_TOKEN: ${ONCEPAID_API_TOKEN:-}
    ONCEPAID_LICENSE_CHECKS_PER_MINUTE: ${ONCEPAID_LICENSE_CHECKS_PER_MINUTE:-}
    ONCEPAID_LICENSE_TOKEN_LIFE: ${ONCEPAID_LICENSE_TOKEN_LIFE:-}
    ONCEPAID_BUYER_PAGES: ${ONCEPAID_BUYER_PAGES:-}
    ONCEPAID_DB_CONNECTIONS: ${ONCEPAID_DB_CONNECTIONS:-}
    ONCEPAID_MAX_WAITING_EVENTS: ${ONCEPAID_MAX_WAITING_EVENTS:-}
    ONCEPAID_QUEUE_PREFIX: ${ONCEPAID_QUEUE_PREFIX:-}
    ONCEPAID_LOG: ${ONCEPAID_LOG:-}
    ONCEPAID_LOG_FORMAT: ${ONCEPAID_LOG_FORMAT:-}
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
    OTEL_EXPORTER_OTLP_HEADERS: ${OTEL_EXPORTER_OTLP_HEADERS:-}

# All of .env, because each hook names its own secret.
x-fulfilment: &fulfilment
  env_file: [{ path: .env, required: false }]
  environment:
    <<: *connections
    ONCEPAID_CONFIG: /etc/oncepaid/oncepaid.toml
    ONCEPAID_METRICS_LISTEN: 0.0.0.0:9090
  volumes:
    - type: bind
      source: ./oncepaid.toml
      target: /etc/oncepaid/oncepaid.toml
      read_only: true
      bind: { create_host_path: false }

services:
  nginx:
    image: nginx:1.28-alpine
    restart: unless-stopped
    logging: *logging
    ports: ["${ONCEPAID_PUBLISH:-127.0.0.1:8080}:8080"]
    volumes:
      - ./deploy/nginx/oncepaid.conf:/etc/nginx/conf.d/default.conf:ro
      - ./deploy/nginx/compose.ingests:/etc/nginx/oncepaid.ingests:ro
    depends_on:
      ingest-1: { condition: service_healthy }
      ingest-2: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
      interval: 10s
      timeout: 5s

  # Two services rather than two replicas, so that they can be replaced in turn.
  ingest-1: *ingest
  ingest-2: *ingest

  worker:
    <<: [*service, *fulfilment]
    command: [oncepaid-worker]
    deploy:
      replicas: ${ONCEPAID_WORKERS:-2}

  migrate:
    <<: *oncepaid
    build: { context: ., dockerfile: deploy/Dockerfile }
    command: [oncepaid, migrate, --yes]
    environment: *connections
    depends_on:
      postgres: { condition: service_healthy }

  # docker compose run --rm oncepaid status
  oncepaid:
    <<: [*oncepaid, *fulfilment]
    profiles: [tools]
    entrypoint: [oncepaid]

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    logging: *logging
    shm_size: 256mb
    environment:
      POSTGRES_USER: oncepaid
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?copy .env.example to .env and set it}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the temporary server of the first start listens only on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, oncepaid]
      interval: 5s
      timeout: 3s
      start_period: 60s

  rabbitmq:
    image: rabbitmq:4-alpine
    restart: unless-stopped
    logging: *logging
    # RabbitMQ files its data under the host's name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: oncepaid
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?copy .env.example to .env and set it}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      # Not rabbitmq-diagnostics: run as root during the first start, it writes a cookie that the server cannot read.
      test: [CMD, nc, -z, 127.0.0.1, "5672"]
      interval: 30s
      timeout: 5s
      start_period: 60s

volumes:
  postgres:
  rabbitmq:
