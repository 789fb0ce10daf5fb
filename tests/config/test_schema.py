import json

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from tests.support.cli import fairwatch_json
from tests.support.needs import ROOT


def shipped(file):
    return json.loads((ROOT / f"monitoring/config/schemas/{file}.schema.json").read_text("utf-8"))


def complaints(file, text):
    errors = Draft202012Validator(shipped(file)).iter_errors(YAML(typ="safe").load(text))
    return [error.json_path for error in errors]


@pytest.mark.parametrize("file", ["monitor", "workspace"])
def test_the_shipped_schema_is_current(file):
    renew = f"Run: fairwatch schema {file} > monitoring/config/schemas/{file}.schema.json"
    assert shipped(file) == fairwatch_json("schema", file), renew
    Draft202012Validator.check_schema(shipped(file))


def test_the_examples_are_accepted():
    files = sorted(ROOT.glob("examples/*/monitors/*.yaml"))
    assert len(files) >= 3
    assert [complaints("monitor", file.read_text("utf-8")) for file in files] == [[]] * len(files)


def test_shorthands_are_accepted():
    monitor = """
    columns: {time: at, decision: {column: 1, favorable: yes, unfavorable: [0, false]}}
    groups: [sex]
    batch: {grace: 30m, expected: mon}
    thresholds: {impact_ratio: 0.8, ks: null}
    """
    assert complaints("monitor", monitor) == []
    workspace = "channels: {hook: {url: '${HOOK}'}}\nroutes: [{channels: [hook]}]"
    assert complaints("workspace", workspace) == []


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("groups: [sex]\nmin_group_sise: 30", "$"),
        ("groups: [sex]\nbatch: {every: fortnight}", "$.batch.every"),
        ("groups: [sex]\nbatch: {grace: soon}", "$.batch.grace"),
        ("groups: [sex]\nthresholds: {impact_ration: 0.8}", "$.thresholds"),
    ],
)
def test_mistakes_are_refused(text, place):
    assert complaints("monitor", text) == [place]
