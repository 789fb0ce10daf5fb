"""How far each decision is from flipping, in standard deviations of the numeric features."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from monitoring.config.probes import Boundary, Norm
from monitoring.probes.robustness.subject import Measured, Subject, by_group
from monitoring.probes.search import REACH, length, most_queries, smallest_flips, steepest
from monitoring.probes.space import Space

_OPPOSITES = 4
_CANDIDATES = 2000
_SLOPE_STEP = 0.25


def _moved(
    space: Space, frame: pd.DataFrame, points: np.ndarray, moves: np.ndarray
) -> pd.DataFrame:
    """Rows of the frame, with moves in standard deviations added to the varying features."""
    columns = {name: column.array.take(points) for name, column in frame.items()}
    for index, name in enumerate(space.varying):
        columns[name] = np.asarray(columns[name], float) + moves[:, index] * space.scales[name]
    return pd.DataFrame(columns)


def distances(subject: Subject, norm: Norm) -> np.ndarray:
    """Upper bounds, NaN where no flip was found, for as many of the rows as the budget allows."""
    model, frame, space = subject.model, subject.rows.inputs, subject.space
    before = model.favorable(subject.scores)
    dimensions = len(space.varying)
    cost = most_queries(dimensions, _OPPOSITES + 1) + dimensions
    found: list[float] = []

    def flips(wave: np.ndarray, points: np.ndarray, moves: np.ndarray) -> np.ndarray:
        if not len(points):
            return np.zeros(0, dtype=bool)
        return model.decide(_moved(space, frame, wave[points], moves)) != before[wave[points]]

    # Few points cost the worst case, so what one wave leaves over pays for another.
    while len(found) < len(frame) and (not found or model.remaining >= cost):
        wave = np.arange(len(found), len(frame))[: max(1, model.remaining // cost)]
        slopes = steepest(_slopes(subject, wave), norm)
        hints = np.hstack([slopes[:, None], _towards_opposites(subject, wave)])
        moves = smallest_flips(partial(flips, wave), hints, norm, subject.seed)
        found += length(moves, norm).tolist()
    return np.array(found)


def _slopes(subject: Subject, wave: np.ndarray) -> np.ndarray:
    """The direction in which the score approaches the threshold."""
    model, dimensions = subject.model, len(subject.space.varying)
    points = np.repeat(wave, dimensions)
    steps = np.tile(_SLOPE_STEP * np.eye(dimensions), (len(wave), 1))
    scores = model.score(_moved(subject.space, subject.rows.inputs, points, steps))
    gains = model.merit(scores) - model.merit(subject.scores[points])
    return np.where(model.favorable(subject.scores[points]), -gains, gains).reshape(len(wave), -1)


def _towards_opposites(subject: Subject, wave: np.ndarray) -> np.ndarray:
    """Directions to the nearest logged rows that got the other decision."""
    space, pool = subject.space, subject.pool
    own, others = (
        np.nan_to_num(np.column_stack([space.standardised(frame, n) for n in space.varying]))
        for frame in (subject.rows.inputs, pool.inputs)
    )
    sides = {side: others[pool.favorable != side][:_CANDIDATES] for side in (True, False)}
    hints = np.zeros((len(wave), _OPPOSITES, own.shape[1]))
    for index, point in enumerate(wave):
        offsets = sides[bool(subject.model.favorable(subject.scores[point]))] - own[point]
        nearest = offsets[np.argsort(length(offsets, "l2"))[:_OPPOSITES]]
        hints[index, : len(nearest)] = nearest
    return hints


def boundary(subject: Subject, settings: Boundary) -> Measured:
    found = distances(subject, settings.norm)

    def figures(mask: np.ndarray) -> dict[str, Any]:
        flipped = found[mask & ~np.isnan(found)]
        median, p10 = np.quantile(flipped, [0.5, 0.1]).tolist() if len(flipped) else (None, None)
        return {
            "median": median,
            "p10": p10,
            "tested": int(mask.sum()),
            "flipped": len(flipped),
            "never_flipped": int(mask.sum()) - len(flipped),
        }

    result = by_group(subject.rows.take(np.arange(len(found))), figures)
    summary = f"{result['flipped']:,} of {len(found):,} decisions could be flipped"
    if result["flipped"]:
        summary += (
            f": half of them by a change of at most {result['median']:.3g} standard deviations "
            f"({settings.norm}), a tenth by at most {result['p10']:.3g}."
        )
    else:
        summary += f" within {REACH:g} standard deviations."
    doubts = []
    if len(found) < len(subject.rows):
        doubts.append(
            f"The budget covered only {len(found):,} of {len(subject.rows):,} rows. Raise "
            "`model.budget`, or test fewer."
        )
    return Measured(summary, {"norm": settings.norm, **result}, doubts)
