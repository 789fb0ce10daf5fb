"""Prometheus metrics and rules, Grafana dashboards, and the HTTP server."""

DEFAULT_PORT = 9465
