import signal
import socket
import subprocess
import sys

import pytest

from tests.export.lending import FAIR, UNFAIR, Metrics, decide, make, run, serving
from tests.support.cli import fairwatch, fairwatch_json
from tests.support.needs import ROOT
from tests.support.servers import Alertmanager, Postgres, Prometheus, Receiver, http, wait_for


def test_a_token_guards_everything_but_the_health_check(tmp_path):
    with serving(make(tmp_path), token="s3cret") as url:
        for path in ("/metrics", "/", "/nowhere"):
            assert http.get(url + path).status_code == 401
        for wrong in ("Bearer s3cre", "Basic !", "s3cret"):
            assert http.get(f"{url}/metrics", headers={"Authorization": wrong}).status_code == 401
        assert http.get(f"{url}/metrics", headers={"Authorization": "Bearer s3cret"}).is_success
        assert http.get(f"{url}/metrics", auth=("anyone", "s3cret")).is_success
        assert "loans" in http.get(url, auth=("anyone", "s3cret")).text
        assert http.get(f"{url}/healthz").text == "ok\n"


def test_it_is_read_only_and_without_a_token_answers_only_to_local_names(tmp_path):
    with serving(make(tmp_path)) as url:
        for method in ("POST", "PUT", "DELETE"):
            assert http.request(method, f"{url}/metrics").status_code == 405
        for host, status in {"localhost:1": 200, "[::1]:1": 200, "other.example": 403}.items():
            assert http.get(f"{url}/metrics", headers={"Host": host}).status_code == status


def test_it_refuses_to_bind_beyond_loopback_without_a_token(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRWATCH_TOKEN", " ")
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It tried to bind."))
    refused = fairwatch("serve", "-w", tmp_path, "--host", "0.0.0.0", exits=2)
    assert "FAIRWATCH_TOKEN" in refused.stderr


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in fairwatch("serve", "-w", tmp_path, "--port", port, exits=2).stderr


@pytest.mark.slow
def test_the_command_serves_until_interrupted(tmp_path):
    command = [sys.executable, "-m", "monitoring", "serve", "-w", make(tmp_path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[3]
            assert Metrics(http.get(f"{url}metrics").text).value("monitor_healthy") == 1
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        finally:
            server.kill()


@pytest.mark.slow
def test_a_breach_travels_through_prometheus_and_alertmanager_once_and_resolves(tmp_path):
    def heard():
        alerts = [alert for body in pager.accepted for alert in body["alerts"]]
        return [(alert["status"], alert["labels"]) for alert in alerts]

    def exporter_is(up):
        return [value for _, value in prometheus.query("up")] == [up]

    rules = [ROOT / "deploy/prometheus/rules.yml"]
    with (
        Postgres() as database,
        serving(make(tmp_path, database.database())) as url,
        Receiver() as pager,
        Alertmanager(pager.url) as manager,
        Prometheus(url, rules=rules, alertmanager=manager) as prometheus,
    ):
        decide(tmp_path, 1, UNFAIR)
        run(tmp_path)
        wait_for(heard, "the page")
        [incident] = [
            i
            for i in fairwatch_json("incidents", "list", "-w", tmp_path)
            if i["kind"] == "fairness"
        ]
        labels = {"alertname": "FairwatchIncident", "monitor": "loans", "incident": incident["id"]}
        labels |= {"kind": "fairness", "severity": "page"}

        # An outage of the store fails scrapes. It must not look like a recovery.
        database.stop()
        assert http.get(f"{url}/metrics").status_code == 503
        assert http.get(f"{url}/healthz").status_code == 503
        wait_for(lambda: prometheus.query("count_over_time((up == 0)[1m:1s]) >= 3"), "the outage")
        database.start()
        wait_for(lambda: exporter_is(1), "a good scrape")
        assert [status for status, seen in heard() if seen == labels] == ["firing"]

        decide(tmp_path, 1, FAIR)
        run(tmp_path)
        wait_for(lambda: ("resolved", labels) in heard(), "the resolution")
        assert [status for status, seen in heard() if seen == labels] == ["firing", "resolved"]
