# An example of Prometheus's configuration, for an agent on the same machine with listen = "9464".
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # NotestreamAgentDown looks for this name.
  - job_name: notestream
    static_configs:
      - targets: ["127.0.0.1:9464"]
