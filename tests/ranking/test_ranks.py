import numpy as np
import pytest
from scipy import special, stats

import simkit
from simkit.ranking import noise
from simkit.ranking.crossed import crossed_moves
from simkit.ranking.families import PairFamily
from simkit.ranking.noise import noise_flips
from simkit.ranking.pairs import all_pairs, holm
from simkit.ranking.ranks import best_first, ranks, spread
from tests.helpers import allowance


def test_holm_agrees_with_statsmodels_and_skips_absent_tests(monkeypatch):
    from statsmodels.stats.multitest import multipletests

    monkeypatch.setattr("gc.collect", lambda: 0)  # statsmodels calls it each time, which takes a second
    p = np.random.default_rng(0).random((3, 12)) ** 3
    p[1, [2, 7]] = np.nan
    for row, adjusted in zip(p, holm(p), strict=True):
        np.testing.assert_allclose(
            adjusted[~np.isnan(row)], multipletests(row[~np.isnan(row)], method="holm")[1]
        )
        assert np.isnan(adjusted[np.isnan(row)]).all()


def test_ranks_and_tau_agree_with_scipy_under_ties():
    reference, *others = np.random.default_rng(0).integers(0, 5, (30, 7)) / 4
    found = spread(reference, np.array(others)).measures
    np.testing.assert_array_equal(ranks(np.array(others)), stats.rankdata(-np.array(others), "min", axis=1))
    np.testing.assert_allclose(
        found["kendall_tau"], [stats.kendalltau(reference, row).statistic for row in others]
    )


def test_models_that_differ_by_rounding_keep_their_order():
    scores = np.array([np.nan, 0.3, 0.1 + 0.2, 0.9, 0.3 + 1e-12, np.nan, 0.3 + 1e-10])
    assert best_first(scores).tolist() == [3, 6, 1, 2, 4, 0, 5]


def test_scores_that_differ_in_the_twelfth_decimal_tie_whatever_their_size():
    scores = np.arange(100)[:, None] / 100
    assert (ranks(scores + np.array([0, 1e-12])) == [1, 1]).all()
    assert (ranks(scores + np.array([0, 1e-11])) == [2, 1]).all()


def test_spread_counts_ranks_and_flips():
    found = spread(np.array([0.3, 0.2, 0.1]), np.array([[0.3, 0.2, 0.1], [0.1, 0.2, 0.2]]))
    np.testing.assert_array_equal(found.rank_chances, [[0.5, 0, 0.5], [0.5, 0.5, 0], [0.5, 0, 0.5]])
    np.testing.assert_allclose(found.measures["flip_rate"], [0, 2 / 3])
    np.testing.assert_array_equal(found.measures["top_changes"], [0, 1])
    assert (found.beat_chances[1, 0], found.beat_chances[2, 1]) == (0.5, 0)


def test_rank_intervals_separate_only_clear_gaps():
    outcomes = simkit.simulate("leaderboard", scores=[0.3, 0.9, 0.3, 0.6], rng=0).outcomes
    family = PairFamily(outcomes, all_pairs(outcomes, simkit.difference), "new_clusters", "micro")
    low, high = family.rank_limits(0.999)
    assert (low.tolist(), high.tolist()) == ([3, 1, 3, 2], [4, 1, 4, 2])


@pytest.mark.parametrize("interaction_sd", [0, 1])
def test_noise_explains_the_flips_only_without_strengths_by_cluster(interaction_sd, monkeypatch):
    # The test is exact with any number of weightings.
    monkeypatch.setattr("simkit.ranking.noise._COMPARISONS", 20_000)
    settings = {"clusters": 10, "prompts": 40, "size_spread": 0.5, "models": 8, "gap": 0.03}
    draw = simkit.simulate("leaderboard", interaction_sd=interaction_sd, replications=40, rng=0, **settings)
    rng, rejected = np.random.default_rng(1), []
    for index in range(40):
        outcomes = draw.single(index).outcomes
        shares = outcomes.weights()[0] @ np.eye(10)[outcomes.clusters[0]]
        rejected.append(noise_flips(outcomes, "micro", (0, 1), 10 * shares, rng).p_value <= 0.05)
    assert np.mean(rejected) > 0.8 if interaction_sd else np.mean(rejected) < 0.05 + allowance(0.05, 40)


def crossed_outcomes(rng, interaction_sd):
    """Ten models on 60 prompts under 5 values, which differ greatly in difficulty."""
    logits = rng.normal(-1, 1, (10, 1, 1)) + rng.normal(size=(60, 1)) + rng.normal(0, 2, 5)
    logits = logits + rng.normal(0, interaction_sd, (10, 1, 5))
    passes = (rng.random(logits.shape) < special.expit(logits)).reshape(10, -1)
    return simkit.Outcomes(passes, crossed=np.tile(np.arange(5), 60))


@pytest.mark.parametrize("interaction_sd", [0, 1])
def test_reversals_between_crossed_values_exceed_the_shuffles_only_with_an_interaction(interaction_sd):
    rng, rejected = np.random.default_rng(0), []
    for _ in range(60):
        sizes = crossed_moves(crossed_outcomes(rng, interaction_sd), "micro", 19, rng)[None].flip_sizes.mean(
            1
        )
        rejected.append(sizes[0] > sizes[1:].max())
    assert np.mean(rejected) > 0.8 if interaction_sd else np.mean(rejected) < 0.05 + allowance(0.05, 60)


def test_a_benchmarks_noise_has_the_variance_of_both_drawn_factors():
    rng, variances = np.random.default_rng(0), []
    labels = {"crossed": np.tile(np.arange(6), 20), "benchmarks": np.zeros(120, dtype=int)}
    for _ in range(60):
        scores = rng.normal(size=(8, 20, 1)) + rng.normal(0, 0.7, (8, 1, 6)) + rng.normal(0, 3, (8, 20, 6))
        suite = simkit.Outcomes(scores.reshape(8, -1), bounds=(-np.inf, np.inf), **labels)
        drawn = noise._sampling_noise(suite, "micro", suite.mean()[:, None], rng)
        variances.append((drawn + noise._crossed_noise(suite, "micro", rng)).var(axis=1, ddof=1).mean())
    assert np.mean(variances) == pytest.approx(1 / 20 + 0.7**2 / 6 + 3**2 / 120, abs=4 * stats.sem(variances))


@pytest.mark.parametrize(("bounds", "link"), [((0, np.inf), np.exp), ((-np.inf, np.inf), np.positive)])
def test_the_null_of_unbounded_scores_fits_means_without_interaction_exactly(bounds, link):
    means = link(np.add.outer([0.0, 1, 3], [-2, 0, 0.5, 4]))
    np.testing.assert_allclose(
        noise._fit_without_interaction(means, np.arange(1, 5) / 10, bounds), means, atol=1e-12
    )
