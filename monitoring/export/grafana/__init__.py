"""Dashboards as plain data: the present from Prometheus, history from the SQL views."""
