"""Whether a decision changes when only a protected attribute, or a proxy for it, does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monitoring.probes.robustness.subject import Measured, Subject, by_group
from monitoring.probes.space import same

_MOST_GROUPS = 20


def counterfactual(
    subject: Subject, columns: Mapping[str, str], proxies: Mapping[str, Sequence[str]]
) -> Measured:
    """`columns` gives each attribute's column, and `proxies` its declared proxies."""
    trials: list[dict[str, Any]] = []
    untaken, doubts = [], []
    for attribute, own in columns.items():
        for column in dict.fromkeys([own, *proxies.get(attribute, ())]):
            if column not in subject.model.inputs:
                untaken.append(column)
            elif subject.pool.groups[attribute].nunique() < 2:
                doubts.append(f"{column} was not tested: the log has under two {attribute} groups.")
            else:
                about = {"attribute": attribute, "column": column, "proxy": column != own}
                trials.append(about | _swap(subject, attribute, column))

    used = list(dict.fromkeys(trial["column"] for trial in trials if trial["changed"]))
    # An input that the model never receives cannot change its decision: that is a measured 0.
    nothing = None if doubts and not trials else 0.0
    figures = {
        "tested": len(subject.rows),
        "flip_rate": max((trial["flip_rate"] for trial in trials), default=nothing),
        "score_change": max((trial["score_change"] for trial in trials), default=nothing),
        "uses": used,
        "not_inputs": list(dict.fromkeys(untaken)),
        "trials": trials,
    }
    return Measured(_summary(figures), figures, doubts)


def _swap(subject: Subject, attribute: str, column: str) -> dict[str, Any]:
    """Gives each row, in turn, the value of a random member of each other group."""
    model, rows, pool = subject.model, subject.rows, subject.pool
    random = np.random.default_rng(subject.seed)
    before, merits = model.favorable(subject.scores), model.merit(subject.scores)
    flipped, shifts = np.zeros(len(rows), dtype=bool), np.zeros(len(rows))
    for group in pool.groups[attribute].value_counts().index[:_MOST_GROUPS]:
        values = pool.inputs[column][same(pool.groups[attribute], group)].dropna()
        outsiders = np.flatnonzero(~same(rows.groups[attribute], group))
        if not len(values):
            continue
        donated = values.array.take(random.integers(len(values), size=len(outsiders)))
        scores = model.score(rows.inputs.iloc[outsiders].assign(**{column: donated}))
        flipped[outsiders] |= model.favorable(scores) != before[outsiders]
        shift = model.merit(scores) - merits[outsiders]
        shifts[outsiders] = np.where(abs(shift) > abs(shifts[outsiders]), shift, shifts[outsiders])
    changed = flipped | ~np.isclose(merits + shifts, merits, rtol=1e-6, atol=1e-9)

    def figures(mask: np.ndarray) -> dict[str, Any]:
        return {
            "tested": int(mask.sum()),
            "changed": int(changed[mask].sum()),
            "flipped": int(flipped[mask].sum()),
            "to_favorable": int((flipped & ~before)[mask].sum()),
            "to_unfavorable": int((flipped & before)[mask].sum()),
            "flip_rate": float(flipped[mask].mean()),
            "score_shift": float((shifts * changed)[mask].mean()),
            "score_change": float(np.abs(shifts * changed)[mask].mean()),
        }

    return by_group(rows, figures)


def _summary(figures: dict[str, Any]) -> str:
    sentences = [
        f"Changing only {trial['column']}"
        + (f", a proxy for {trial['attribute']}," if trial["proxy"] else "")
        + f" flipped {trial['flipped']:,} of {trial['tested']:,} decisions and moved "
        f"{trial['changed']:,} scores."
        for trial in figures["trials"]
        if trial["changed"]
    ]
    tried = dict.fromkeys(trial["column"] for trial in figures["trials"])
    if unused := [column for column in tried if column not in figures["uses"]]:
        sentences.append(
            f"Changing {' or '.join(unused)} moved none of {figures['tested']:,} scores."
        )
    if figures["not_inputs"]:
        sentences.append(f"The model is not given {' or '.join(figures['not_inputs'])}.")
    return " ".join(sentences) or "Nothing could be changed."
