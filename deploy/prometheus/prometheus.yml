# Written by `fairwatch deploy`.
global:
  scrape_interval: 1m
  evaluation_interval: 1m
rule_files:
  - rules.yml
alerting:
  alertmanagers:
    - static_configs:
        - targets:
            - alertmanager:9093
scrape_configs:
  - job_name: fairwatch
    scrape_timeout: 30s
    authorization:
      credentials_file: /run/secrets/fairwatch_token
    static_configs:
      - targets:
          - fairwatch:9465
