"""Each method covers where its assumptions hold, and fails as theory says where they do not."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import simkit
from tests.helpers import AVERAGES, TARGETS, allowance, covered, measure

R = 3000
INDEPENDENT = {"icc": 0, "mean": 0.6, "clusters": 40}
MANY_CLUSTERS = {
    "icc": 0.15,
    "mean": 0.6,
    "clusters": 150,
    "prompts": 8,
    "size_spread": 0.4,
    "generations": 2,
}


@pytest.fixture(scope="module")
def drawn():
    """Simulate once for all the tests that ask for the same benchmarks."""
    return cache(simkit.simulate)


@pytest.mark.parametrize(
    ("method", "target", "settings"),
    [
        ("clt", "new_prompts", INDEPENDENT | {"generations": 3, "prompt_icc": 0.4}),
        ("wilson", "new_prompts", INDEPENDENT),
        ("clopper_pearson", "new_prompts", INDEPENDENT),
        ("beta_pooled", "these_prompts", INDEPENDENT | {"generations": 3}),
        # Uniform thetas are beta_binomial's own prior.
        ("beta_binomial", "these_prompts", {"icc": 0, "mean": 0.5, "prompt_icc": 1 / 3, "generations": 4}),
        *(
            (method, "new_clusters", MANY_CLUSTERS)
            for method in ("cr0", "cr1", "cr2", "cluster_bootstrap", "korn_graubard")
        ),
    ],
)
@pytest.mark.parametrize("average", AVERAGES)
def test_nominal_coverage_where_assumptions_hold(method, target, settings, average, drawn):
    draw = drawn(replications=R, rng=1, **settings)
    ci = simkit.interval(draw.outcomes, method, target=target, average=average, rng=2)
    # 0.005 is for what these large-sample methods lack, or discreteness adds, at this size.
    assert covered(ci, draw.truth.value(target, average)) == pytest.approx(
        0.95, abs=allowance(0.95, R) + 0.005
    )


@pytest.mark.parametrize("method", ["hierarchical", "robust"])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "settings", [{"size_spread": 0.8}, {"generations": 5, "prompt_icc": 0.3, "size_spread": 0.5}], ids=str
)
def test_adaptive_methods_cover_each_target_without_waste(method, target, settings, drawn):
    draw = drawn(replications=1500, rng=3, **settings)
    for average in AVERAGES:
        ci = simkit.interval(draw.outcomes, method, target=target, average=average)
        truth = draw.truth.value(target, average)
        assert covered(ci, truth) > 0.95 - allowance(0.95, 1500)
        assert ci.width.mean() < 1.3 * 2 * 1.96 * np.std(draw.outcomes.mean(average) - truth)


@pytest.mark.parametrize("target", TARGETS)
def test_robust_covers_with_fractional_scores_and_unequal_generations(target):
    rng = np.random.default_rng(4)
    labels = np.repeat(np.arange(15), np.arange(1, 16))
    clusters = rng.beta(6, 4, (1000, 15))
    theta = rng.beta(4 * clusters[:, labels], 4 * (1 - clusters[:, labels])).clip(1e-6, 1 - 1e-6)
    trials = rng.integers(1, 4, labels.size)
    scores = rng.beta(theta[..., None], 1 - theta[..., None], (*theta.shape, 3))
    data = simkit.Outcomes((scores * (np.arange(3) < trials[:, None])).sum(axis=-1), trials, labels)
    truth = simkit.Truth(0.6, clusters[:, labels].mean(axis=1), theta.mean(axis=1)).value(target)
    assert covered(simkit.interval(data, target=target), truth) > 0.95 - allowance(0.95, 1000)


def test_clt_fails_by_the_design_effect():
    draw = simkit.simulate(clusters=100, prompts=20, icc=0.1, mean=0.5, replications=R, rng=5)
    expected = 2 * stats.norm.cdf(1.96 / np.sqrt(1 + 19 * 0.1)) - 1
    ci = simkit.interval(draw.outcomes, "clt")
    assert covered(ci, 0.5) == pytest.approx(expected, abs=allowance(expected, R))


UNIFORM = {
    "cr0": [0.4957, 0.7693, 0.8749, 0.9223],
    "clt": [0.5000, 0.7772, 0.8783, 0.9233],
    "wilson": [0.9560, 0.9541, 0.9524, 0.9511],
    "beta_pooled": [0.95] * 4,
}


@pytest.mark.parametrize("method", UNIFORM)
def test_exact_average_coverage_under_a_uniform_theta(method):
    for n, expected in zip([3, 10, 30, 100], UNIFORM[method], strict=True):
        k = np.arange(n + 1)
        ci = simkit.interval(simkit.Outcomes(np.arange(n) < k[:, None]), method)
        posterior = stats.beta(k + 1, n - k + 1)
        assert np.mean(posterior.cdf(ci.high) - posterior.cdf(ci.low)) == pytest.approx(expected, abs=6e-5)


@simkit.batched
def uniform(*, replications, rng, prompts):
    theta = rng.random(replications)
    return simkit.Draw(
        simkit.Outcomes(rng.random((replications, prompts)) < theta[:, None]), simkit.Truth(theta)
    )


def test_a_study_finds_the_exact_coverage_under_a_uniform_theta():
    sweep = {"prompts": [3, 10, 30, 100]}
    results = simkit.run_study(simulator=uniform, sweep=sweep, methods=list(UNIFORM), replications=20_000)
    for method, expected in UNIFORM.items():
        found = measure(results).loc[method, "value"].to_numpy()
        assert (np.abs(found - expected) < allowance(np.array(expected), 20_000)).all()


@simkit.batched
def bowyer(*, replications, rng, clusters):
    mean, c = rng.random((replications, 1)), rng.gamma(1, size=(replications, 1))
    thetas = rng.beta(mean * c, (1 - mean) * c, (replications, clusters))
    labels = np.repeat(np.arange(clusters), 5)
    successes = rng.random((replications, labels.size)) < thetas[:, labels]
    return simkit.Draw(simkit.Outcomes(successes, clusters=labels), simkit.Truth(mean[:, 0]))


@pytest.mark.parametrize(("clusters", "cr0"), [(2, 0.425), (6, 0.729), (20, 0.863), (60, 0.914)])
def test_hierarchical_is_calibrated_under_its_own_prior(clusters, cr0):
    methods = ["cr0", simkit.method("hierarchical", mean_prior=(1, 1), concentration_prior=(1, 1))]
    results = simkit.run_study(
        simulator=bowyer, settings={"clusters": clusters}, methods=methods, replications=4000
    )
    found = measure(results)
    assert found.loc["cr0", "value"] == pytest.approx(cr0, abs=allowance(cr0, 4000))
    assert found.loc["hierarchical", "value"] == pytest.approx(0.95, abs=allowance(0.95, 4000))
    assert found["failures"].sum() == 0
