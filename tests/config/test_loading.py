from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitoring.config.monitor import Monitor, load_monitor
from monitoring.config.source import Source
from monitoring.config.workspace import Workspace
from monitoring.errors import InputError
from tests.support.damage import damaged

SMALL = """\
columns:
  id: id
  time: at
  decision: {column: ok, favorable: [yes, 007], unfavorable: [NO, 1e3]}
groups:
  sex: {}
"""
FULL = f"""{SMALL}\
  age: &bands {{bands: [25, 40]}}
  tenure: {{<<: *bands, column: years}}
source: {{path: ../data/*.csv, delimiter: tab, encoding: cp1252}}
batch: {{every: week, timezone: Europe/Berlin, grace: 30m}}
intersections: [[sex, age]]
thresholds: {{impact_ratio: 0.9, psi: {{warn: 0.2}}, ks: null}}
"""
SETTINGS = "channels:\n  hook: {url: 'http://127.0.0.1/x'}\nroutes:\n  - {channels: [hook]}\n"


@pytest.fixture
def load(tmp_path):
    def loaded(content):
        file = tmp_path / "loans.yaml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_monitor(file)

    return loaded


def test_values_are_kept_as_typed(load):
    decision = load(SMALL).columns.decision
    assert (decision.favorable, decision.unfavorable) == (("yes", "007"), ("NO", "1e3"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(encoding, load):
    assert load(f"{SMALL}owner: Zoë\n".replace("\n", "\r\n").encode(encoding)).owner == "Zoë"


def test_shorthands_aliases_and_defaults(load, tmp_path):
    monitor = load(FULL)
    assert monitor.name == "loans"
    assert monitor.columns.time.column == "at"
    assert monitor.source.delimiter == "\t"
    assert monitor.source.resolve("a.csv") == tmp_path / "a.csv"
    assert monitor.batch.grace == timedelta(minutes=30)
    assert monitor.groups["tenure"].band_names == ["<25", "25-39", "40+"]
    assert monitor.threshold("impact_ratio").fail == 0.9
    assert (monitor.threshold("psi").warn, monitor.threshold("psi").fail) == (0.2, 0.25)
    assert monitor.threshold("ks") is None


def test_every_problem_is_listed_with_its_line_and_fix(load):
    with pytest.raises(InputError) as raised:
        load(
            SMALL.replace("  time:", "  tiem:") + "min_group_size: many\nbatch: {timezone: Mars}\n"
        )
    problems = {problem.place: problem for problem in raised.value.problems}
    assert set(problems) == {
        "line 3, `columns.tiem`",
        "line 7, `min_group_size`",
        "line 8, `batch.timezone`",
    }
    assert problems["line 3, `columns.tiem`"].fix == "Did you mean `time`?"
    assert all(problem.file.endswith("loans.yaml") for problem in problems.values())


@pytest.mark.parametrize(
    ("extra", "complaint"),
    [
        ("groups: {race: {}}", "line 7: a key is repeated"),
        ("owner: [unclosed", "not valid YAML"),
        ("intersections: [[sex, rcae]]", "`rcae` is not a group"),
        ("thresholds: {impact_ration: 0.8}", "Did you mean `impact_ratio`"),
        ("thresholds: {impact_ratio: .nan}", "impact_ratio"),
        ("features: {categorical: [id]}", "would store ids"),
        ("labels: {path: a.csv, key: id}", "needs `columns.label`"),
        ("source: {path: a, url: b}", "both `path` and `url`"),
        ("source: {url: b}", "either `table` or `query`"),
        ("source: {delimiter: ';;'}", "one character"),
        ("source: {encoding: rot13}", "not an encoding"),
        ("baseline: {from: 2026-01-01}", "names no rows"),
        ("owner: ${FAIRWATCH_UNSET}", "FAIRWATCH_UNSET is not set"),
    ],
)
def test_mistakes_are_explained(extra, complaint, load):
    with pytest.raises(InputError, match=complaint):
        load(f"{SMALL}{extra}\n")


@pytest.mark.parametrize("rule", ["", "favorable: [a]", "favorable: [a], unfavorable: [A]"])
def test_favorable_is_never_guessed(rule, load):
    with pytest.raises(InputError, match=r"columns\.decision"):
        load(f"columns: {{decision: {{column: ok, {rule}}}}}\ngroups: [sex]\n")


def test_secrets_are_not_recorded(load, monkeypatch):
    monkeypatch.setenv("PEOPLE", "postgresql://me:hunter2@host/people")
    monitor = load(
        f"{SMALL}source: {{url: 'postgresql://me:hunter2@host/log', table: t}}\n"
        "demographics:\n  url: ${PEOPLE}\n  table: t\n  key: id\n"
    )
    assert "hunter2" in monitor.demographics.url.get_secret_value()
    assert "hunter2" not in f"{monitor.recorded} {monitor!r}"


def test_only_what_changes_the_figures_changes_the_hash(load):
    before = load(f"{SMALL}source: log.csv\n").config_hash
    assert load(f"# note\n{SMALL}owner: risk\nsource: moved.csv\n").config_hash == before
    assert load(f"{SMALL}source: log.csv\nmin_group_size: 30\n").config_hash != before


LAUGHS = "a0: &a0 [ha]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (LAUGHS, "1 MB"),
        ("#" * 1_000_001, "1 MB"),
        ("owner: " + "[" * 70 + "]" * 70, "64 levels"),
        ("owner: &self [*self]", "64 levels"),
    ],
    ids=["aliases", "size", "depth", "cycle"],
)
def test_limits_are_named(content, limit, load):
    with pytest.raises(InputError, match=limit):
        load(content)


@settings(max_examples=150)
@given(damaged(FULL.encode()), damaged(SETTINGS.encode()))
def test_damaged_files_load_or_give_an_input_error(tmp_path_factory, monitor, workspace):
    folder = tmp_path_factory.getbasetemp()
    (folder / "damaged.yaml").write_bytes(monitor)
    with suppress(InputError):
        assert len(load_monitor(folder / "damaged.yaml").config_hash) == 64
    (folder / "settings").mkdir(exist_ok=True)
    (folder / "settings" / "fairwatch.yaml").write_bytes(workspace)
    with suppress(InputError):
        assert isinstance(Workspace.at(folder / "settings").settings.channels, dict)


KEYS = st.sampled_from([*Monitor.model_fields, *Source.model_fields, "column", "key", "every"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.sampled_from(list(Monitor.model_fields)), ANYTHING)
def test_any_value_under_any_key_loads_or_gives_an_input_error(key, value):
    keys = {"columns": {"decision": {"column": "score", "below": 5}}, "groups": ["sex"], key: value}
    with suppress(InputError):
        assert len(load_monitor(keys).config_hash) == 64
