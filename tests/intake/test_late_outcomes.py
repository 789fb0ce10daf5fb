from datetime import UTC, datetime, timedelta

import pandas as pd

from monitoring import check
from monitoring.config.workspace import Workspace
from monitoring.findings.assess import assess
from monitoring.store.batches import current_counts
from monitoring.store.database import open_store
from monitoring.summary.counts import pooled
from tests.support.log_folder import LogFolder
from tests.support.logs import LABEL, finding, gate, random_log
from tests.support.needs import public_data

MON, TUE = "2026-03-02", "2026-03-03"


def test_labels_restate_their_batch_a_correction_wins_and_maturity_follows(tmp_path):
    feed = LogFolder(tmp_path, labels={"path": "../labels", "key": "id", "matures_after": "60d"})
    (tmp_path / "labels").mkdir()
    monday, tuesday = random_log(1, day=MON), random_log(2, day=TUE)
    feed.write("log/all.csv", pd.concat([monday, tuesday]).drop(columns="label"))
    feed.run()
    assert finding(feed.report(MON), "tpr", "A")["reason"] == "no outcomes are known yet"

    feed.write("labels/1.csv", monday[["id"]].assign(label=1 - monday["label"]))
    assert feed.run() == {MON: 2}
    feed.write("labels/2.csv", monday[["id", "label"]])
    assert feed.run() == {MON: 3}
    good = monday[(monday["g"] == "A") & (monday["label"] == 1)]
    tpr = finding(feed.report(MON), "tpr", "A")
    assert (tpr["value"], tpr["provisional"]) == ((good["decision"] == "yes").mean(), True)

    feed.now = datetime.fromisoformat(TUE).replace(tzinfo=UTC) + timedelta(days=60)
    assert feed.run() == {MON: 4}
    assert finding(feed.report(MON), "tpr", "A") == tpr | {"provisional": False}
    assert feed.run() == {}


def test_demographics_held_apart_are_gated_and_only_counts_leave(tmp_path):
    feed = LogFolder(tmp_path, demographics={"path": "../people.csv", "key": "id"})
    log = random_log(1).assign(id=lambda frame: "CANARY-" + frame["id"])
    feed.write("log/all.csv", log.drop(columns="g"))
    feed.write("people.csv", pd.concat([log[50:], log[-1:].assign(g="other")])[["id", "g"]])
    feed.run()
    report = feed.report()
    assert (report["rows"], report["unknown"]["g"]) == (400, 51)
    assert "50 of 400 decisions have no demographics" in gate(report, "join_rate")["message"]
    assert "conflict" in gate(report, "join_rate")["message"]
    kept = [path for path in (tmp_path / ".fairwatch").rglob("*") if path.is_file()]
    assert kept
    assert not any(b"CANARY" in path.read_bytes() for path in kept)


def test_compas_with_outcomes_arriving_later_ends_as_one_pass_does(tmp_path):
    log = pd.read_csv(public_data("compas/compas_two_years.csv"))
    columns = {
        "id": "id",
        "time": "compas_screening_date",
        "decision": {"column": "decile_score", "below": 5},
        "label": LABEL | {"column": "two_year_recid", "favorable": [0], "unfavorable": [1]},
    }
    monitor = {"columns": columns, "groups": ["race", "sex"], "batch": "month"}
    labels = {"path": "../labels", "key": "id", "matures_after": "730d"}
    feed = LogFolder(tmp_path, monitor, labels=labels)
    (tmp_path / "labels").mkdir()
    feed.write("log/all.csv", log.drop(columns="two_year_recid"))
    for year in (2012, 2013, 2014):
        arrived = log[log["compas_screening_date"].str.startswith(str(year))]
        feed.write(f"labels/{year}.csv", arrived[["id", "two_year_recid"]])
        feed.now = datetime(year + 3, 1, 2, tzinfo=UTC)
        assert len(feed.run()) == (24 if year == 2012 else 12)
    workspace = Workspace.at(tmp_path)
    with open_store(workspace) as store, store.read() as db:
        total = pooled(counts for _, counts in current_counts(db, "loans"))
    replayed = assess(workspace.monitor(None), total, [], None).to_dict()
    assert replayed["findings"] == check(log, monitor).to_dict()["findings"]
