global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the Grafana dashboard take each job whose name starts with "latchd" for one cluster.
  - job_name: latchd
    static_configs:
      - targets: [latchd-1:2181, latchd-2:2181, latchd-3:2181]

  # Every instance that was registered with the metadata scrape=true.
  # While the member that it asks is down, Prometheus keeps the targets that it has.
  - job_name: services
    http_sd_configs:
      - { url: "http://latchd-1:2181/sd/prometheus", refresh_interval: 10s }
    relabel_configs:
      - { action: keep, source_labels: [__meta_latchd_metadata_scrape], regex: "true" }
      - { action: labelmap, regex: "__meta_latchd_metadata_([a-zA-Z].*)" }
      - { source_labels: [__meta_latchd_service], target_label: job }
