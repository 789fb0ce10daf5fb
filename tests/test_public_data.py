"""Figures that others published, from their data."""

import pytest

from monitoring import check
from tests.support.logs import finding
from tests.support.needs import public_data


def test_propublicas_compas_table():
    monitor = {
        "columns": {
            "id": "id",
            "decision": {
                "column": "score_text",
                "favorable": "Low",
                "unfavorable": ["Medium", "High"],
            },
            "label": {"column": "two_year_recid", "favorable": 0, "unfavorable": 1},
        },
        "groups": ["race"],
    }
    report = check(public_data("compas/compas_two_years.csv"), monitor).to_dict()
    cells = {g["group"]["race"]: [g[c] for c in ("tp", "fn", "fp", "tn")] for g in report["groups"]}
    assert cells["African-American"] == [990, 805, 532, 1369]
    assert cells["Caucasian"] == [1139, 349, 461, 505]
    for race, wrongly_flagged in (("African-American", 0.4485), ("Caucasian", 0.2345)):
        fnr = finding(report, "fnr", {"race": race})["value"]
        assert fnr == pytest.approx(wrongly_flagged, abs=5e-5)
    assert (report["rows"], report["status"], report["evidence"]) == (7214, "fail", "confirmed")


def test_dane_county_overrides_differ_by_direction():
    bail = {"favorable": "signature", "unfavorable": "cash"}
    columns = {
        "decision": {"column": "recommendation", **bail},
        "final_decision": {"column": "judge_decision", **bail},
        "reviewed": "psa_shown",
    }
    data = public_data("dane_psa/dane_psa.csv")
    report = check(data, {"columns": columns, "groups": ["sex"]}).to_dict()

    def counts(group):
        metrics = ("override_rate", "override_up_rate", "override_down_rate")
        return [(f["count"], f["n"]) for f in (finding(report, m, group) for m in metrics)]

    assert counts(None) == [(232, 948), (162, 335), (70, 613)]
    assert counts({"sex": "Female"}) == [(49, 204), (41, 66), (8, 138)]
    assert counts({"sex": "Male"}) == [(183, 744), (121, 269), (62, 475)]
    assert finding(report, "override_gap")["ruling"] == "pass"
    assert finding(report, "override_up_gap")["ruling"] == "fail"
