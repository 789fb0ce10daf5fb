# The whole stack on one machine. See docs/deployment.md for the variables and what was tested.
name: fairwatch

x-fairwatch-store: &store postgresql://fairwatch:${POSTGRES_PASSWORD:?}@postgres/fairwatch

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: fairwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fairwatch]
      interval: 5s
      retries: 20

  fairwatch:
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    init: true
    stop_grace_period: 1m
    user: ${FAIRWATCH_USER:?}
    command: [up, --host, 0.0.0.0]
    env_file: [{path: secrets.env, required: false}]
    environment:
      FAIRWATCH_STORE: *store
      FAIRWATCH_TOKEN: ${FAIRWATCH_TOKEN:?}
      HOME: /tmp
    volumes: ["${FAIRWATCH_WORKSPACE:?}:/workspace"]
    ports: ["127.0.0.1:9465:9465"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9465/healthz')"]
      interval: 10s
      start_period: 2m

  # Runs once Fairwatch has made its views, then exits.
  grafana-login:
    image: postgres:15
    command: [psql, --file, /grafana.sql]
    environment:
      PGHOST: postgres
      PGUSER: fairwatch
      PGPASSWORD: ${POSTGRES_PASSWORD:?}
      GRAFANA_STORE_PASSWORD: ${GRAFANA_STORE_PASSWORD:?}
    volumes: [./postgres/grafana.sql:/grafana.sql:ro]
    depends_on:
      fairwatch: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v2.53.0
    restart: unless-stopped
    volumes: [./prometheus:/etc/prometheus:ro, prometheus:/prometheus]
    secrets: [fairwatch_token]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.27.0
    restart: unless-stopped
    volumes: [./alertmanager:/etc/alertmanager:ro, alertmanager:/alertmanager]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:12.0.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?}
      GRAFANA_STORE_PASSWORD: ${GRAFANA_STORE_PASSWORD:?}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3001:3000"]
    depends_on:
      grafana-login: {condition: service_completed_successfully}

secrets:
  fairwatch_token: {environment: FAIRWATCH_TOKEN}

volumes: {postgres: {}, prometheus: {}, alertmanager: {}, grafana: {}}
