# thermos with Valkey, Prometheus and Grafana. Every port is on loopback. See docs/operating.md.
name: thermos

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  thermos:
    <<: *service
    build: ..
    read_only: true
    tmpfs: [/tmp]
    environment:
      THERMOS_STORE: redis://:${VALKEY_PASSWORD}@valkey:6379
      THERMOS_DASHBOARD_TOKEN: ${THERMOS_DASHBOARD_TOKEN:?set it to a secret, which opens the dashboard}
      THERMOS_ANTHROPIC_UPSTREAM: ${THERMOS_ANTHROPIC_UPSTREAM:-}
      THERMOS_OPENAI_UPSTREAM: ${THERMOS_OPENAI_UPSTREAM:-}
    ports: ["127.0.0.1:8787:8787"]
    networks: [default, ledger]
    volumes: ["thermos:/data"]
    # Longer than --drain-timeout.
    stop_grace_period: 75s
    depends_on:
      valkey: {condition: service_healthy}

  valkey:
    <<: *service
    image: valkey/valkey:8
    user: valkey
    # The ledger holds system prompts, so it has a password even on its own network.
    command: [valkey-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --requirepass, "${VALKEY_PASSWORD:?set it to a secret of letters and digits}"]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 5s
      retries: 12
    networks: [ledger]
    volumes: ["valkey:/data"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a secret, for the user admin}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/thermos.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./compose/datasource.yml:/etc/grafana/provisioning/datasources/thermos.yml:ro
      - ./compose/dashboards.yml:/etc/grafana/provisioning/dashboards/thermos.yml:ro
      - ./grafana.json:/etc/grafana/dashboards/thermos.json:ro
      - grafana:/var/lib/grafana

networks:
  ledger: {internal: true}

volumes:
  thermos:
  valkey:
  prometheus:
  grafana:
