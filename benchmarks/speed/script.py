"""What a careful engineer would write with pandas and SciPy: the figures, with no intervals."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import jensenshannon

from benchmarks.speed.workload import CATEGORICAL, GROUPS, INTERSECTION, numeric_names

Distance = Callable[[np.ndarray, np.ndarray], float]


def _read(path: str) -> pd.DataFrame:
    return pd.read_parquet(path, read_dictionary=[*GROUPS, *CATEGORICAL, "decision", "final"])


def _fairness(log: pd.DataFrame) -> dict[str, float]:
    favored, final, good = (
        log["decision"] == "approve",
        log["final"] == "approve",
        log["label"] == 1,
    )
    flags = pd.DataFrame(
        {
            "n": 1,
            "favored": favored,
            "good": good,
            "tp": favored & good,
            "final": final,
            "up": final & ~favored,
            "down": favored & ~final,
            "overshoot": log["score"] - good,
        }
    )
    cells = flags.groupby([log[name] for name in GROUPS], observed=True).sum()
    figures = {}
    for by in [*([name] for name in GROUPS), INTERSECTION]:
        t = cells.groupby(by, observed=True).sum()
        rates = pd.DataFrame(
            {
                "selection_rate": t.favored / t.n,
                "impact_ratio": t.favored / t.n / (t.favored / t.n).max(),
                "final_impact_ratio": t.final / t.n / (t.final / t.n).max(),
                "tpr": t.tp / t.good,
                "fpr": (t.favored - t.tp) / (t.n - t.good),
                "ppv": t.tp / t.favored,
                "override_rate": (t.up + t.down) / t.n,
                "override_up_rate": t.up / (t.n - t.favored),
                "override_down_rate": t.down / t.favored,
            }
        )
        for group, row in rates.iterrows():
            name = group if isinstance(group, str) else "|".join(group)
            figures |= {f"{metric}//{name}": value for metric, value in row.items()}
        figures[f"statistical_parity//{'|'.join(by)}"] = np.ptp(rates["selection_rate"])
        figures[f"calibration_gap//{'|'.join(by)}"] = np.ptp(t.overshoot / t.n)
    return figures


def _binned(base: np.ndarray, batch: np.ndarray) -> dict[str, float]:
    p, q = (np.where(side > 0, side / side.sum(), 1e-4) for side in (base, batch))
    return {"psi": ((q - p) * np.log(q / p)).sum(), "js": jensenshannon(base, batch, base=2) ** 2}


def _scipy_ks(base: np.ndarray, batch: np.ndarray) -> float:
    return stats.ks_2samp(base, batch, method="asymp").statistic


def _sorted_ks(base: np.ndarray, batch: np.ndarray) -> float:
    """The largest distance lies at one of the baseline's values, or just below one."""
    base, batch = np.sort(base), np.sort(batch)
    return max(
        np.abs(
            base.searchsorted(base, side) / len(base) - batch.searchsorted(base, side) / len(batch)
        ).max()
        for side in ("left", "right")
    )


def _drift(log: pd.DataFrame, baseline: pd.DataFrame, ks: Distance) -> dict[str, float]:
    scopes = {"": (slice(None), slice(None))}
    for name in GROUPS:
        then, now = (side.groupby(name, observed=True).indices for side in (baseline, log))
        scopes |= {group: (then[group], rows) for group, rows in now.items()}
    figures = {}
    for feature in [*numeric_names(), "score"]:
        old, new = baseline[feature].to_numpy(float), log[feature].to_numpy(float)
        deciles, repeats = np.unique(np.quantile(old, np.arange(1, 10) / 10), return_counts=True)
        edges = np.sort([*deciles, *np.nextafter(deciles[repeats > 1], -np.inf)])
        old_bins, new_bins = edges.searchsorted(old), edges.searchsorted(new)
        for scope, (a, b) in scopes.items():
            found = _binned(
                *(np.bincount(x, minlength=len(edges) + 1) for x in (old_bins[a], new_bins[b]))
            )
            found["ks"] = ks(old[a], new[b])
            figures |= {f"{metric}/{feature}/{scope}": value for metric, value in found.items()}
    for feature in CATEGORICAL:
        levels = baseline[feature].cat.categories.union(log[feature].cat.categories)
        old, new = (
            side[feature].cat.set_categories(levels).cat.codes.to_numpy()
            for side in (baseline, log)
        )
        for scope, (a, b) in scopes.items():
            table = np.array([np.bincount(x, minlength=len(levels)) for x in (old[a], new[b])])
            table = table[:, table.any(axis=0)]
            found = _binned(*table) | {"chi2": stats.chi2_contingency(table, False).statistic}
            figures |= {f"{metric}/{feature}/{scope}": value for metric, value in found.items()}
    return figures


def run(data: str, baseline: str, ks: Distance = _scipy_ks) -> dict[str, float]:
    log = _read(data)
    if not log["id"].is_unique:
        raise ValueError("ids repeat")
    figures = _fairness(log) | _drift(log, _read(baseline), ks)
    return {"rows": len(log)} | {key: float(value) for key, value in figures.items()}


def run_tuned(data: str, baseline: str) -> dict[str, float]:
    """`ks_2samp` spends half its time on a finer p-value than Fairwatch's, and cannot skip it."""
    return run(data, baseline, _sorted_ks)
