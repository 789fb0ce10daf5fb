"""The built-in gates: for each measured quantity, the range that it must stay in."""

import sys
from dataclasses import dataclass

from monitoring.gates.gate import Level


@dataclass(frozen=True)
class Rule:
    gate: str
    level: Level
    passed: str
    least: float = 0
    most: float = sys.float_info.max


def _values(gate: str, passed: str) -> dict[str, Rule]:
    """Over 1% of bad values blocks, and any at all is warned of."""
    return {
        f"{gate}_bad_share": Rule(gate, "block", passed, most=0.01),
        f"{gate}_bad_count": Rule(gate, "warn", passed, most=0),
    }


_FEATURES = "Features and measures hold usable values."
_COVERAGE = "Outcomes are known evenly."
_JOINS = "The joined rows matched the decisions."

# By the quantity that each one limits.
RULES: dict[str, Rule] = {
    "unreadable_files": Rule("readable", "block", "Every input could be read.", most=0),
    "absent_columns": Rule("schema", "block", "Every mapped column is present.", most=0),
    "rows": Rule("row_count", "block", "There are rows to analyse.", least=1),
    **_values("row_shape", "Every row has the expected fields."),
    **_values("decision_values", "Every decision is a declared value."),
    **_values("time_values", "Every time could be read."),
    **_values("outcome_values", "Every outcome and flag is a declared value."),
    **_values("unique_id", "No id repeats."),
    "filled_ids": Rule("unique_id", "warn", "No id repeats.", least=1),
    "group_rows": Rule("group_size", "warn", "Every group has 30 rows or more.", least=30),
    "group_share": Rule("group_share", "warn", "Every group has 5% of rows or more.", least=0.05),
    "unknown_share": Rule("group_missing", "warn", "Few attributes are unknown.", most=0.1),
    "favorable_rows": Rule("any_favorable", "warn", "Somebody got a favorable decision.", least=1),
    "unusable_values": Rule("feature_values", "warn", _FEATURES, most=0),
    "measured_rows": Rule("feature_values", "warn", _FEATURES, least=1),
    "missing_share_moved": Rule("feature_values", "warn", _FEATURES, most=0.1),
    "times_usual_volume": Rule("volume", "warn", "The volume is usual.", least=0.5, most=2),
    "coverage_gap": Rule("label_coverage", "warn", _COVERAGE, most=0.1),
    "known_outcomes": Rule("label_coverage", "warn", _COVERAGE, least=1),
    "unmatched_share": Rule("join_rate", "warn", _JOINS, most=0.1),
    "conflicting_rows": Rule("join_rate", "warn", _JOINS, most=0),
}

GATE_LEVELS: dict[str, Level] = {rule.gate: rule.level for rule in reversed(RULES.values())}
"""Each gate's highest level."""
