# A Prefect server with authentication on PostgreSQL, and a worker. See docs/reference/deploy.md.
name: dq-gate

x-dq: &dq
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_DB: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=prefect]
      interval: 5s
      retries: 20

  server:
    <<: *dq
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_AUTH:?choose user:password for the UI and API}
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: ${PREFECT_UI:-http://127.0.0.1:4200}
      PREFECT_SERVER_UI_API_URL: /api
      # In memory, a restart would leave a running dataset's slot taken for good.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 5s
      retries: 30

  worker:
    <<: *dq
    command: [/opt/deploy/worker.sh]
    user: ${DQ_USER:-1000:1000} # Must be able to write to the project's lake.
    env_file:
      - {path: "${DQ_PROJECT}/.env", required: false} # The variables that dq.yaml refers to.
    environment:
      PREFECT_API_URL: http://server:4200/api
      PREFECT_API_AUTH_STRING: ${PREFECT_AUTH}
      PREFECT_UI_URL: ${PREFECT_UI:-http://127.0.0.1:4200} # For the links in alerts.
    volumes: ["${DQ_PROJECT:?the absolute path of the folder that holds dq.yaml}:/project"]
    depends_on:
      server: {condition: service_healthy}

volumes:
  postgres:
