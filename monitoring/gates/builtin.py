"""Runs the built-in gates on the measurements of any number of batches, in one validation."""

from collections.abc import Sequence

from monitoring.config.monitor import Monitor
from monitoring.gates import expectations
from monitoring.gates.gate import Gate
from monitoring.gates.measurements import Measurement, Subject, measure
from monitoring.gates.rules import GATE_LEVELS, RULES

_MOST_COMPLAINTS = 12
_WITH_POSITIONS = {"result_format": "COMPLETE", "partial_unexpected_count": 0}


def run_gates(monitor: Monitor, subjects: Sequence[Subject]) -> list[list[Gate]]:
    measured = [measure(monitor, subject) for subject in subjects]
    failed = iter(_out_of_range([one for batch in measured for one in batch]))
    return [_verdicts([(one, next(failed)) for one in batch]) for batch in measured]


def _out_of_range(measurements: list[Measurement]) -> list[bool]:
    import pandas as pd

    if not measurements:
        return []
    # With each row's limits beside it, two expectations cover every gate. Each costs 50 ms.
    rows = [(m.value, RULES[m.quantity].least, RULES[m.quantity].most) for m in measurements]
    frame = pd.DataFrame(rows, columns=["value", "least", "most"], dtype=float)
    at_least = expectations.library().expectations.ExpectColumnPairValuesAToBeGreaterThanB
    suite = [
        at_least(column_A="value", column_B="least", or_equal=True),
        at_least(column_A="most", column_B="value", or_equal=True),
    ]
    failed: set[int] = set()
    for outcome in expectations.validate(frame, suite, _WITH_POSITIONS):
        found = outcome.result
        if expectations.raised(outcome) or found["element_count"] - found["missing_count"] != len(
            rows
        ):
            raise RuntimeError("Great Expectations did not check every measurement")
        failed.update(found["unexpected_index_list"])
    return [index in failed for index in range(len(rows))]


def _verdicts(judged: list[tuple[Measurement, bool]]) -> list[Gate]:
    gates = []
    for name in dict.fromkeys(rule.gate for rule in RULES.values()):
        own = [(one, failed) for one, failed in judged if RULES[one.quantity].gate == name]
        failures = [one for one, failed in own if failed]
        if failures:
            blocks = any(RULES[one.quantity].level == "block" for one in failures)
            complaints = list(dict.fromkeys(one.complaint for one in failures))
            more = len(complaints) - _MOST_COMPLAINTS
            message = " ".join(complaints[:_MOST_COMPLAINTS]) + f" And {more} more." * (more > 0)
            gates.append(Gate(name, "block" if blocks else "warn", False, message))
        elif own:
            gates.append(Gate(name, GATE_LEVELS[name], True, RULES[own[0][0].quantity].passed))
    return gates
