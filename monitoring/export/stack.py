"""Every generated file under deploy/, by its path there."""

import io
import json
from typing import Any

from ruamel.yaml import YAML

from monitoring.export import DEFAULT_PORT
from monitoring.export.grafana.dashboards import dashboards
from monitoring.export.grafana.panels import PROMETHEUS, STORE
from monitoring.export.rules import JOB, RUNBOOKS, rule_file
from monitoring.store.views import VIEWS

NOTICE = "Written by `fairwatch deploy`."


def stack_files(runbooks: str = RUNBOOKS) -> dict[str, str]:
    """Host names and folders are those of the Compose file."""
    files = {
        "prometheus/prometheus.yml": _yaml(_prometheus()),
        "prometheus/rules.yml": _yaml(rule_file(runbooks)),
        "alertmanager/alertmanager.yml": _yaml(_alertmanager()),
        "grafana/provisioning/datasources/fairwatch.yml": _yaml(_datasources()),
        "grafana/provisioning/dashboards/fairwatch.yml": _yaml(_dashboard_folder()),
        "postgres/grafana.sql": _grafana_role(),
    }
    for name, dashboard in dashboards().items():
        files[f"grafana/dashboards/{name}.json"] = json.dumps(dashboard, indent=2) + "\n"
    return files


def _prometheus() -> dict[str, Any]:
    scrape = {
        "job_name": JOB,
        "scrape_timeout": "30s",
        "authorization": {"credentials_file": "/run/secrets/fairwatch_token"},
        "static_configs": [{"targets": [f"fairwatch:{DEFAULT_PORT}"]}],
    }
    return {
        "global": {"scrape_interval": "1m", "evaluation_interval": "1m"},
        "rule_files": ["rules.yml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": ["alertmanager:9093"]}]}]},
        "scrape_configs": [scrape],
    }


def _alertmanager() -> dict[str, Any]:
    return {
        "route": {
            "receiver": "tickets",
            "group_by": ["alertname", "monitor", "incident"],
            "repeat_interval": "3d",
            "routes": [
                {"matchers": ['severity="page"'], "receiver": "pages", "repeat_interval": "12h"}
            ],
        },
        "inhibit_rules": [
            {
                "source_matchers": ['alertname="FairwatchDaemonDown"'],
                "target_matchers": ['alertname="FairwatchDataStale"'],
            }
        ],
        "receivers": [{"name": "pages"}, {"name": "tickets"}],
    }


def _datasources() -> dict[str, Any]:
    prometheus = {"name": "Fairwatch metrics", **PROMETHEUS, "url": "http://prometheus:9090"}
    store = {
        "name": "Fairwatch history",
        **STORE,
        "url": "postgres:5432",
        "user": "grafana",
        "jsonData": {"database": "fairwatch", "sslmode": "disable", "postgresVersion": 1500},
        "secureJsonData": {"password": "$GRAFANA_STORE_PASSWORD"},
    }
    return {"apiVersion": 1, "datasources": [s | {"access": "proxy"} for s in (prometheus, store)]}


def _dashboard_folder() -> dict[str, Any]:
    provider = {
        "name": "fairwatch",
        "folder": "Fairwatch",
        "type": "file",
        "options": {"path": "/etc/grafana/dashboards"},
    }
    return {"apiVersion": 1, "providers": [provider]}


def _grafana_role() -> str:
    return (
        f"-- {NOTICE}\n"
        "-- A login that reads the views and nothing else. Run it again after each upgrade:\n"
        "--   GRAFANA_STORE_PASSWORD=... psql -f grafana.sql STORE_URL\n"
        "\\set ON_ERROR_STOP on\n"
        "\\getenv password GRAFANA_STORE_PASSWORD\n"
        "SELECT 'CREATE ROLE grafana'\n"
        "WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'grafana') \\gexec\n"
        "ALTER ROLE grafana LOGIN PASSWORD :'password';\n"
        f"GRANT SELECT ON {', '.join(VIEWS)} TO grafana;\n"
    )


def _yaml(document: dict[str, Any]) -> str:
    writer = YAML()
    writer.width = 1000
    writer.indent(mapping=2, sequence=4, offset=2)
    text = io.StringIO()
    writer.dump(document, text)
    return f"# {NOTICE}\n{text.getvalue()}"
