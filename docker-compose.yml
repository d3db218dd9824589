# Fill in .env from .env.example, then: docker compose up --build --detach
name: linbai

x-linbai: &linbai
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    LINBAI_DATABASE_URL: postgresql://linbai@postgres:5432/linbai
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    LINBAI_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    LINBAI_ADMIN_KEY: ${LINBAI_ADMIN_KEY:?set it in .env}
    LINBAI_PUBLIC_URL: ${LINBAI_PUBLIC_URL:-}
    LINBAI_PUBLIC_RATE_LIMIT: ${LINBAI_PUBLIC_RATE_LIMIT:-}
    LINBAI_TRUSTED_PROXIES: ${LINBAI_TRUSTED_PROXIES:-}
    LINBAI_LOG_LEVEL: ${LINBAI_LOG_LEVEL:-}
    LINBAI_ALLOW_PRIVATE_WEBHOOKS: ${LINBAI_ALLOW_PRIVATE_WEBHOOKS:-}
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

x-checks: &checks
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    stop_grace_period: 60s
    shm_size: 256mb
    environment:
      POSTGRES_USER: linbai
      POSTGRES_DB: linbai
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *checks
      # Over TCP, because the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, linbai]

  # Redis carries only nudges, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command:
      - redis-server
      - --bind
      - 0.0.0.0
      - --port
      - "6379"
      - --save
      - ""
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]

  migrate:
    <<: *linbai
    command: [linbai, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      disable: true

  # Its command and its health check, of /readyz, are the Dockerfile's.
  web:
    <<: *linbai
    ports:
      - ${WEB_ADDRESS:-127.0.0.1:8000}:8000

  worker:
    <<: *linbai
    command: [linbai, worker, --heartbeat-file, /tmp/heartbeat]
    deploy:
      replicas: ${WORKERS:-2}
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, find /tmp/heartbeat -mmin -2 | grep -q .]

volumes:
  postgres:
