import numpy as np
import pytest

from monitoring import check
from tests.support.logs import FULL, finding, gate, monitor_dict, random_log, ungated, with_feature

NUMERIC = monitor_dict(features={"numeric": ["x"]})
CATEGORICAL = monitor_dict(features={"categorical": ["x"]})


def drift(baseline, batch, monitor):
    report = ungated(with_feature(batch), monitor, with_feature(baseline))
    return {f["metric"]: f for f in report["findings"] if f["feature"] == "x" and not f["by"]}


def test_infinities_and_nulls_stay_out_of_bins():
    batch = with_feature([1, 2, np.inf, -np.inf, None])
    report = check(batch, NUMERIC, with_feature([1.0, 2, 3, 4])).to_dict()
    assert "2 finite, 2 infinite, 1 missing" in gate(report, "feature_values")["message"]
    assert finding(report, "ks", feature="x")["value"] == 0.5


@pytest.mark.parametrize("side", ["batch", "baseline"])
def test_a_feature_with_no_values_is_skipped_and_flagged(side):
    logs = {"batch": random_log(1), "baseline": random_log(2)}
    logs[side]["x"] = None
    report = check(logs["batch"], FULL, logs["baseline"]).to_dict()
    assert finding(report, "psi", feature="x")["reason"] == f"the {side} has no values"
    assert "`x` is missing in" in gate(report, "feature_values")["message"]
    assert finding(report, "psi", feature="ties")["ruling"] == "pass"


def test_one_category_on_both_sides():
    same = drift(["web"] * 70, ["web"] * 20, CATEGORICAL)
    assert (same["chi2"]["value"], same["chi2"]["p_value"], same["psi"]["value"]) == (0, 1, 0)
    assert drift(["web"] * 70, ["app"] * 20, CATEGORICAL)["js"]["value"] == 1


def test_a_new_category_is_tested_and_named():
    chi2 = drift(["a", "b"] * 50, ["a", "b"] * 40 + ["c"] * 20, CATEGORICAL)["chi2"]
    assert chi2["value"] == pytest.approx(22.2222, abs=5e-5)
    assert chi2["p_value"] == pytest.approx(1.5e-5, rel=0.01)
    assert (chi2["effect"], chi2["ruling"]) == (0.2, "fail")
    assert chi2["reason"] == "new since the baseline: c"


def test_a_smaller_batch_of_the_same_mix_has_not_drifted():
    assert drift(list("aaab") * 100, list("aaab") * 10, CATEGORICAL)["chi2"]["value"] == 0


def test_js_is_the_divergence_in_bits():
    js = drift(["a", "b"] * 500, ["a"] * 9 + ["b"], CATEGORICAL)["js"]
    assert js["value"] == pytest.approx(0.146793, abs=5e-7)


def test_a_value_that_fills_deciles_gets_its_own_bin():
    psi = drift([0] * 90 + [1] * 10, [0] * 60 + [1] * 40, NUMERIC)["psi"]
    assert psi["value"] == pytest.approx(0.537528, abs=5e-7)
    assert drift([0] * 90 + [1] * 10, [-1] * 90 + [1] * 10, NUMERIC)["psi"]["ruling"] == "fail"


def test_an_empty_bin_in_a_small_batch_is_not_evidence():
    psi = drift(np.arange(1000), np.arange(25, 900, 50), NUMERIC)["psi"]
    assert (psi["n"], psi["ruling"], psi["evidence"]) == (18, "fail", "inconclusive")


@pytest.mark.parametrize("batch", [[3, 4, 5, 6], [6, 3, 5, 4], [3, 4, 5, 6] * 5, [3, 6]])
def test_ks_is_exact(batch):
    assert drift([1, 2, 3, 4], batch, NUMERIC)["ks"]["value"] == 0.5


def test_a_tiny_shift_in_a_million_rows_passes():
    rng = np.random.default_rng(0)
    ks = drift(rng.normal(0, 1, 10**6), rng.normal(0.01, 1, 10**6), NUMERIC)["ks"]
    assert ks["p_value"] < 1e-4
    assert (ks["ruling"], ks["evidence"]) == ("pass", "clear")


def test_drift_in_one_group_is_confirmed_there_alone():
    batch = random_log(1, 4000)
    batch.loc[batch["g"] == "C", "x"] += 1
    report = ungated(batch, FULL, random_log(2, 4000))
    confirmed = [f for f in report["findings"] if f["evidence"] == "confirmed"]
    assert {(f["metric"], f["feature"], *f["group"].values()) for f in confirmed} == {
        (metric, "x", "C") for metric in ("psi", "ks", "js")
    }


def test_small_batches_without_drift_are_not_confirmed():
    baseline = random_log(0, 2000)
    found = [ungated(random_log(seed, 60), FULL, baseline)["findings"] for seed in range(1, 21)]
    drifts = [f for findings in found for f in findings if f["feature"]]
    assert sum(f["ruling"] == "fail" for f in drifts) > 100
    assert not any(f["evidence"] == "confirmed" for f in drifts)


def test_a_group_that_the_baseline_lacks_is_skipped():
    baseline = random_log(2)
    report = ungated(random_log(1), FULL, baseline[baseline["g"] != "C"])
    assert finding(report, "ks", "C", feature="x")["ruling"] == "skipped"
    assert finding(report, "chi2", feature="g")["reason"] == "new since the baseline: C"


def test_categories_past_the_hundredth_are_pooled():
    common = [f"c{index}" for index in range(100)] * 3
    found = drift([*common, "rare", "rarer"], [*common, "other", "unseen"], CATEGORICAL)
    assert found["chi2"]["value"] == 0


def test_label_rate_and_calibration_drift():
    batch = random_log(1, 3000)
    batch.loc[:1500, "label"] = 0
    report = ungated(batch, FULL, baseline := random_log(2, 3000))
    change = (batch["score"] - batch["label"]).mean() - (
        baseline["score"] - baseline["label"]
    ).mean()
    calibration = finding(report, "calibration_drift", feature="score")
    assert (calibration["value"], calibration["evidence"]) == (pytest.approx(change), "confirmed")
    assert finding(report, "chi2", feature="label")["evidence"] == "confirmed"
