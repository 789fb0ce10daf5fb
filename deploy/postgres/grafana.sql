-- Written by `fairwatch deploy`.
-- A login that reads the views and nothing else. Run it again after each upgrade:
--   GRAFANA_STORE_PASSWORD=... psql -f grafana.sql STORE_URL
\set ON_ERROR_STOP on
\getenv password GRAFANA_STORE_PASSWORD
SELECT 'CREATE ROLE grafana'
WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'grafana') \gexec
ALTER ROLE grafana LOGIN PASSWORD :'password';
GRANT SELECT ON fairwatch_batches, fairwatch_findings, fairwatch_gates, fairwatch_incidents TO grafana;
