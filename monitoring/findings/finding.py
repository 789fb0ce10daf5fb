"""One figure, with its interval, its ruling and how sure that ruling is."""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal

from monitoring.config.metrics import METRICS, Threshold

Ruling = Literal["pass", "warn", "fail", "skipped"]
Evidence = Literal["confirmed", "clear", "inconclusive"]
Group = dict[str, str]


@dataclass(slots=True)
class Finding:
    metric: str
    by: tuple[str, ...] = ()
    group: Group | None = None
    feature: str | None = None
    model_version: str | None = None
    reference: Group | None = None
    provisional: bool = False
    effect: float | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    threshold: float | None = None
    ruling: Ruling | None = None
    evidence: Evidence = "inconclusive"
    reason: str | None = None
    count: int | None = None
    n: int | None = None
    """With `count`, the two numbers behind a group's rate."""
    highest: Group | None = None
    lowest: Group | None = None
    """With `highest`, the two ends of a gap."""

    @property
    def is_breach(self) -> bool:
        return self.ruling == "fail" and self.evidence == "confirmed"

    def skip(self, reason: str) -> "Finding":
        self.ruling, self.evidence, self.reason = "skipped", "inconclusive", reason
        return self

    def estimate(self, value: float, low: float, high: float) -> "Finding":
        self.value, self.low, self.high = (
            float(x) if math.isfinite(x) else None for x in (value, low, high)
        )
        return self

    def rule(self, limit: Threshold | None, beyond: bool, within: bool) -> "Finding":
        """The ruling is the plain figure's. `beyond` and `within` say what the tests showed."""
        size = self.value if self.effect is None else self.effect
        if limit is None or size is None:
            return self
        self.threshold = tolerance(limit)
        significant = self.p_value is None or self.p_value < limit.alpha
        if significant and self._crosses(size, limit.fail):
            self.ruling = "fail"
        else:
            self.ruling = "warn" if significant and self._crosses(size, limit.warn) else "pass"
        if not self.provisional:
            crossed = significant and self._crosses(size, self.threshold)
            if beyond if crossed else within:
                self.evidence = "confirmed" if crossed else "clear"
        return self

    def _crosses(self, size: float, level: float | None) -> bool:
        # Rates come from one division of whole numbers, so a tie with the level is exact.
        if level is None:
            return False
        side = METRICS[self.metric].fails
        return (
            size < level if side == "under" else size > level if side == "over" else size >= level
        )

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS} | {"by": list(self.by)}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Finding":
        known = {name: data[name] for name in _FIELDS}
        known["by"] = tuple(known["by"])
        return cls(**known)


_FIELDS = [field.name for field in fields(Finding)]


def tolerance(limit: Threshold | None) -> float:
    """The level that evidence is judged against. NaN, which nothing crosses, if there is none."""
    if limit is None:
        return math.nan
    level = limit.warn if limit.fail is None else limit.fail
    return math.nan if level is None else level
