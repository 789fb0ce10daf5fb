"""Each example finds the problem planted in it, and no other."""

import shutil

import pytest

from tests.support.cli import fairwatch, fairwatch_json
from tests.support.needs import ROOT


@pytest.fixture
def example(tmp_path):
    return lambda name: shutil.copytree(ROOT / "examples" / name, tmp_path / name)


def confirmed(workspace):
    fairwatch("validate", "-w", workspace)
    findings = fairwatch_json("check", "-w", workspace, exits=1)["findings"]
    return [f for f in findings if (f["ruling"], f["evidence"]) == ("fail", "confirmed")]


def test_lending(example):
    workspace = example("lending")
    found = confirmed(workspace)
    assert {tuple(finding["by"]) for finding in found} == {("age",)}
    ratios = [(f["group"], f["model_version"]) for f in found if f["metric"] == "impact_ratio"]
    assert ({"age": "62+"}, "v2") in ratios
    assert "v1" not in {finding["model_version"] for finding in found}
    incidents = fairwatch_json("replay", "-w", workspace)
    assert [i["opened_batch"] for i in incidents if i["kind"] == "fairness"] == ["2025-03"]


def test_hiring(example):
    found = confirmed(example("hiring"))
    assert {tuple(finding["by"]) for finding in found} == {("gender",)}
    metrics = {finding["metric"] for finding in found}
    assert "override_up_gap" in metrics
    assert "impact_ratio" not in metrics


def test_assistant(example):
    found = confirmed(example("assistant"))
    assert {(finding["metric"], finding["feature"]) for finding in found} == {
        ("measure_gap", "refused"),
        ("measure_gap", "words"),
    }
