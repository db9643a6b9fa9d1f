"""One-sided limits and tests, against scipy's."""

import numpy as np
import pytest
from scipy import stats

import simkit
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.registry import METHODS

SIDES = ("less", "greater")
CLUSTERS = np.arange(120) // 10


def two_models(gap=0.1, **options):
    rng = np.random.default_rng(3)
    return [simkit.Outcomes(rng.random(120) < p, 1, CLUSTERS, **options) for p in (0.6 + gap, 0.6)]


@pytest.mark.parametrize("alternative", SIDES)
@pytest.mark.parametrize(("method", "scipys"), [("clopper_pearson", "exact"), ("wilson", "wilson")])
@pytest.mark.parametrize("right", [0, 3, 40])
def test_binomial_limits_are_scipys(method, scipys, alternative, right):
    data = simkit.Outcomes(np.arange(40) < right)
    result = simkit.interval(data, method, alternative=alternative, confidence_level=0.9)
    expected = stats.binomtest(right, 40, alternative=alternative).proportion_ci(0.9, scipys)
    assert (result.low, result.high) == pytest.approx(tuple(expected))
    assert (result.alternative, result.confidence_level) == (alternative, 0.9)


@pytest.mark.parametrize("alternative", SIDES)
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (-np.inf, 9), (-9, np.inf)])
def test_unbounded_differences_are_scipys_paired_t_test(alternative, bounds):
    a, b = np.random.default_rng(0).normal(size=(2, 15))
    models = (simkit.Outcomes(each, bounds=bounds) for each in (a, b))
    result = simkit.difference(*models, "cr1", alternative=alternative)
    expected = stats.ttest_rel(a, b, alternative=alternative)
    assert (result.low, result.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert result.p_value == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("alternative", SIDES)
@pytest.mark.parametrize(("wins", "losses"), [(9, 2), (2, 9), (4, 4), (0, 3)])
def test_mcnemar_gives_the_binomial_tail(alternative, wins, losses):
    a = simkit.Outcomes([1] * wins + [0] * losses + [1, 0, 1])
    b = simkit.Outcomes([0] * wins + [1] * losses + [1, 0, 0], [1] * (wins + losses + 2) + [0])
    expected = stats.binomtest(wins, wins + losses, alternative=alternative).pvalue
    assert simkit.difference(a, b, "mcnemar", alternative=alternative).p_value == pytest.approx(expected)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"bhm_esc", "ppi"}))
def test_the_open_end_is_the_bound_of_the_scores(method):
    data = simkit.Outcomes(1 + 9 * two_models()[0].scores, 1, CLUSTERS, bounds=(1, 10))
    both, less, greater = (simkit.interval(data, method, alternative=a, rng=0) for a in ("two-sided", *SIDES))
    assert (less.low, greater.high) == (1, 10)
    assert both.low <= greater.low < both.estimate < less.high <= both.high


@pytest.mark.parametrize("method", sorted(set(DIFFERENCES) - {"ppi", "gee", "mixed_lm"}))
def test_the_test_rejects_when_the_limit_leaves_out_zero(method):
    a, b = two_models(0.15)
    p = simkit.difference(a, b, method, alternative="greater", rng=0).p_value
    mirrored = simkit.difference(b, a, method, alternative="less", rng=0)
    assert (mirrored.p_value, mirrored.low) == (pytest.approx(p), -1)
    assert simkit.difference(a, b, method, alternative="less", rng=0).p_value >= 0.5
    for alpha in (0.9 * p, 1.1 * p):
        if alpha < 0.5:
            result = simkit.difference(a, b, method, alternative="greater", confidence_level=1 - alpha, rng=0)
            assert (result.low > 0, result.high) == (alpha > p, 1)


def test_a_missing_interval_has_no_open_end():
    result = simkit.interval(simkit.Outcomes([1, 0], 1, [0, 0]), alternative="less")
    assert np.isnan([result.low, result.high]).all()


def test_a_users_function_has_equal_tails_unless_it_takes_the_alternative():
    def plain(data, *, target, average, confidence_level, rng):
        return simkit.Interval(0.5, (1 - confidence_level) / 2, (1 + confidence_level) / 2)

    def own(data, *, target, average, confidence_level, rng, alternative="two-sided"):
        return simkit.Interval(0.5, 0.1, confidence_level - 0.2 * (alternative == "less"))

    for function, high in ((plain, 0.95), (own, 0.75)):
        result = simkit.interval(two_models()[0], function, alternative="less")
        assert (result.low, result.high) == pytest.approx((0, high))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alternative": "upper"}, "alternative"),
        ({"alternative": "less", "confidence_level": 0.5}, "above 0.5"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(simkit.InputError, match=message):
        simkit.interval(two_models()[0], **options)
