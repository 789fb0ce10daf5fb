# Written by `fairwatch deploy`.
apiVersion: 1
datasources:
  - name: Fairwatch metrics
    type: prometheus
    uid: fairwatch-prometheus
    url: http://prometheus:9090
    access: proxy
  - name: Fairwatch history
    type: grafana-postgresql-datasource
    uid: fairwatch-store
    url: postgres:5432
    user: grafana
    jsonData:
      database: fairwatch
      sslmode: disable
      postgresVersion: 1500
    secureJsonData:
      password: $GRAFANA_STORE_PASSWORD
    access: proxy
