"""Every exported metric. All are gauges, named `fairwatch_` and then their key here."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple


class Family(NamedTuple):
    labels: tuple[str, ...]
    help: str


class Sample(NamedTuple):
    family: str
    labels: tuple[str, ...]
    value: float


def _monitor(help_text: str, *labels: str) -> Family:
    return Family(("monitor", *labels), help_text)


def _group(help_text: str, *labels: str) -> Family:
    return _monitor(help_text, "attribute", "group", *labels)


FAMILIES = {
    "selection_rate": _group("Share of the group with a favorable decision."),
    "selection_rate_bound": _group("Low and high end of that share's 95% interval.", "bound"),
    "impact_ratio": _group("The group's selection rate over the reference group's."),
    "impact_ratio_bound": _group("Low and high end of that ratio's 95% interval.", "bound"),
    "final_impact_ratio": _group("The impact ratio of final decisions, after review."),
    "group_rows": _group("Decisions about the group."),
    "error_rate": _group("Rate on rows with an outcome: tpr, fpr, fnr, ppv or accuracy.", "kind"),
    "override_rate": _group("Share of reviews that overrode: up, down or any.", "direction"),
    "deleted_reason_rate": _group("Share of adverse decisions with a principal reason withheld."),
    "group_metric": _group("Any other figure of a group, by its name in reports.", "metric"),
    "gap": _monitor("A comparison of all of an attribute's groups.", "attribute", "metric"),
    "measure": _group("The group's mean or rate of a declared measure.", "measure"),
    "measure_gap": _monitor("Gap between groups in a declared measure.", "attribute", "measure"),
    "drift": _monitor("Distance from the baseline, over all rows.", "feature", "method"),
    "group_drift": _group("Distance from the baseline of the group's worst feature.", "method"),
    "threshold": _monitor("The limit past which a metric's ruling is fail.", "metric"),
    "omitted_findings": _monitor("Findings left out to bound the number of series."),
    "gate_passed": _monitor("1 if the newest batch passed the gate, else 0.", "gate"),
    "batch_rows": _monitor("Decisions analysed in the newest batch."),
    "batch_status": _monitor("Always 1; labels describe the newest batch.", "status", "evidence"),
    "last_batch_timestamp_seconds": _monitor("When the newest batch's period ended."),
    "batch_overdue_seconds": _monitor("How long the next batch has been overdue, or 0."),
    "incident_open": _monitor(
        "1 while open or acknowledged; 0 if accepted or lately resolved.",
        "incident",
        "kind",
        "severity",
    ),
    "conformance": _monitor(
        "Always 1; labels give a duty's verdict on the newest batch.",
        "pack",
        "requirement",
        "verdict",
        "strength",
    ),
    "conformance_breaches": _monitor("Decisions in breach of a duty.", "pack", "requirement"),
    "bias_risk_score": _monitor("The latest bias risk score, from 0 to 100."),
    "bias_risk_component": _monitor("One component of that score.", "component"),
    "bias_test_current": _monitor("1 if each model version in use has a current bias test."),
    "bias_test_coverage": Family((), "Share of monitors whose bias test is current."),
    "review_due_timestamp_seconds": _monitor("When the model's next review is due."),
    "undelivered_alerts": _monitor("Alerts that a channel has yet to take."),
    "monitor_healthy": _monitor("0 if the monitor's file or stored figures cannot be read."),
    "heartbeat_age_seconds": Family(("process",), "Time since the last daemon tick or run."),
}


def series_lines(samples: Iterable[Sample]) -> dict[str, bytes]:
    """Exposition lines by family, without headers, so that they can be kept and joined.

    prometheus_client renders only whole registries, and takes seconds over a fleet.
    """
    # A repeated series would make Prometheus drop samples.
    values: dict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
    for family, labels, value in samples:
        values[family][labels] = float(value)
    lines = {}
    for family, series in values.items():
        line = _template(family).format
        text = "".join([line(value, *map(_escaped, labels)) for labels, value in series.items()])
        lines[family] = text.encode(errors="replace")
    return lines


def exposition(parts: Iterable[dict[str, bytes]]) -> bytes:
    """The format wants each family's lines together, whichever monitors they come from."""
    lines: dict[str, list[bytes]] = {name: [] for name in FAMILIES}
    for part in parts:
        for name, text in part.items():
            lines[name].append(text)
    return b"".join(_header(name) + b"".join(texts) for name, texts in lines.items() if texts)


def _header(name: str) -> bytes:
    return (
        f"# HELP fairwatch_{name} {FAMILIES[name].help}\n# TYPE fairwatch_{name} gauge\n".encode()
    )


@cache
def _template(name: str) -> str:
    """For `str.format` with the value and then the labels."""
    places = enumerate(FAMILIES[name].labels, 1)
    labels = ",".join(sorted(f'{label}="{{{place}}}"' for place, label in places))
    return f"fairwatch_{name}" + ("{{" + labels + "}}" if labels else "") + " {0!r}\n"


@lru_cache(maxsize=4096)
def _escaped(label: str) -> str:
    return label.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
