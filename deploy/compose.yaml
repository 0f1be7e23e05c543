# Three members, Prometheus and Grafana, reachable from this machine only.
#
#   export LATCHD_CLUSTER_SECRET=$(openssl rand -hex 32) LATCHD_ADMIN_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --build
#
# Once it serves, also export LATCHD_JOIN=true, so that members with new volumes never start an empty cluster.
# The members' own names resolve only inside, so a client outside needs --only-given-servers.

x-member: &member
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  environment:
    LATCHD_MEMBERS: 1=latchd-1:2888,2=latchd-2:2888,3=latchd-3:2888
    LATCHD_JOIN: ${LATCHD_JOIN:-false}
    LATCHD_PEER_LISTEN: 0.0.0.0:2888
    LATCHD_CLUSTER_SECRET: ${LATCHD_CLUSTER_SECRET:?set it to a long random text}
    LATCHD_ADMIN_PASSWORD: ${LATCHD_ADMIN_PASSWORD:?set it to the password for admin calls}
  healthcheck:
    test: [CMD, /usr/local/bin/latchd, cluster, status]
    interval: 10s

services:
  latchd-1:
    <<: *member
    command: [serve, --id=1]
    ports: ["127.0.0.1:2181:2181"]
    volumes: ["latchd-1:/var/lib/latchd"]
  latchd-2:
    <<: *member
    command: [serve, --id=2]
    ports: ["127.0.0.1:2182:2181"]
    volumes: ["latchd-2:/var/lib/latchd"]
  latchd-3:
    <<: *member
    command: [serve, --id=3]
    ports: ["127.0.0.1:2183:2181"]
    volumes: ["latchd-3:/var/lib/latchd"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${LATCHD_ADMIN_PASSWORD}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/latchd.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/latchd.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/latchd.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/latchd.json:ro

volumes:
  latchd-1:
  latchd-2:
  latchd-3:
  prometheus:
