# PostgreSQL, Temporal, its Web UI and two workers. See docs/deployment.md.
name: reckon

x-password: &password ${POSTGRES_PASSWORD:?set it, for example to the output of openssl rand -hex 16}

x-worker: &worker
  build: .
  command: [worker, --workspace-root, /workspaces, --config, /etc/reckon/worker.yaml]
  environment:
    TEMPORAL_ADDRESS: temporal:7233
    PGPASSWORD: *password
    OPENAI_API_KEY:
    OPENAI_BASE_URL:
    ANTHROPIC_API_KEY:
    GEMINI_API_KEY:
    RECKON_MODEL: ${RECKON_MODEL:?set it to the id of a model}
  configs:
    - {source: worker, target: /etc/reckon/worker.yaml}
  depends_on:
    namespace: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9090/readyz"]
    interval: 10s
    start_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 2m
  restart: unless-stopped

services:
  postgres:
    image: postgres:17.6
    environment:
      POSTGRES_USER: reckon
      POSTGRES_PASSWORD: *password
    command: [postgres, -c, max_connections=300]
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/databases.sql}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which stays closed until the databases have been created.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, reckon]
      interval: 2s
      retries: 30
    restart: unless-stopped

  schema:
    image: temporalio/admin-tools:1.32.1
    entrypoint: [sh, /schema.sh]
    environment:
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: reckon
      SQL_PASSWORD: *password
    configs:
      - {source: schema, target: /schema.sh}
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.32.1
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: reckon
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    configs:
      - {source: dynamic, target: /etc/temporal/dynamic.yaml}
    ports: ["127.0.0.1:7233:7233"]
    depends_on:
      schema: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 60
    restart: unless-stopped

  namespace:
    image: temporalio/admin-tools:1.32.1
    entrypoint: [sh, /namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    configs:
      - {source: namespace, target: /namespace.sh}
    depends_on:
      temporal: {condition: service_healthy}

  ui:
    image: temporalio/ui:2.55.0
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
      TEMPORAL_DISABLE_NEWS_FETCH: "true"
    ports: ["127.0.0.1:8233:8080"]
    depends_on:
      temporal: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 10s
    restart: unless-stopped

  # A worker's data volume is its identity, so each is a service and not a replica.
  worker-1:
    <<: *worker
    hostname: worker-1
    volumes: ["data-1:/data", "workspaces-1:/workspaces"]

  worker-2:
    <<: *worker
    hostname: worker-2
    volumes: ["data-2:/data", "workspaces-2:/workspaces"]

configs:
  databases: {file: deploy/compose/databases.sql}
  dynamic: {file: deploy/compose/dynamic.yaml}
  namespace: {file: deploy/namespace.sh}
  schema: {file: deploy/compose/schema.sh}
  worker: {file: deploy/compose/worker.yaml}

volumes:
  postgres:
  data-1:
  data-2:
  workspaces-1:
  workspaces-2:
