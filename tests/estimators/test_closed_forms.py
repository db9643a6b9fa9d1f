"""The frequentist and conjugate methods against R, statsmodels, scipy and brute force."""

import itertools

import numpy as np
import pytest
from scipy import stats

import simkit
from tests.helpers import AVERAGES, REFERENCE, check_closed_forms, from_counts, from_lists, limits


@pytest.fixture
def ragged():
    """Unequal clusters, unequal generations and fractional scores."""
    rng = np.random.default_rng(1)
    labels = np.repeat(np.arange(7), [1, 2, 3, 5, 8, 13, 30])
    trials = rng.integers(1, 6, labels.size)
    return simkit.Outcomes(trials * rng.beta(2 + labels, 5), trials, labels)


@pytest.mark.parametrize("name", ["four_equal", "three_unequal", "near_ceiling"])
def test_values_from_r(name):
    check_closed_forms(from_lists(REFERENCE[name]["outcomes"]), REFERENCE[name])


@pytest.mark.parametrize("average", AVERAGES)
def test_clt_and_cr1_agree_with_statsmodels(ragged, average):
    from statsmodels.regression.linear_model import WLS

    weights = 1 / np.bincount(ragged.clusters)[ragged.clusters] if average == "macro" else 1.0
    model = WLS(ragged.scores, np.ones(ragged.shape), weights)
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": ragged.clusters}, use_t=True)
    for method, fit in (("cr1", clustered), ("clt", model.fit(cov_type="HC1"))):
        ci = simkit.interval(ragged, method, average=average, confidence_level=0.9)
        np.testing.assert_allclose([ci.estimate, ci.se], [fit.params[0], fit.bse[0]], atol=1e-12)
        np.testing.assert_allclose(limits(ci), fit.conf_int(0.1)[0], atol=1e-9)


def test_cr2_is_cr1_under_macro(ragged):
    first, second = (simkit.interval(ragged, method, average="macro") for method in ("cr1", "cr2"))
    np.testing.assert_allclose([second.se, second.df], [first.se, 6])


def test_generations_are_not_taken_for_prompts():
    assert simkit.interval(simkit.Outcomes([5, 0, 5, 0], 5), "clt").se == pytest.approx(0.288675, abs=1e-6)


@pytest.mark.parametrize(
    ("method", "k", "n", "expected"),
    [
        ("wilson", 0, 10, [0, 0.277533]),
        ("wilson", 25, 25, [0.866808, 1]),
        ("wilson", 15, 20, [0.531299, 0.888138]),
        ("beta_pooled", 15, 20, [0.528340, 0.887191]),
        ("beta_pooled", 20, 20, [0.838902, 0.998795]),
    ],
)
def test_known_limits(method, k, n, expected):
    np.testing.assert_allclose(limits(simkit.interval(from_counts([k], [n]), method)), expected, atol=1e-6)


@pytest.mark.parametrize(("method", "theirs"), [("wilson", "wilson"), ("clopper_pearson", "exact")])
@pytest.mark.parametrize("k", [0, 1, 17, 40])
def test_binomial_intervals_agree_with_scipy(method, theirs, k):
    ci = simkit.interval(from_counts([k], [40]), method, confidence_level=0.99)
    np.testing.assert_allclose(limits(ci), stats.binomtest(k, 40).proportion_ci(0.99, theirs), atol=1e-9)


def test_wilson_under_macro_uses_the_effective_size():
    from statsmodels.stats.proportion import proportion_confint

    n = 1 / (0.25 / 10 + 0.25 / 1000)
    ci = simkit.interval(from_counts([5, 900], [10, 1000]), "wilson", average="macro")
    np.testing.assert_allclose(limits(ci), proportion_confint(0.7 * n, n, method="wilson"))


def test_korn_graubard_with_equal_outcomes_uses_every_prompt():
    n = 50 * (stats.t.ppf(0.975, 49) / stats.t.ppf(0.975, 4)) ** 2
    ci = simkit.interval(from_counts([10] * 5, [10] * 5), "korn_graubard")
    np.testing.assert_allclose(limits(ci), [0.025 ** (1 / n), 1])


@pytest.mark.parametrize("average", AVERAGES)
def test_bootstrap_agrees_with_every_possible_resample(average):
    k, n = np.array([1, 5, 2, 9, 0, 4]), np.array([2, 7, 9, 10, 3, 13])
    picks = np.array(list(itertools.product(range(6), repeat=6)))
    exact = k[picks].sum(axis=1) / n[picks].sum(axis=1) if average == "micro" else (k / n)[picks].mean(axis=1)
    ci = simkit.interval(from_counts(k, n), "cluster_bootstrap", average=average, rng=0, resamples=100_000)
    low, high = np.quantile(exact, [[0.023, 0.973], [0.027, 0.977]])
    assert (low - 1e-12 <= limits(ci)).all()
    assert (limits(ci) <= high + 1e-12).all()
    assert ci.se == pytest.approx(exact.std(), rel=0.01)


def test_bootstrap_follows_its_seed(ragged):
    first, again, other = (simkit.interval(ragged, "cluster_bootstrap", rng=seed).low for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("average", AVERAGES)
def test_beta_binomial_agrees_with_posterior_draws(ragged, average):
    a, b = 0.5 + ragged.successes, 0.5 + ragged.trials - ragged.successes
    draws = np.random.default_rng(0).beta(a, b, (100_000, a.size)) @ ragged.weights(average)
    ci = simkit.interval(ragged, "beta_binomial", average=average, prior=(0.5, 0.5))
    np.testing.assert_allclose(limits(ci), np.quantile(draws, [0.025, 0.975]), atol=0.015 * ci.width)


def test_beta_binomial_warns_when_its_prior_bites_and_the_default_reaches_one():
    data = simkit.Outcomes(np.full(300, 5), 5)
    ci = simkit.interval(data, "beta_binomial")
    np.testing.assert_allclose(limits(ci), [0.843, 0.871], atol=1e-3)
    assert "prior" in ci.warning
    assert simkit.interval(data).high == 1
    assert simkit.interval(simkit.Outcomes([2, 3] * 50, 5), "beta_binomial").warning == ""


def test_beta_pooled_pools_unequal_generations_and_says_so():
    ci = simkit.interval(simkit.Outcomes([9, 0], [10, 2]), "beta_pooled")
    np.testing.assert_allclose(limits(ci), stats.beta.interval(0.95, 10, 4))
    assert "generations" in ci.warning


@pytest.mark.parametrize(
    ("average", "mean", "se"), [("macro", 0.7, 0.083468), ("micro", 905 / 1010, 0.009541)]
)
def test_robust_for_new_prompts_is_stratified(average, mean, se):
    ci = simkit.interval(from_counts([5, 900], [10, 1000]), target="new_prompts", average=average)
    np.testing.assert_allclose([ci.estimate, ci.se], [mean, se], atol=1e-6)


def test_robust_for_these_prompts_uses_the_variance_between_generations():
    generations = np.random.default_rng(0).random((12, 6)) < np.linspace(0.1, 0.9, 12)[:, None]
    ci = simkit.interval(simkit.Outcomes(generations.sum(axis=1), 6), target="these_prompts")
    assert ci.se == pytest.approx(np.sqrt(np.sum(stats.sem(generations, axis=1) ** 2)) / 12)


@pytest.mark.parametrize("k", [0, 15, 20])
def test_robust_is_wilson_where_only_the_binomial_bound_is_known(k):
    ci = simkit.interval(simkit.Outcomes(np.arange(20) < k), target="these_prompts")
    np.testing.assert_allclose(limits(ci), stats.binomtest(k, 20).proportion_ci(method="wilson"), atol=1e-12)
