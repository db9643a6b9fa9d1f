import numpy as np
import pytest
from scipy import stats

import simkit
from tests.helpers import AVERAGES, TARGETS


def assert_means(values, expected):
    assert (np.abs(values.mean(axis=0) - expected) <= 4 * stats.sem(values)).all()


@pytest.mark.parametrize(
    "settings",
    [{}, {"prompt_sd": 4, "interaction_sd": 2}, {"size_spread": 1, "redundant": 2, "overweight": 3}],
    ids=str,
)
def test_scores_and_every_truth_have_the_asked_means(settings):
    scores = [0.97, 0.5, 0.52]
    draw = simkit.simulate(
        "leaderboard", scores=scores, clusters=4, prompts=5, replications=6000, rng=0, **settings
    )
    for average in AVERAGES:
        population, clusters, prompts = (draw.truth.value(target, average) for target in TARGETS)
        np.testing.assert_array_equal(population, scores)
        assert_means(clusters, scores)
        assert_means((prompts - clusters) * clusters, 0)
        assert_means((draw.outcomes.mean(average) - prompts) * prompts, 0)


def test_redundant_clusters_copy_the_first_and_overweight_enlarges_it():
    settings = {
        "clusters": 4,
        "prompts": 2,
        "prompt_sd": 0,
        "generations": 10**6,
        "redundant": 1,
        "overweight": 3,
    }
    summary = simkit.simulate("leaderboard", rng=0, **settings).outcomes.summary
    assert summary.sizes.reshape(-1, 4)[0].tolist() == [6, 2, 2, 2]
    np.testing.assert_allclose(summary.means[:, 3], summary.means[:, 0], atol=0.002)
    assert np.abs(summary.means[:, 2] - summary.means[:, 0]).max() > 0.02


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": 2, "mean": 0.99, "gap": 0.02}, "would be 1.01"),
        ({"models": 1}, "from 2"),
        ({"scores": [0.5, 0.6], "gap": 0.1}, "leave out simulator.gap"),
        ({"redundant": 30}, "from 0 to 29"),
        ({"models": 1000, "gap": 0, "prompts": 1000}, "limit is 10,000,000"),
    ],
)
def test_impossible_settings(settings, message):
    with pytest.raises(simkit.InputError, match=message):
        simkit.simulate("leaderboard", **settings)
