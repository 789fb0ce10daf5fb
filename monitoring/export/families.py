"""Every exported metric. All are gauges, named `fairwatch_` and then their key here."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily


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
    "undelivered_alerts": _monitor("Alerts that a channel has yet to take."),
    "monitor_healthy": _monitor("0 if the monitor's file or stored figures cannot be read."),
    "heartbeat_age_seconds": Family(("process",), "Time since the last daemon tick or run."),
}


def series_lines(samples: Iterable[Sample]) -> dict[str, bytes]:
    """Exposition lines by family, without headers, so that they can be kept and joined."""
    gauges: dict[str, _Gauge] = {}
    # A repeated series would make Prometheus drop samples.
    for (name, labels), value in {(s.family, s.labels): s.value for s in samples}.items():
        if name not in gauges:
            gauges[name] = _Gauge(name)
        gauges[name].add_metric(labels, value)
    return {name: gauge.lines()[2] for name, gauge in gauges.items()}


def exposition(parts: Iterable[dict[str, bytes]]) -> bytes:
    """The format wants each family's lines together, whichever monitors they come from."""
    lines: dict[str, list[bytes]] = {name: [] for name in FAMILIES}
    for part in parts:
        for name, text in part.items():
            lines[name].append(text)
    return b"".join(b"\n".join(_Gauge(n).lines()) + b"".join(t) for n, t in lines.items() if t)


class _Gauge(GaugeMetricFamily):
    """A family that is its own collector."""

    def __init__(self, name: str) -> None:
        family = FAMILIES[name]
        super().__init__(f"fairwatch_{name}", family.help, labels=family.labels)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield self

    def lines(self) -> list[bytes]:
        """The HELP line, the TYPE line, and all the rest."""
        return generate_latest(self).split(b"\n", 2)
