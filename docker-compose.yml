# docker compose up                           one container, on http://127.0.0.1:8000
# docker compose --profile cluster up nginx   PostgreSQL, two replicas and nginx, on port 8080
#
# Ports are published on loopback only. Set DECISOR_ADMIN_KEYS before you open them further.
name: decisor

x-access: &access
  DECISOR_ALLOW_ANONYMOUS: "true" # has no effect once there is a key
  DECISOR_ADMIN_KEYS: ${DECISOR_ADMIN_KEYS:-}
  DECISOR_CLASSIFY_KEYS: ${DECISOR_CLASSIFY_KEYS:-}
  DECISOR_DEMO: ${DECISOR_DEMO:-true}

x-server: &server
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 70s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *server
  profiles: [cluster]
  environment:
    <<: *access
    DECISOR_DATABASE: postgresql://decisor@postgres/decisor
    DECISOR_DRAIN_SECONDS: "2"
    PGPASSWORD: ${POSTGRES_PASSWORD:-decisor}
  depends_on:
    postgres: {condition: service_healthy}

services:
  decisor:
    <<: *server
    environment: *access
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["models:/data"]

  postgres:
    image: postgres:17
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: decisor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-decisor}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=decisor]
      interval: 2s
      retries: 30

  replica-1: *replica
  replica-2: *replica

  nginx:
    image: nginx:stable-alpine
    profiles: [cluster]
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on: # nginx looks the addresses up when it starts, so it restarts with new containers
      replica-1: {condition: service_healthy, restart: true}
      replica-2: {condition: service_healthy, restart: true}

volumes:
  models:
  postgres:
