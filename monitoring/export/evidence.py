"""Samples from the store's records: risk scores, bias tests and conformance verdicts."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from monitoring.export.families import Sample

# Each kind of record with its subject, and whether only the newest batch's record counts.
RECORDS = (
    ("risk", "score", False),
    ("governance", "standing", False),
    ("conformance", "packs", True),
)


def record_samples(monitor: str, payloads: dict[str, Any], now: datetime) -> Iterator[Sample]:
    """`payloads` holds the monitor's latest record of each kind that it has."""
    if risk := payloads.get("risk"):
        if risk["score"] is not None:
            yield Sample("bias_risk_score", (monitor,), risk["score"])
        for component in risk["components"]:
            if component["risk"] is not None:
                yield Sample("bias_risk_component", (monitor, component["name"]), component["risk"])

    standing = payloads.get("governance", {})
    until, due = standing.get("tested_until"), standing.get("review_due_at")
    current = until is not None and datetime.fromisoformat(until) > now
    yield Sample("bias_test_current", (monitor,), current)
    if due:
        seconds = datetime.fromisoformat(due).timestamp()
        yield Sample("review_due_timestamp_seconds", (monitor,), seconds)

    for duty in payloads.get("conformance", {}).get("requirements", ()):
        labels = monitor, duty["pack"], duty["id"]
        yield Sample("conformance", (*labels, duty["verdict"], duty["strength"] or ""), 1)
        if duty["decisions_in_breach"] is not None:
            yield Sample("conformance_breaches", labels, duty["decisions_in_breach"])
