import numpy as np
import pytest
from scipy import integrate, special, stats

import simkit
from simkit.simulators.shapes import logit_normal_parameters
from tests.helpers import AVERAGES, TARGETS

every_simulator = pytest.mark.parametrize("simulator", ["beta", "logit_normal", "two_point", "mixture"])


def assert_mean(values, expected):
    assert abs(np.mean(values) - expected) <= 4 * stats.sem(values) + 1e-12


@every_simulator
@pytest.mark.parametrize(
    ("mean", "icc", "prompt_icc"), [(0.8, 0.1, 0), (0.3, 0.6, 0.4), (0.97, 0, 0.2), (0.5, 0.2, 1)]
)
def test_outcomes_have_the_mean_and_both_iccs(simulator, mean, icc, prompt_icc):
    settings = {"mean": mean, "icc": icc, "prompt_icc": prompt_icc}
    draw = simkit.simulate(
        simulator, clusters=1, prompts=2, generations=2, replications=200_000, rng=0, **settings
    )
    k = draw.outcomes.successes
    assert_mean(k[:, 0] / 2, mean)
    assert_mean(k[:, 0] * k[:, 1] / 4, mean**2 + icc * mean * (1 - mean))
    assert_mean(k[:, 0] == 2, mean**2 + (icc + (1 - icc) * prompt_icc) * mean * (1 - mean))


@pytest.mark.parametrize(("mean", "icc"), [(0.5, 0.01), (0.99, 0.3), (0.02, 0.9), (0.7, 0.99)])
def test_logit_normal_is_solved_exactly(mean, icc):
    location, scale = logit_normal_parameters(mean, icc)
    first, second = (
        integrate.quad(
            lambda z, p=p: special.expit(location + scale * z) ** p * stats.norm.pdf(z),
            *(-12, 12),
            points=np.clip((np.array([-30, 0, 30]) - location) / scale, -11, 11),
        )[0]
        for p in (1, 2)
    )
    np.testing.assert_allclose([first, (second - first**2) / (mean * (1 - mean))], [mean, icc], rtol=1e-6)


def test_two_point_has_two_points():
    thetas = simkit.simulate("two_point", clusters=1, icc=0.5, replications=200, rng=0).truth.value(
        "new_prompts"
    )
    np.testing.assert_allclose(np.unique(thetas), [0, 0.9])


@pytest.mark.parametrize("extreme", [0, 1])
def test_mixture_has_its_share_of_extreme_clusters(extreme):
    settings = {"mean": abs(extreme - 0.8), "icc": 0.2, "extreme": extreme, "extreme_part": 0.75}
    draw = simkit.simulate("mixture", clusters=1, replications=50_000, rng=0, **settings)
    thetas = draw.truth.value("new_prompts")
    assert_mean(thetas == extreme, 1 - 0.8 / (0.8 + 0.15 * 0.2))  # two_point's share at icc 0.15
    assert_mean((thetas - settings["mean"]) ** 2, 0.2 * 0.16)


@every_simulator
@pytest.mark.parametrize("link", [0, 0.7, -1])
def test_pooled_sizes_are_drawn_anew_and_can_go_with_difficulty(simulator, link):
    settings = {"size_pool": [2, 2, 5, 30], "clusters": 6, "size_link": link, "icc": 0.3}
    draw = simkit.simulate(simulator, replications=5000, rng=0, **settings)
    summary = draw.outcomes.summary
    assert set(summary.sizes.ravel()) == {2, 5, 30}
    assert_mean(summary.sizes.ravel() == 2, 0.5)
    assert_mean((summary.totals - draw.truth.value() * summary.sizes).ravel(), 0)


def test_parts_give_fractional_scores_of_less_variance():
    outcomes = simkit.simulate(icc=0, generations=2, parts=5, replications=50, rng=0).outcomes
    assert set(outcomes.trials.ravel()) == {2}
    assert_mean((outcomes.scores.ravel() - 0.8) ** 2, 0.16 / 10)


def test_listed_sizes():
    outcomes = simkit.simulate(sizes=[3, 1, 5], generations=4, rng=0).outcomes
    assert np.bincount(outcomes.clusters).tolist() == [3, 1, 5]
    assert set(outcomes.trials) == {4}


def test_lognormal_sizes_are_drawn_anew_and_packed_to_the_left():
    outcomes = simkit.simulate(clusters=5, prompts=100, size_spread=0.5, replications=4000, rng=0).outcomes
    sizes = outcomes.summary.sizes
    assert_mean(sizes[:, 0], 100)
    assert np.log(sizes).std() == pytest.approx(0.5, abs=0.01)
    assert outcomes.shape[-1] == sizes.sum(axis=1).max()
    assert (np.diff(outcomes.trials, axis=1) <= 0).all()
    assert not outcomes.successes[outcomes.trials == 0].any()


@every_simulator
@pytest.mark.parametrize(("link", "prompts"), [(0.5, 3), (-1, 1), (0.9, 10)])
def test_linked_sizes_part_micro_from_macro(simulator, link, prompts):
    settings = {"clusters": 50, "prompts": prompts, "icc": 0.3, "size_spread": 1, "size_link": link}
    draw = simkit.simulate(simulator, replications=2000, rng=0, **settings)
    summary, micro = draw.outcomes.summary, draw.truth.value("new_clusters", "micro")
    assert summary.sizes.min() == 1
    assert (0.8 - micro) * np.sign(link) > 0.01
    assert_mean((summary.totals - micro * summary.sizes).ravel(), 0)
    assert_mean(summary.means.ravel(), draw.truth.value("new_clusters", "macro"))


def test_the_linked_truth_matches_its_closed_form_for_large_clusters():
    """Weighting by a lognormal size shifts the normal difficulty by sigma × link."""
    truth = simkit.simulate(
        "two_point", clusters=1, prompts=2000, icc=0.5, size_spread=0.8, size_link=0.5
    ).truth
    assert truth.value() == pytest.approx(0.9 * stats.norm.cdf(stats.norm.ppf(0.8 / 0.9) - 0.4), abs=1e-7)


@every_simulator
def test_each_target_is_the_expectation_of_the_next(simulator):
    settings = {
        "clusters": 4,
        "prompts": 3,
        "size_spread": 1,
        "icc": 0.2,
        "prompt_icc": 0.3,
        "generations": 10**6,
    }
    draw = simkit.simulate(simulator, replications=10_000, rng=0, **settings)
    for average in AVERAGES:
        population, clusters, prompts = (draw.truth.value(target, average) for target in TARGETS)
        np.testing.assert_allclose(draw.outcomes.mean(average), prompts, atol=0.002)
        assert_mean((prompts - clusters) * clusters, 0)
        assert_mean(clusters, population)
        assert np.std(prompts - clusters) > 0.03


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"icc": 1.5}, "simulator.icc is 1.5"),
        ({"icc": float("nan")}, "simulator.icc is nan"),
        ({"clusters": 0}, "simulator.clusters is 0"),
        ({"prompts": 2.5}, "whole number"),
        ({"mean": 1}, "below 1"),
        ({"sizes": []}, "list each"),
        ({"sizes": [3], "size_pool": [3]}, "leave out simulator.size_pool"),
        ({"size_pool": [3], "prompts": 3}, "leave out simulator.prompts"),
        ({"parts": 2, "false_positive": 0.1}, "leave out simulator.parts"),
        ({"sizes": [3, 0]}, "a size"),
        ({"sizes": [3, 4], "clusters": 5}, "leave out simulator.clusters"),
        ({"sizes": [3, 4], "size_spread": 1}, "leave out simulator.size_spread"),
        ({"clustres": 3}, "did you mean 'clusters'"),
        ({"clusters": 10**6, "prompts": 10**6}, "limit is 10,000,000"),
        ({"replications": 10**7}, "limit of 200,000,000"),
    ],
)
def test_impossible_settings(settings, message):
    with pytest.raises(simkit.InputError, match=message):
        simkit.simulate(**settings)
