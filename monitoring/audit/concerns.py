"""What in a data audit is worth a person's attention: large, and too sure to be chance."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from monitoring.findings.wording import group_name
from monitoring.stats import intervals

Json = dict[str, Any]
Shares = dict[str, tuple[int, int]]

UNDER_REPRESENTED = 0.8
LEAST_GAP = 0.05


def concerns(audit: Json) -> list[Json]:
    found = [*_proxies(audit), *_representation(audit["groups"])]
    comparisons = list(_comparisons(audit))
    for kind, what, shares in comparisons:
        if gap := _sure_gap(shares, len(comparisons)):
            found.append((kind, f"{what} {gap}."))
    return [{"kind": kind, "message": message} for kind, message in found]


def _proxies(audit: Json) -> Iterator[tuple[str, str]]:
    for entry in audit["proxies"]:
        attribute, proxies = entry["attribute"], [f for f in entry["features"] if f["proxy"]]
        for found in proxies:
            known = "declared" if found["declared"] else "not in `governance.proxies`"
            strength = f"AUC {found['auc']:.2f} for {found['group']}; {known}"
            yield "proxy", f"`{found['feature']}` is a proxy for `{attribute}` ({strength})."
        if not proxies and (together := entry["together"]) and together["proxy"]:
            strength = f"AUC {together['auc']:.2f} for {together['group']}"
            yield "proxy", f"The features together give `{attribute}` away ({strength})."


def _representation(groups: list[Json]) -> Iterator[tuple[str, str]]:
    expected = [entry for entry in groups if entry["expected"]]
    for entry in expected:
        high = intervals.wilson(entry["n"], entry["of"], intervals.critical_z(len(expected)))[1]
        if high < UNDER_REPRESENTED * entry["expected"]:
            yield "representation", (
                f"{group_name(entry['group'])} is {entry['share']:.1%} of the rows but "
                f"{entry['expected']:.1%} of the {entry['against']}."
            )  # fmt: skip


def _comparisons(audit: Json) -> Iterator[tuple[str, str, Shares]]:
    for attribute in audit["unknown"]:
        own = {group_name(g["group"]): g for g in audit["groups"] if attribute in g["group"]}
        labels = {f"for {name}": (g["favorable_labels"], g["labeled"]) for name, g in own.items()}
        yield "label_rate", "The share of favorable labels is", labels
        coverage = {f"for {name}": (g["labeled"], g["n"]) for name, g in own.items()}
        yield "label_coverage", "The share with a label is", coverage
        for feature in audit["features"]:
            missing = {f"for {name}": (g["missing"][feature], g["n"]) for name, g in own.items()}
            yield "missing", f"`{feature}` is missing in", missing
    periods = {f"in {period['period']}": period for period in audit["over_time"]}
    for index, entry in enumerate(next(iter(periods.values()))["groups"] if periods else ()):
        name, series = (
            group_name(entry["group"]),
            {p: v["groups"][index] for p, v in periods.items()},
        )
        mix = {period: (g["n"], g["of"]) for period, g in series.items()}
        yield "change", f"The share of rows with {name} is", mix
        labels = {period: (g["favorable_labels"], g["labeled"]) for period, g in series.items()}
        yield "change", f"For {name}, the share of favorable labels is", labels
    for feature in audit["features"] if periods else ():
        missing = {period: (v["missing"][feature], v["rows"]) for period, v in periods.items()}
        yield "change", f"`{feature}` is missing in", missing


def _sure_gap(shares: Shares, comparisons: int) -> str | None:
    """The pair that most surely differs, if the gap is over `LEAST_GAP` allowing for all pairs."""
    names = [name for name, (_, size) in shares.items() if size]
    if len(names) < 2:
        return None
    counts, sizes = np.array([shares[name] for name in names]).T
    z = intervals.critical_z(comparisons * len(names) * (len(names) - 1) // 2)
    low = intervals.newcombe(counts[:, None], sizes[:, None], counts, sizes, z)[0]
    if low.max() <= LEAST_GAP:
        return None
    ends = np.unravel_index(low.argmax(), low.shape)
    return " but ".join(f"{counts[end] / sizes[end]:.1%} {names[end]}" for end in ends)
