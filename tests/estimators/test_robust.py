"""The default for new clusters: it covers where others do not, and wastes little where they do."""

import numpy as np
import pytest
from scipy import stats

import simkit
from simkit.estimators.outer_limits import TUNED
from tests.helpers import AVERAGES, allowance, covered, from_counts, limits

R = 3000


@pytest.mark.parametrize(
    ("simulator", "settings"),
    [
        ("two_point", {"clusters": 30, "mean": 0.8, "icc": 0.3}),
        ("two_point", {"clusters": 100, "mean": 0.95, "icc": 0.3, "size_spread": 1}),
        ("two_point", {"clusters": 12, "mean": 0.7, "icc": 0.2, "generations": 50}),
        ("mixture", {"clusters": 25, "mean": 0.1, "icc": 0.25, "extreme": 1, "extreme_part": 0.9}),
        ("beta", {"clusters": 30, "mean": 0.99, "icc": 0.3}),
        ("beta", {"sizes": [500] + [8] * 30, "mean": 0.9, "icc": 0.2}),
        ("logit_normal", {"clusters": 3, "mean": 0.6, "icc": 0.3, "parts": 10}),
    ],
    ids=str,
)
def test_it_covers_where_cr2_does_not(simulator, settings):
    """robust covers under both averages, and cr2 falls short under at least one."""
    draw = simkit.simulate(simulator, replications=2 * R, rng=11, **settings)

    def least_coverage(method):
        return min(
            covered(simkit.interval(draw.outcomes, method, average=each), draw.truth.value(average=each))
            for each in AVERAGES
        )

    assert least_coverage("robust") > 0.94 - allowance(0.94, 2 * R)
    assert least_coverage("cr2") < 0.95 - allowance(0.95, 2 * R)


@pytest.mark.parametrize("simulator", ["beta", "logit_normal", "two_point"])
@pytest.mark.parametrize("generations", [1, 5])
@pytest.mark.parametrize("icc", [0, 0.05, 0.3])
def test_with_plenty_of_data_it_is_as_narrow_as_cr2(simulator, generations, icc):
    settings = {"clusters": 300, "mean": 0.7, "icc": icc, "generations": generations}
    data = simkit.simulate(simulator, replications=60, rng=0, **settings).outcomes
    assert simkit.interval(data).width.mean() < 1.1 * simkit.interval(data, "cr2").width.mean()


@pytest.mark.parametrize("settings", [{"generations": 20}, {"parts": 20}], ids=str)
def test_lone_prompts_that_vary_little_are_not_taken_for_coin_flips(settings):
    data = simkit.simulate(clusters=1000, prompts=1, mean=0.6, replications=20, rng=0, **settings).outcomes
    assert simkit.interval(data).width.mean() < 1.05 * simkit.interval(data, "clt").width.mean()


@pytest.mark.parametrize("k", [0, 30, 195])
def test_without_clusters_it_is_nearly_wilson(k):
    wilson = stats.binomtest(k, 200).proportion_ci(method="wilson")
    ci = simkit.interval(simkit.Outcomes(np.arange(200) < k))
    np.testing.assert_allclose(limits(ci), wilson, atol=0.02 * np.ptp(wilson))


def test_it_leaves_room_for_failing_clusters_that_were_missed():
    """However many prompts agree, 30 clusters may have missed a kind that makes up 9% of the population."""
    data = from_counts([500] * 30, [1000] * 30)
    missed = 1 - 0.05 ** (1 / (30 + TUNED.extra_clusters))
    np.testing.assert_allclose(limits(simkit.interval(data)), [0.5 - missed / 2, 0.5 + missed / 2], atol=1e-4)


def test_robust_wide_covers_at_an_icc_that_is_too_high_for_robust():
    draw = simkit.simulate("two_point", clusters=30, mean=0.95, icc=0.6, replications=R, rng=0)
    assert covered(simkit.interval(draw.outcomes), 0.95) < 0.9
    assert covered(simkit.interval(draw.outcomes, "robust_wide"), 0.95) > 0.95 - allowance(0.95, R)


@pytest.mark.parametrize("method", ["robust", "robust_wide"])
def test_without_labels_new_prompts_are_new_clusters(method):
    data = simkit.Outcomes(np.random.default_rng(0).integers(5, size=(3, 50)), 4)
    prompts, clusters = (simkit.interval(data, method, target=t) for t in ("new_prompts", "new_clusters"))
    assert (clusters.width > 0).all()
    np.testing.assert_array_equal([prompts.low, prompts.high], [clusters.low, clusters.high])
