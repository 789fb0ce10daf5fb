"""Evidence that two histograms differ by more than a tolerance. The last axis holds the bins.

A baseline is a sample too. Pooling more batches shrinks the batches' noise but not the
baseline's, so both sizes enter every bias and standard error here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitoring.stats.divergence import PSI_PER_JS, ZERO_SHARE, jensen_shannon, psi
from monitoring.stats.sequential import Floats

Mask = NDArray[np.bool_]

# Near zero, a divergence is this multiple of a chi-squared statistic times (1/n + 1/m).
_SCALE = {"psi": 1.0, "js": 1 / PSI_PER_JS}


class _Distance(NamedTuple):
    """On a scale where noise is about normal: the square root for `psi` and `js`."""

    size: Floats
    at_tolerance: Floats
    """What `size` would be expected to read if the truth were exactly at the tolerance."""
    batch_noise: Floats
    baseline_noise: Floats


def drift_z(metric: str, baseline: Floats, batch: Floats, limit: float) -> Floats:
    """Evidence that the populations behind the histograms are further apart than `limit`."""
    distance = _distance(metric, baseline, batch, limit)
    z = (distance.size - distance.at_tolerance) / np.hypot(*distance[2:])
    return np.where(_both_have_rows(baseline, batch), z, 0.0)


def settled_z(metric: str, baseline: Floats, batch: Floats, limit: float) -> Floats:
    """Evidence that the batches are back within `limit`, give or take the baseline's own noise.

    No amount of new data makes a small baseline more certain, so that noise is allowed for
    rather than overcome.
    """
    distance = _distance(metric, baseline, batch, limit)
    edge = (np.sqrt(limit) if metric in _SCALE else limit) + 2 * distance.baseline_noise
    z = (edge - distance.size) / distance.batch_noise
    return np.where(_both_have_rows(baseline, batch), z, 0.0)


def could_drift(metric: str, baseline: Floats, batch: Floats, limit: float, z: float) -> Mask:
    """A cheap screen that passes over histograms which are far from giving evidence `z`."""
    m, n = baseline.sum(axis=-1, keepdims=True), batch.sum(axis=-1, keepdims=True)
    apart = batch * m - baseline * n
    m, n = m[..., 0], n[..., 0]
    if metric in _SCALE:
        pearson = (apart * apart / np.maximum(baseline + batch, 1)).sum(axis=-1)
        return pearson > (np.sqrt(np.count_nonzero(baseline, axis=-1)) + z) ** 2 / 2 * n * m
    return np.abs(apart).sum(axis=-1) > 2 * limit * n * m + (z - 0.1) * np.sqrt(n * m * (n + m))


def binned_size(metric: str, baseline: Floats, batch: Floats) -> Floats:
    """The plain figure over the bins; for `chi2`, the total variation distance."""
    if metric in _SCALE:
        divergence: Callable[..., Floats] = psi if metric == "psi" else jensen_shannon
        return divergence(baseline, batch)
    apart = _shares(batch) - _shares(baseline)
    if metric == "ks":
        return np.abs(np.cumsum(apart, axis=-1)).max(axis=-1)
    return np.abs(apart).sum(axis=-1) / 2


def _distance(metric: str, baseline: Floats, batch: Floats, limit: float) -> _Distance:
    m, n = np.maximum(baseline.sum(axis=-1), 1), np.maximum(batch.sum(axis=-1), 1)
    if metric in _SCALE:
        return _divergence(metric, baseline, batch, n, m, limit)
    # Both are a difference in the share of some set of bins, picked for being the largest.
    p, q = _shares(baseline), _shares(batch)
    if metric == "ks":
        bias = np.sqrt(1 / n + 1 / m) / 4
    else:
        pooled = _shares(baseline + batch)
        spread = np.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m)[..., None])
        # A bin that has plainly moved adds no bias, because its sign is not in doubt.
        in_doubt = np.abs(q - p) < 5 * spread
        bias = (spread * in_doubt).sum(axis=-1) / np.sqrt(2 * np.pi)
    size = binned_size(metric, baseline, batch)
    return _Distance(size, limit + bias, 0.5 / np.sqrt(n), 0.5 / np.sqrt(m))


def _divergence(
    metric: str, baseline: Floats, batch: Floats, n: Floats, m: Floats, limit: float
) -> _Distance:
    # Half a row a bin, spread as the two sides are together, keeps an empty bin from shouting.
    used = ((baseline + batch) > 0).sum(axis=-1)
    prior = _shares(baseline + batch) * used[..., None] / 2
    p, q = (np.maximum(_shares(side + prior), ZERO_SHARE) for side in (baseline, batch))
    if metric == "psi":
        log_ratio = np.log(q / p)
        value = ((q - p) * log_ratio).sum(axis=-1)
        slopes = log_ratio - p / q, -log_ratio - q / p
    else:
        slopes = np.log2(2 * q / (p + q)) / 2, np.log2(2 * p / (p + q)) / 2
        value = (q * slopes[0] + p * slopes[1]).sum(axis=-1)
    value = np.maximum(value, 1e-12)
    batch_noise, baseline_noise = (
        np.sqrt(np.maximum(_spread(share, slope) / (4 * value), _SCALE[metric]) / rows)
        for share, slope, rows in ((q, slopes[0], n), (p, slopes[1], m))
    )
    bias = _SCALE[metric] * np.maximum(used - 1, 0) * (1 / n + 1 / m)
    return _Distance(np.sqrt(value), np.sqrt(limit + bias), batch_noise, baseline_noise)


def _spread(shares: Floats, values: Floats) -> Floats:
    centre = (shares * values).sum(axis=-1, keepdims=True) / shares.sum(axis=-1, keepdims=True)
    return (shares * (values - centre) ** 2).sum(axis=-1)


def _shares(counts: Floats) -> Floats:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)


def _both_have_rows(baseline: Floats, batch: Floats) -> Mask:
    return np.asarray(baseline.any(axis=-1) & batch.any(axis=-1))
