# PostgreSQL, one API container and any number of workers. See docs/docker.md.
name: glmserve-postgres

x-database-password: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD, for example in .env}

x-on-postgres: &on-postgres
  environment:
    GLMSERVE_DATABASE_URL: postgresql://glmserve@postgres/glmserve
    GLMSERVE_TABLES_URL: /tables
    PGPASSWORD: *password
  volumes:
    - tables:/tables
  depends_on:
    postgres:
      condition: service_healthy

services:
  glmserve:
    <<: *on-postgres
    extends:
      file: docker-compose.yml
      service: glmserve
    command: ["glmserve", "serve", "--no-worker"]

  worker:
    <<: *on-postgres
    build: .
    command: ["glmserve", "worker"]
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: glmserve
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new database listens on a socket only.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "glmserve"]
      interval: 5s

volumes:
  data:
  tables:
  postgres:
