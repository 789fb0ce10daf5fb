"""Holds what a probe measured to the user's pass marks."""

from collections.abc import Mapping
from typing import Any

from monitoring.config.base import Section
from monitoring.config.probes import Probe
from monitoring.probes.robustness.subject import Measured

FEWEST_ROWS = 30

_EMPTY: dict[Probe, dict[str, Any]] = {
    "boundary": {"median": None, "p10": None, "flipped": 0},
    "corruption": {"flip_rate": None, "error_rate": None},
    "counterfactual": {"flip_rate": None, "score_change": None},
    "consistency": {"consistency": None},
}


def _pass_marks(settings: Section) -> dict[str, float]:
    keys = (key for key in type(settings).model_fields if key.startswith(("min_", "max_")))
    return {key: getattr(settings, key) for key in keys if getattr(settings, key) is not None}


def _mark(key: str, limit: float, figures: Mapping[str, Any]) -> dict[str, Any]:
    side, _, name = key.partition("_")
    value = figures[name]
    passed = None if value is None else value >= limit if side == "min" else value <= limit
    return {"name": key, "limit": limit, "value": value, "passed": passed}


def ruled(
    probe: Probe, settings: Section, measured: Measured | str, doubts: list[str]
) -> dict[str, Any]:
    """A missed mark fails regardless; one that is met passes only if nothing is in doubt."""
    reason = measured if isinstance(measured, str) else None
    if isinstance(measured, str):
        norm = settings.model_dump(include={"norm"})
        measured = Measured(f"Nothing was measured: {reason}", norm | _EMPTY[probe] | {"tested": 0})
    marks = [_mark(*mark, measured.figures) for mark in _pass_marks(settings).items()]
    doubts = [*measured.doubts, *doubts]
    if 0 < measured.figures["tested"] < FEWEST_ROWS:
        doubts.append(f"Fewer than {FEWEST_ROWS} decisions were tested.")
    if any(mark["passed"] is False for mark in marks):
        status = "fail"
    elif reason or (marks and (doubts or not all(mark["passed"] for mark in marks))):
        status = "inconclusive"
        reason = reason or " ".join(doubts) or "There is no figure to hold the pass mark against."
    else:
        status = "pass" if marks else "measured"
    return {
        "probe": probe,
        "status": status,
        "summary": measured.summary,
        "reason": reason,
        "marks": marks,
        **measured.figures,
        "warnings": [] if status == "inconclusive" else doubts,
    }
