"""However a log is kept, its report is the same."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import monitoring
from tests.sources.reading import write

ROWS = 400
OUTCOME = {"favorable": ["approve"], "unfavorable": ["deny"], "ignore": ["withdrawn"]}
MONITOR = {
    "columns": {
        "id": "id",
        "time": "decided_at",
        "decision": {"column": "decision", **OUTCOME},
        "label": {"column": "repaid", "favorable": [1], "unfavorable": [0]},
        "score": "score",
    },
    "groups": {"sex": {}, "race": {}, "age": {"bands": [40]}},
    "intersections": [["sex", "race"]],
    "features": {"numeric": ["income", "ratio"], "categorical": ["zip", "online"]},
}


def make_log(seed):
    random = np.random.default_rng(seed)
    minutes = pd.to_timedelta(random.integers(0, 28 * 1440, ROWS), "min")
    return pd.DataFrame(
        {
            "id": [f"{n:03}" for n in range(ROWS)],
            "decided_at": pd.Timestamp("2026-03-01") + minutes,
            "sex": random.choice(["Female", "Male", None], ROWS, p=[0.48, 0.48, 0.04]),
            "race": random.choice(["NA", "None", "Métis"], ROWS),
            "age": random.integers(18, 80, ROWS),
            "zip": random.choice(["02134", "2134"], ROWS),
            "online": random.random(ROWS) < 0.5,
            "income": np.where(
                random.random(ROWS) < 0.1, np.nan, random.integers(9e4, 9e6, ROWS) / 100
            ),
            "ratio": random.integers(0, 100, ROWS) / 100,
            "score": random.random(ROWS).round(4),
            "decision": random.choice(["approve", "deny", "withdrawn"], ROWS),
            "repaid": random.choice([1, 0, np.nan], ROWS),
        }
    )


LOG, BASELINE = make_log(1), make_log(2)


def report(data, **keys):
    found = monitoring.check(data, MONITOR | keys, BASELINE).to_dict()
    return {key: found[key] for key in ("status", "rows", "groups", "unknown", "gates", "findings")}


@pytest.fixture(scope="module")
def expected():
    found = report(LOG)
    decided = LOG[LOG.decision != "withdrawn"]
    sizes = {
        row["group"]["race"]: row["n"] for row in found["groups"] if list(row["group"]) == ["race"]
    }
    assert sizes == decided.race.value_counts().to_dict()
    assert {"impact_ratio", "tpr_gap", "ks", "chi2"} <= {f["metric"] for f in found["findings"]}
    return found


def typed_by_hand(file):
    log = LOG.assign(
        decided_at=LOG.decided_at.dt.strftime("%m/%d/%Y %I:%M %p"),
        sex=LOG.sex.mask(LOG.index % 7 == 0, " " + LOG.sex.str.upper()),
        race=LOG.race.mask(LOG.index % 5 == 0, LOG.race.str.normalize("NFD")),
        income=LOG.income.map("${:,.2f}".format).replace("$nan", "N/A"),
        ratio=LOG.ratio.map("{:.0%}".format),
        repaid=LOG.repaid.map({1: "TRUE", 0: "false"}),
    ).rename(columns=lambda name: f"{name.title()} ")
    write(file, ("March decisions\n\n" + log.to_csv(index=False, sep="\t")).encode("utf-16"))


SAVE = {
    "log.csv": LOG.to_csv,
    "log.xlsx": LOG.to_excel,
    "log.jsonl": lambda file: LOG.to_json(file, orient="records", lines=True, date_format="iso"),
    "log.parquet": LOG.to_parquet,
    "hive": lambda folder: LOG.to_parquet(folder, partition_cols=["decision"]),
    "german.csv.gz": lambda file: LOG.to_csv(
        file, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", encoding="cp1252"
    ),
    "typed.txt": typed_by_hand,
}


def close_to(found):
    """Sums of scores differ in their last digit when rows come in another order."""
    return found | {
        "findings": [
            {k: pytest.approx(v) if isinstance(v, float) else v for k, v in f.items()}
            for f in found["findings"]
        ]
    }


@pytest.mark.parametrize("name", SAVE)
def test_files(name, expected, tmp_path):
    SAVE[name](tmp_path / name)
    assert report(tmp_path / name) == (close_to(expected) if name == "hive" else expected)


def test_postgresql(expected, postgres):
    url = postgres.database()
    LOG.to_sql("decisions", sa.create_engine(url, poolclass=sa.NullPool))
    assert report(None, source={"url": url, "table": "decisions"}) == expected


def test_conflicting_demographics_count_as_unknown_and_are_reported(expected, tmp_path):
    decided = LOG[(LOG.decision != "withdrawn") & (LOG.sex == "Male")]
    people = pd.concat([LOG, decided[:3].assign(sex="Female"), decided[3:9]])
    people[["id", "sex", "race"]].to_csv(tmp_path / "people.csv")
    apart = {"path": str(tmp_path / "people.csv"), "key": "id"}
    found = report(LOG.drop(columns=["sex", "race"]), demographics=apart)
    assert found["rows"] == expected["rows"]
    assert found["unknown"]["sex"] == expected["unknown"]["sex"] + 3
    assert any(
        "3 decisions have demographics rows" in gate["message"] and not gate["passed"]
        for gate in found["gates"]
    )


def test_stray_values_are_counted_and_never_guessed():
    stray = report(LOG.assign(decision=LOG.decision.mask(LOG.index == 0, "10")))
    assert [gate["passed"] for gate in stray["gates"] if gate["name"] == "decision_values"] == [
        False
    ]
    assert stray["findings"] == report(LOG[1:])["findings"]

    lettered = report(LOG.assign(repaid=LOG.repaid.map({1: "Y", 0: "N"})))
    assert lettered["status"] == "blocked"
    assert any("`repaid`" in gate["message"] for gate in lettered["gates"] if not gate["passed"])

    exempt = report(LOG.assign(income=LOG.income.astype(object).mask(LOG.index < 9, "Exempt")))
    assert [gate["passed"] for gate in exempt["gates"] if gate["name"] == "feature_values"] == [
        False
    ]


def test_a_header_alone_is_blocked(tmp_path):
    LOG[:0].to_csv(tmp_path / "log.csv")
    assert report(tmp_path / "log.csv")["status"] == "blocked"


def test_an_id_mapped_as_a_group_meets_the_limit():
    log = pd.concat([LOG, LOG], ignore_index=True).assign(
        decision="approve", person=range(2 * ROWS)
    )
    with pytest.raises(monitoring.InputError, match="500"):
        report(log, groups=["person"], intersections=[])
