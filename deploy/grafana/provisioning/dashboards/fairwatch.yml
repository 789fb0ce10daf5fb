# Written by `fairwatch deploy`.
apiVersion: 1
providers:
  - name: fairwatch
    folder: Fairwatch
    type: file
    options:
      path: /etc/grafana/dashboards
