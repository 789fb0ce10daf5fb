"""A real scheduler and two worker processes, on loopback."""

import os
import signal

import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from monitoring.intake import cluster
from tests.support.cli import fairwatch, fairwatch_json
from tests.support.log_folder import LogFolder
from tests.support.logs import random_log
from tests.support.servers import free_port

pytestmark = pytest.mark.slow
DAYS = ["2026-03-02", "2026-03-03"]


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local:
        yield local.scheduler_address


def workspace(root):
    root.mkdir()
    feed = LogFolder(root, baseline="../training.csv")
    feed.write("training.csv", random_log(0, 1500))
    for seed in (1, 2):
        log = pd.concat([random_log(seed, 1500, day) for day in DAYS], ignore_index=True)
        log.loc[:4, "id"] = [f"in both files {index}" for index in range(5)]
        log.to_parquet(root / "log" / f"{seed}.parquet", row_group_size=500, index=False)
    feed.write("log/3.csv", random_log(3, 700))
    return feed


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr(cluster, "TASK_ROWS", 500)


def test_the_same_report_as_the_local_engine_even_if_a_worker_is_killed(
    tmp_path, scheduler, small_tasks
):
    root, marker = workspace(tmp_path / "w").root, tmp_path / "killed"

    class DiesMidway(WorkerPlugin):
        finished = 0

        def transition(self, key, start, finish, **_):
            self.finished += (start, finish) == ("executing", "memory")
            if self.finished == 3 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    local = fairwatch_json("check", "-w", root, exits=None)
    assert local["rows"] == 6700
    assert fairwatch_json("check", "-w", root, "--scheduler", scheduler, exits=None) == local
    with Client(scheduler) as client:
        client.register_plugin(DiesMidway())
        assert fairwatch_json("check", "-w", root, "--scheduler", scheduler, exits=None) == local
    assert marker.exists()


def test_a_run_stores_the_same_batches(tmp_path, scheduler, small_tasks):
    here, there = workspace(tmp_path / "here"), workspace(tmp_path / "there")
    (there.root / "fairwatch.yaml").write_text(f"engine: {{scheduler: '{scheduler}'}}")
    assert here.run() == there.run() == dict.fromkeys(DAYS, 1)
    assert [here.report(day) for day in DAYS] == [there.report(day) for day in DAYS]


def test_a_run_fetches_one_batch_at_a_time(tmp_path, scheduler, small_tasks, monkeypatch):
    fetched, merged = [], cluster._merged

    def noting(client, level):
        gathered = merged(client, level)
        fetched.append(gathered.summary.counts.rows["read"])
        return gathered

    monkeypatch.setattr(cluster, "_merged", noting)
    fairwatch("run", "-w", workspace(tmp_path / "w").root, "--scheduler", scheduler)
    assert sorted(fetched) == [3000, 3700]


def test_a_scheduler_that_is_not_there_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_WAIT_SECONDS", 1)
    root, address = workspace(tmp_path / "w").root, f"tcp://127.0.0.1:{free_port()}"
    assert (
        "no Dask scheduler answers"
        in fairwatch("run", "-w", root, "--scheduler", address, exits=2).stderr
    )
