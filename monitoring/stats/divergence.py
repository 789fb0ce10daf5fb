"""How far a batch's histogram lies from the baseline's, and how sure that is.

Histograms are rows of counts, bins last. A bin that is empty on both sides changes nothing.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, kolmogi, kolmogorov, rel_entr

from monitoring.stats.intervals import Bounds, Floats

Histograms = NDArray[np.int64]

ZERO_SHARE = 0.0001
# For small differences PSI is this many times the Jensen-Shannon divergence in bits.
PSI_PER_JS = 8 * np.log(2)


def _shares(counts: Histograms | Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))


def _noise(base: Histograms, batch: Histograms) -> Floats:
    return np.asarray(1 / base.sum(axis=-1) + 1 / batch.sum(axis=-1))


def _freedom(base: Histograms, batch: Histograms) -> NDArray[np.int64]:
    return np.maximum(np.count_nonzero(base + batch, axis=-1) - 1, 1)


def psi(base: Histograms | Floats, batch: Histograms | Floats) -> Floats:
    p, q = (np.where(side > 0, _shares(side), ZERO_SHARE) for side in (base, batch))
    return np.asarray(((q - p) * np.log(q / p)).sum(axis=-1))


def jensen_shannon(base: Histograms, batch: Histograms) -> Floats:
    p, q = _shares(base), _shares(batch)
    middle = (p + q) / 2
    return np.clip((rel_entr(p, middle) + rel_entr(q, middle)).sum(axis=-1) / np.log(4), 0, 1)


def _cross_difference(base: Histograms, batch: Histograms) -> tuple[Histograms, Histograms]:
    """Differences in share as whole numbers over a common denominator, so that ties are exact."""
    m, n = base.sum(axis=-1, keepdims=True), batch.sum(axis=-1, keepdims=True)
    return base * n - batch * m, (m * n)[..., 0]


def total_variation(base: Histograms, batch: Histograms) -> Floats:
    difference, denominator = _cross_difference(base, batch)
    return np.asarray(np.abs(difference).sum(axis=-1) / (2 * denominator))


def homogeneity(base: Histograms, batch: Histograms) -> tuple[Floats, Floats]:
    """Pearson's statistic for the 2 x K table, and its p-value."""
    difference, denominator = _cross_difference(base, batch)
    statistic = (difference.astype(float) ** 2 / np.maximum(base + batch, 1)).sum(-1) / denominator
    return statistic, chdtrc(_freedom(base, batch), statistic)


def ks_p_value(distance: Floats, base: Histograms, batch: Histograms) -> Floats:
    return np.asarray(kolmogorov(distance / np.sqrt(_noise(base, batch))))


def ks_bounds(distance: Floats, base: Histograms, batch: Histograms, alpha: float) -> Bounds:
    radius = kolmogi(alpha) * np.sqrt(_noise(base, batch))
    return np.maximum(distance - radius, 0), np.minimum(distance + radius, 1)


def total_variation_bounds(
    value: Floats, base: Histograms, batch: Histograms, alpha: float
) -> Bounds:
    """Noise adds at most the sum of the bins' errors on average; McDiarmid bounds the rest."""
    noise, pooled = _noise(base, batch), _shares(base + batch)
    bias = np.sqrt(noise) * np.sqrt(pooled * (1 - pooled)).sum(axis=-1) / 2
    radius = np.sqrt(noise * np.log(2 / alpha) / 2)
    return np.maximum(value - bias - radius, 0), np.minimum(value + radius, 1)


def psi_bounds(value: Floats, base: Histograms, batch: Histograms, alpha: float) -> Bounds:
    # The floor on a zero share overstates a bin that a small sample missed by chance.
    half = 0.5 * (base + batch > 0)
    smoothed = psi(base + half, batch + half)
    low, _ = _noncentral_bounds(np.minimum(value, smoothed), base, batch, alpha)
    _, high = _noncentral_bounds(value, base, batch, alpha)
    return low, high


def js_bounds(value: Floats, base: Histograms, batch: Histograms, alpha: float) -> Bounds:
    low, high = _noncentral_bounds(value * PSI_PER_JS, base, batch, alpha)
    return low / PSI_PER_JS, np.clip(high / PSI_PER_JS, value, 1)


def _noncentral_bounds(value: Floats, base: Histograms, batch: Histograms, alpha: float) -> Bounds:
    """PSI over its noise is near a noncentral chi-squared, whose shifted root is near normal."""
    noise, shift = _noise(base, batch), (_freedom(base, batch) - 1) / 2
    root, z = np.sqrt(np.maximum(value / noise - shift, 0)), -NormalDist().inv_cdf(alpha / 2)
    low = (np.maximum(root - z, 0) ** 2 - shift) * noise
    high = (np.maximum(root, np.sqrt(shift)) + z) ** 2 * noise - shift * noise
    return np.maximum(low, 0), np.maximum(high, value)
