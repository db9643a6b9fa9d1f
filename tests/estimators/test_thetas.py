"""Posteriors over prompts' thetas, against closed forms, enumeration and posterior draws."""

import itertools
import math

import numpy as np
import pytest
from scipy import special, stats

import simkit
from simkit.estimators.bayes.any_shape import AnyShape
from simkit.estimators.bayes.poisson_binomial import mixed_pmf
from simkit.estimators.bayes.thetas import Thetas, count_limits
from simkit.estimators.passes import pass_scores
from tests.helpers import allowance, covered


def thetas_of(successes, trials, prior, **options):
    successes, trials = np.broadcast_arrays(np.atleast_2d(successes).astype(float), trials)
    return Thetas(successes, trials, prior, **options)


def test_the_chance_of_being_above():
    found = thetas_of([10, 9, 50, 49], [10, 10, 50, 50], (0.5, 0.5)).each_above(0.95)[0]
    np.testing.assert_allclose(found, [0.694938, 0.198642, 0.976822, 0.835624], atol=1e-6)


@pytest.mark.parametrize("size", [1, 2, 7, 300, 2500])
def test_the_poisson_binomial_is_the_full_convolution(size):
    rng = np.random.default_rng(size)
    chances = rng.beta(0.3, 0.3, (2, size))
    chances[:, : size // 3] = rng.choice([0, 0.5, 1], size // 3)
    expected = np.ones((2, 1))
    for chance in chances.T[..., None]:
        expected = np.pad(expected * (1 - chance), [(0, 0), (0, 1)]) + np.pad(
            expected * chance, [(0, 0), (1, 0)]
        )
    found = mixed_pmf(chances[None], np.ones((1, size)), np.array([[0.3, 0.7]]))
    np.testing.assert_allclose(found[0], [0.3, 0.7] @ expected, atol=1e-13)


def test_the_count_at_100000_prompts():
    pmf = thetas_of(np.repeat([10, 9], [60_000, 40_000]), 10, (0.5, 0.5)).count(0.95)[0]
    parts = (
        stats.binom.pmf(np.arange(n + 1), n, stats.beta.sf(0.95, k + 0.5, 10.5 - k))
        for k, n in ((10, 60_000), (9, 40_000))
    )
    expected = np.fft.irfft(np.prod([np.fft.rfft(part, 100_001) for part in parts], axis=0), 100_001)
    np.testing.assert_allclose(pmf, expected, atol=1e-11)


def test_count_limits_leave_at_most_each_tail():
    pmf = stats.binom.pmf(np.arange(41), 40, 0.3)
    assert count_limits(pmf, 0.9) == stats.binom.interval(0.9, 40, 0.3)
    assert count_limits(np.array([0, 0, 1.0]), 0.95) == (2, 2)


def posterior_draws(successes, trials, prior, rng, size=60_000):
    """A learned prior is drawn from a fine grid over its own quantiles."""
    if prior == "learned":
        quantiles = (np.arange(400) + 0.5) / 400
        mean, icc = (
            each.reshape(-1, 1) for each in np.meshgrid(stats.beta.ppf(quantiles, 0.5, 0.5), quantiles)
        )
        a, b = mean * (1 / icc - 1), (1 - mean) * (1 / icc - 1)
        results, repeats = np.unique([successes, trials - successes], axis=1, return_counts=True)
        logs = (special.betaln(a + results[0], b + results[1]) - special.betaln(a, b)) @ repeats
        picked = rng.choice(len(a), size, p=special.softmax(logs))
        prior = a[picked], b[picked]
    return rng.beta(prior[0] + successes, prior[1] + trials - successes, (size, len(successes)))


@pytest.mark.parametrize("prior", [(0.5, 0.5), "learned"])
@pytest.mark.parametrize(("prompts", "mean", "icc"), [(8, 0.7, 0.3), (80, 0.9, 0.2), (60, 0.8, 0)])
def test_every_posterior_is_that_of_draws(prior, prompts, mean, icc):
    rng = np.random.default_rng(0)
    trials = rng.choice([3, 10], prompts)
    successes = rng.binomial(
        trials, simkit.simulate(clusters=prompts, prompts=1, mean=mean, icc=icc, rng=rng).truth.thetas
    )
    draws, thetas = (
        posterior_draws(successes, trials, prior, rng),
        thetas_of(successes, trials, prior, parts=1024),
    )
    counts, tails = (draws > 0.85).sum(axis=1), np.array([0.025, 0.5, 0.975])
    expected = np.bincount(counts, minlength=prompts + 1) / len(draws)
    assert np.abs(np.cumsum(thetas.count(0.85)[0] - expected)).max() < 0.015
    np.testing.assert_allclose(np.ravel(thetas.count_moments(0.85)), [counts.mean(), counts.var()], rtol=0.04)
    for found, values in (
        (thetas.mean().quantile(tails), draws.mean(axis=1)),
        (thetas.minimum_quantiles(tails), draws.min(axis=1)),
    ):
        np.testing.assert_allclose((values[:, None] < found).mean(axis=0), tails, atol=0.012)
    np.testing.assert_allclose(thetas.each_mean()[0], draws.mean(axis=0), atol=0.005)
    np.testing.assert_allclose((draws < thetas.each_quantile(0.025)).mean(axis=0), 0.025, atol=0.005)


@pytest.mark.parametrize("prompt_icc", [0, 0.3, 0.9])
def test_the_fixed_priors_mean_collapses_and_the_learned_one_covers(prompt_icc):
    settings = {
        "clusters": 1,
        "prompts": 1000,
        "generations": 5,
        "mean": 0.9,
        "icc": 0,
        "prompt_icc": prompt_icc,
    }
    draw = simkit.simulate(replications=400, rng=0, **settings)
    fixed, learned = (
        covered(
            simkit.interval(draw.outcomes, "beta_binomial", prior=prior), draw.truth.value("these_prompts")
        )
        for prior in ((1, 1), "learned")
    )
    assert fixed < 0.01 and learned > 0.95 - allowance(0.95, 400)


def test_the_shape_check_passes_a_beta_and_catches_two_points():
    def warned(simulator, prior):
        data = simkit.simulate(
            simulator, clusters=500, prompts=1, generations=8, mean=0.9, icc=0.3, replications=200, rng=0
        ).outcomes
        thetas = Thetas(data.successes, data.trials, prior)
        return np.mean([AnyShape(thetas, 0.95, row).misfit_p_value() < 0.05 for row in range(200)])

    assert warned("beta", "learned") < 0.05 + allowance(0.05, 200)
    assert warned("two_point", "learned") > 0.95 and warned("beta", (0.5, 0.5)) > 0.95
    assert np.isnan(AnyShape(thetas_of([0, 1, 2, 2], 2, "learned"), 0.5).misfit_p_value())


def test_the_free_fit_is_at_least_as_good_as_em():
    rng = np.random.default_rng(0)
    trials = rng.integers(1, 40, 3000)
    successes, grid = (
        rng.binomial(trials, rng.choice([0.1, 0.8, 0.99], 3000)),
        np.sin(np.linspace(0, np.pi / 2, 81)) ** 2,
    )
    likelihoods, mass = (
        grid ** successes[:, None] * (1 - grid) ** (trials - successes)[:, None],
        np.full(81, 1 / 81),
    )
    for _ in range(1500):
        mass = np.maximum(mass * (1 / (likelihoods @ mass) @ likelihoods) / 3000, 1e-30)
    free = AnyShape(thetas_of(successes, trials, (1, 1)), grid[40])
    gain = free._best_log_likelihood + free._offset - np.log(likelihoods @ mass).sum()
    assert -0.01 <= gain < 0.49


@pytest.mark.parametrize(
    ("rates", "sizes"),
    [([0.99, 0.5], [97, 3]), ([1, 0.93], [95, 5]), ([0.94, 0], [90, 10]), ([1, 0.94, 0.2], [48, 2, 50])],
)
def test_the_limits_for_any_shape_hold_even_where_the_learned_beta_fails(rates, sizes):
    draw = simkit.simulate("fixed", thetas=rates, sizes=sizes, generations=10, replications=1000, rng=0)[:100]
    truth = np.dot(np.greater(rates, 0.95), sizes)
    thetas = Thetas(draw.outcomes.successes, draw.outcomes.trials, "learned")
    low, high = count_limits(thetas.count(0.95), 0.95)
    assert np.isfinite([low, high]).all()
    assert np.mean((low <= truth) & (truth <= high)) < 0.95 - allowance(0.95, 100)
    low, high = np.transpose([AnyShape(thetas, 0.95, row).count_limits(0.95) for row in range(25)])
    assert np.mean((low <= truth) & (truth <= high)) > 0.95 - allowance(0.95, 25)
    assert np.mean(high - low) < 0.95 * sum(sizes)  # from none to all would hold too


def test_they_narrow_once_every_prompt_is_settled():
    assert AnyShape(thetas_of(np.repeat([500, 350], [60, 40]), 500, (1, 1)), 0.95).count_limits(0.95) == (
        60,
        60,
    )


@pytest.mark.parametrize("successes", [[0] * 50, [7] * 50, [7], [0, 7] * 25, [3] * 50])
def test_degenerate_results_keep_a_posterior(successes):
    thetas = thetas_of(successes, 7, "learned")
    low, high = thetas.mean().limits(0.95)
    assert 0 <= low < high <= 1 and abs(thetas.mean().mean - np.mean(successes) / 7) < 0.2
    assert thetas.count(0.95).sum() == pytest.approx(1)
    assert np.isfinite(thetas.minimum_quantiles(np.array([0.025, 0.975]))).all()


@pytest.mark.parametrize("k", [1, 2, 4])
def test_passes_are_shares_of_all_subsets(k):
    successes, trials = [0, 1, 3, 4, 5, 0], [4, 4, 6, 4, 7, 0]
    for measure, passes in (("pass@k", any), ("pass^k", all)):
        expected = [
            sum(map(passes, itertools.combinations(np.arange(n) < c, k))) / math.comb(n, k) if n else 0
            for c, n in zip(successes, trials, strict=True)
        ]
        np.testing.assert_allclose(
            pass_scores(simkit.Outcomes(successes, trials), measure, k).scores, expected, atol=1e-12
        )


@pytest.mark.parametrize("target", ["new_clusters", "these_prompts"])
def test_pass_intervals_cover(target):
    draw = simkit.simulate(clusters=60, prompts=1, generations=6, mean=0.6, icc=0.3, replications=2000, rng=0)
    a, b = 0.6 * (1 / 0.3 - 1), 0.4 * (1 / 0.3 - 1)
    truth = stats.beta.moment(3, a, b) if target == "new_clusters" else (draw.truth.thetas**3).mean(axis=1)
    ci = simkit.interval(pass_scores(draw.outcomes, "pass^k", 3), target=target)
    assert covered(ci, truth) > 0.95 - allowance(0.95, 2000)
