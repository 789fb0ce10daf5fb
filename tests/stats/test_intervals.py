import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats import proportion

from monitoring.stats.intervals import newcombe, ratio_bounds, wilson

shares = st.integers(2, 5000).flatmap(lambda n: st.tuples(st.integers(1, n - 1), st.just(n)))


@pytest.mark.parametrize(
    ("counts", "published"),
    [
        ((81, 263), (0.2553, 0.3662)),
        ((15, 148), (0.0624, 0.1605)),
        ((56, 70, 48, 80), (0.0524, 0.3339)),
        ((5, 56, 0, 29), (-0.0381, 0.1926)),
        ((0, 10, 0, 20), (-0.1611, 0.2775)),
    ],
)
def test_newcombes_published_examples(counts, published):
    interval = wilson if len(counts) == 2 else newcombe
    assert [float(end) for end in interval(*counts)] == pytest.approx(published, abs=5e-5)


@given(shares, shares)
def test_a_ratios_bounds_are_where_the_score_test_turns(first, second):
    for bound in ratio_bounds(*first, *second):
        test = proportion.score_test_proportions_2indep(
            *first, *second, value=float(bound), compare="ratio", correction=False
        )
        assert test.pvalue == pytest.approx(0.05, rel=1e-5)


def test_a_zero_count_leaves_that_side_of_a_ratio_open():
    assert ratio_bounds(0, 100, 50, 100)[0] == 0
    assert ratio_bounds(50, 100, 0, 100)[1] == float("inf")
