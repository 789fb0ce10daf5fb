"""Random logs, against libraries that share no code with the engine."""

import numpy as np
import pytest
from fairlearn import metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon

from tests.support.logs import FULL, finding, monitor_dict, random_log, ungated, with_feature

seeds = st.integers(0, 10**6)
tied_values = st.lists(st.integers(-8, 8).map(lambda n: n / 2), min_size=4, max_size=120)


@settings(max_examples=6)
@given(seeds)
def test_fairness_agrees_with_fairlearn(seed):
    log = random_log(seed)
    report = ungated(log, FULL)
    truth, chosen = log["label"], (log["decision"] == "yes").astype(int)
    rates = {
        "selection_rate": metrics.selection_rate,
        "tpr": metrics.true_positive_rate,
        "fpr": metrics.false_positive_rate,
        "fnr": metrics.false_negative_rate,
    }
    for by in (["g"], ["g", "h"]):
        frame = metrics.MetricFrame(
            metrics=rates, y_true=truth, y_pred=chosen, sensitive_features=log[by]
        )
        for row in frame.by_group.reset_index().to_dict("records"):
            for name in rates:
                ours = finding(report, name, {attribute: row[attribute] for attribute in by})
                assert ours["value"] == pytest.approx(row[name])
        gaps, ratios = frame.difference(), frame.ratio()
        expected = {
            "statistical_parity": gaps["selection_rate"],
            "tpr_gap": gaps["tpr"],
            "fpr_gap": gaps["fpr"],
            "equalized_odds": max(gaps["tpr"], gaps["fpr"]),
            "equal_opportunity": ratios["tpr"],
        }
        assert {m: finding(report, m, by=by)["value"] for m in expected} == pytest.approx(expected)
        own = [f for f in report["findings"] if (f["metric"], f["by"]) == ("impact_ratio", by)]
        assert min(f["value"] for f in own) == pytest.approx(ratios["selection_rate"])


@given(tied_values, tied_values)
def test_ks_agrees_with_scipy(baseline, batch):
    monitor = monitor_dict(features={"numeric": ["x"]})
    report = ungated(with_feature(batch), monitor, with_feature(baseline))
    distance = stats.ks_2samp(baseline, batch, method="asymp").statistic
    ours, (n, m) = finding(report, "ks", feature="x"), (len(batch), len(baseline))
    assert ours["value"] == pytest.approx(distance)
    assert ours["p_value"] == pytest.approx(stats.kstwobign.sf(distance * (n * m / (n + m)) ** 0.5))
    of_a = stats.ks_2samp(baseline[1::2], batch[1::2], method="asymp").statistic
    assert finding(report, "ks", "A", feature="x")["value"] == pytest.approx(of_a)


@settings(max_examples=10)
@given(seeds)
def test_binned_drift_agrees_with_scipy(seed):
    batch, baseline = random_log(seed, 900), random_log(seed + 1, 507)
    report = ungated(batch, FULL, baseline)
    edges = np.quantile(baseline["x"], np.arange(1, 10) / 10)
    sides = [log[log["g"] == "A"] for log in (baseline, batch)]
    p, q = (np.bincount(np.digitize(side["x"], edges, right=True)) for side in sides)
    chi2 = stats.chi2_contingency([s["kind"].value_counts().sort_index() for s in sides], False)
    ours = finding(report, "chi2", "A", feature="kind")
    assert (ours["value"], ours["p_value"]) == pytest.approx((chi2.statistic, chi2.pvalue))
    js, psi = (finding(report, metric, "A", feature="x")["value"] for metric in ("js", "psi"))
    assert js == pytest.approx(jensenshannon(p, q, base=2) ** 2)
    assert psi == pytest.approx(stats.entropy(p, q) + stats.entropy(q, p))


@settings(max_examples=10)
@given(seeds, st.sampled_from([1e-3, 1, 1e9]))
def test_means_agree_with_scipy(seed, scale):
    log = random_log(seed).assign(x=lambda frame: (frame["x"] - 3) * scale)
    report = ungated(log, {"groups": ["h"], "measures": ["x"]})
    gap = finding(report, "measure_gap", feature="x")
    high, low = (log["x"][log["h"] == gap[end]["h"]] for end in ("highest", "lowest"))
    welch = stats.ttest_ind(high, low, equal_var=False).confidence_interval()
    assert (gap["low"], gap["high"]) == pytest.approx(tuple(welch))
    mean = finding(report, "measure_mean", gap["highest"], feature="x")
    one_sample = stats.ttest_1samp(high, 0).confidence_interval()
    assert (mean["low"], mean["high"]) == pytest.approx(tuple(one_sample))


@pytest.mark.parametrize("mirrored", [False, True])
def test_calibration_agrees_with_pandas(mirrored):
    log = random_log(3)
    score = {"column": "score", "higher_is": "unfavorable" if mirrored else "favorable"}
    monitor = FULL | {"columns": FULL["columns"] | {"score": score}}
    report = ungated(log.assign(score=1 - log["score"]) if mirrored else log, monitor)
    log["over"], log["bin"] = log["score"] - log["label"], (log["score"] * 1000).round() // 100
    own, means = log[log["g"] == "A"], log.groupby("g")["over"].mean()
    error = own.groupby(own["bin"].clip(upper=9))["over"].sum().abs().sum() / len(own)
    assert finding(report, "calibration_error", "A")["value"] == pytest.approx(error)
    assert finding(report, "calibration_gap", by=["g"])["value"] == pytest.approx(np.ptp(means))
