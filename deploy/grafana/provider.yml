apiVersion: 1
providers:
  - { name: latchd, type: file, options: { path: /etc/grafana/dashboards } }
