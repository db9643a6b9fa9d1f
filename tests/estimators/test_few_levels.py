"""Tests of differences where part of the variance rests on a few clusters or crossed values."""

import numpy as np
import pytest
from scipy import stats

import simkit
from simkit.estimators.few_levels import BehrensFisher
from simkit.ranking.families import PairFamily
from simkit.ranking.pairs import all_pairs
from tests.helpers import allowance

MODELS, REPLICATIONS = 8, 400


@pytest.mark.parametrize("df", [1, 2.5, 29])
@pytest.mark.parametrize("rest", [0.01, 3])
def test_the_behrens_fisher_tail_is_that_of_a_t_plus_a_normal(df, rest):
    expected = 2 * stats.norm.expect(lambda z: stats.t.sf((7 - rest**0.5 * z) / 2**0.5, df))
    test, statistic = BehrensFisher(np.array(2 / (2 + rest)), np.array(df)), np.array(7 / np.sqrt(2 + rest))
    assert test.p_value(statistic) == pytest.approx(expected, rel=1e-3)
    assert test.quantile(1 - expected) == pytest.approx(statistic, rel=1e-3)


def tied_models(design):
    """Normal scores of equal models, each with its own effect of each of three levels."""
    rng, levels, half = np.random.default_rng(0), np.arange(120) % 3, np.arange(120) // 60
    effects = rng.normal(0, 0.05, (REPLICATIONS, MODELS, 3))[..., levels]
    noise = rng.normal(0.5, 0.07, effects.shape)
    if design == "suite":
        clusters = np.where(half, np.arange(120), levels)
        return simkit.Outcomes(np.clip(noise + effects * (1 - half), 0, 1), 1, clusters, benchmarks=half)
    benchmarks = np.arange(120) // 30 if design == "shared" else None
    scores = np.clip(noise + effects, 0, 1)
    return simkit.Outcomes(scores, 1, np.arange(120) // 3, crossed=levels, benchmarks=benchmarks)


@pytest.mark.parametrize("design", ["suite", "crossed", "shared"])
def test_tied_models_keep_every_rank_when_a_factor_has_three_levels(design):
    data = tied_models(design)
    pairs = all_pairs(data, simkit.difference)
    covered = (PairFamily(data, pairs, "new_clusters", "micro").rank_limits(0.95)[0] == 1).all(axis=1).mean()
    assert covered >= 0.95 - allowance(0.95, REPLICATIONS)
