"""Suites, crossed factors, gold labels and own units. Each truth is checked by drawing very much of it."""

import numpy as np
import pytest
from scipy import special, stats

import simkit
from simkit.core.errors import InputError
from tests.helpers import AVERAGES

SUITE = {"benchmarks": 3, "benchmark_ratio": 2, "benchmark_spread": 3}
CROSSED = {"crossed_values": 3, "crossed_icc": 0.3, "crossed_interaction": 0.2, "missing_cells": 0.3}
UNEVEN = {"mean": 0.3, "size_spread": 0.6}
ONE = {"icc": 0.3, "prompt_icc": 0.3, **UNEVEN}
DESIGNS = [
    ("beta", ONE | SUITE),
    ("two_point", ONE | CROSSED | {"crossed_shape": "two_point"}),
    ("logit_normal", ONE | SUITE | CROSSED | {"units": "rubric", "crossed_shape": "logit_normal"}),
    ("mixture", ONE | SUITE | CROSSED | {"crossed_shared": False, "units": "penalty", "magnitude": 5}),
    ("beta", ONE | {"units": "lognormal", "score_cv": 0.3, "runaway": 0.2, "runaway_factor": 3}),
    ("beta", ONE | {"parts": 4, "benchmarks": 2}),
    ("fixed", {"thetas": [0.1, 0.2, 0.9], "size_spread": 0.6, "prompt_icc": 0.3, "units": "gamma"}),
    ("leaderboard", UNEVEN | SUITE | CROSSED | {"models": 2, "gap": 0.2, "benchmark_by_model": 4}),
    ("irt", UNEVEN | SUITE | CROSSED | {"models": 2, "units": "rubric", "top_grade": 5}),
]


def drawn(name, replications=1, **settings):
    return simkit.simulate(name, replications=replications, rng=0, **settings)


@pytest.mark.parametrize(("name", "settings"), DESIGNS)
@pytest.mark.parametrize(
    ("target", "size"),
    [("these_prompts", {"prompts": 2, "generations": 800}), ("new_prompts", {"prompts": 1500})],
)
def test_the_score_approaches_each_replications_truth(name, settings, target, size):
    draw = drawn(name, 12, clusters=3, **size, **settings)
    for average in AVERAGES:
        truth = draw.truth.value(target, average)
        errors = draw.outcomes.mean(average) - truth
        assert np.sqrt(np.mean(errors**2)) < 0.04 * truth.mean()
        if name != "fixed" or (target, average) != ("new_prompts", "macro"):
            assert errors.std() < 0.3 * truth.std(axis=0).min()


@pytest.mark.parametrize(("name", "settings"), DESIGNS)
def test_the_score_is_unbiased_for_new_clusters(name, settings):
    draw = drawn(name, 2500, clusters=3, prompts=3, **settings)
    for average in AVERAGES:
        errors = draw.outcomes.mean(average) - draw.truth.value("new_clusters", average)
        assert (np.abs(errors.mean(axis=0)) < 4 * stats.sem(errors)).all()


def test_a_suite_with_large_hard_clusters_has_the_micro_truth_of_many_clusters():
    draw = drawn("beta", 20, clusters=1000, prompts=5, size_link=0.9, **ONE, **SUITE)
    assert draw.truth.value(average="micro") < 0.25
    for average in AVERAGES:
        means = draw.outcomes.mean(average)
        assert means.mean() == pytest.approx(draw.truth.value(average=average), abs=4 * stats.sem(means))


def test_a_suites_benchmarks_have_the_sizes_and_scores_that_were_asked_for():
    draw = drawn("beta", clusters=4, prompts=2, icc=0, mean=0.9, **SUITE | {"benchmark_ratio": 4})
    assert [part.layout.count for part in draw.outcomes.by_benchmark] == [4, 8, 16]
    thetas = np.unique(draw.truth.thetas)
    assert np.diff(special.logit(thetas)) == pytest.approx([1.5, 1.5])
    assert thetas.mean() == pytest.approx(0.9) == draw.truth.value()


@pytest.mark.parametrize("shape", ["beta", "logit_normal", "two_point"])
def test_crossed_values_have_their_variance_and_share_the_prompts(shape):
    settings = {"crossed_icc": 0.2, "crossed_interaction": 0, "crossed_shape": shape, "prompt_icc": 0.2}
    draw = drawn("beta", 100, clusters=100, prompts=2, crossed_values=40, mean=0.3, **settings)
    thetas = draw.truth.thetas.reshape(100, 200, 40)
    assert draw.outcomes.prompts[0].reshape(200, 40)[:, 7].tolist() == list(range(200))
    assert thetas.mean(axis=1).var() == pytest.approx(0.2 * 0.3 * 0.7, rel=0.1)
    assert (thetas.max(axis=1) == 0).any() == (shape == "two_point")
    easiest = thetas[0][:, np.argsort(thetas[0].mean(axis=0))[-2:]]
    assert np.corrcoef(easiest.T)[0, 1] == pytest.approx(1)


def test_the_interaction_and_the_missing_cells_are_as_large_as_asked():
    draw = drawn("beta", 300, icc=0, mean=0.5, prompts=1, **CROSSED | {"crossed_icc": 0})
    present = draw.outcomes.trials > 0
    assert present.mean() == pytest.approx(0.7, abs=0.015)
    assert draw.truth.thetas[present].var() == pytest.approx(0.2 * 0.25, rel=0.05)


@pytest.mark.parametrize(("own", "correlation"), [(0, 1), (1, 0)])
def test_models_share_as_much_of_a_values_difficulty_as_asked(own, correlation):
    draw = drawn("leaderboard", models=2, gap=0, prompts=2, crossed_values=1000, crossed_by_model=own)
    by_value = draw.outcomes.crossed_layout.total(draw.truth.thetas[0])
    assert np.corrcoef(by_value)[0, 1] == pytest.approx(correlation, abs=0.1)


@pytest.mark.parametrize(
    ("settings", "variance"),
    [
        ({"units": "rubric", "top_grade": 5}, 4 * 0.4 * 0.6),
        ({"parts": 5, "benchmarks": 2, "benchmark_spread": 0}, 0.4 * 0.6 / 5),
        ({"units": "lognormal", "magnitude": 10, "score_cv": 0.5}, 2**2),
        ({"units": "gamma", "magnitude": 10, "score_cv": 0.5}, 2**2),
        ({"units": "penalty", "magnitude": 10, "score_cv": 0.5}, 0.4 * 125 - 4**2),
    ],
)
def test_own_units_keep_the_variance_between_generations(settings, variance):
    data = drawn("beta", 40, mean=0.4, icc=0, generations=3, **settings).outcomes
    assert data.variances.mean() == pytest.approx(variance, rel=0.05)
    assert data.scores.var() == pytest.approx(variance / 3, rel=0.05)
    assert data.replace(successes=data.successes).bounds == data.bounds


@pytest.mark.parametrize(
    ("settings", "gold", "judged"),
    [
        ({}, 0.3, 0.3 * 0.8 + 0.7 * 0.1),
        ({"units": "rubric"}, 1 + 9 * 0.3, 1 + 9 * (0.3 * 0.8 + 0.7 * 0.1)),
        ({"units": "penalty", "magnitude": 5}, 5 * 0.3, 5 * (0.3 * 0.8 + 0.7 * 0.1)),
    ],
)
def test_gold_is_the_true_score_on_as_many_prompts_as_asked(settings, gold, judged):
    judge = {"false_positive": 0.1, "false_negative": 0.2, "judge_icc": 0.2, "gold_labels": 151}
    draw = drawn("beta", 400, mean=0.3, clusters=10, **SUITE | {"benchmark_spread": 0}, **judge, **settings)
    data = draw.outcomes
    assert (np.isfinite(data.gold).sum(axis=-1) == 151).all()
    assert draw.truth.value() == pytest.approx(gold)
    assert [np.nanmean(data.gold), data.mean().mean()] == pytest.approx([gold, judged], rel=0.03)


def test_the_judges_errors_depend_on_the_cluster_and_the_model():
    judge = {"false_positive": 0.2, "judge_icc": 0.5, "judge_favour": 0.25, "gold_share": 1}
    data = drawn("leaderboard", 30, models=2, mean=0.1, prompts=300, **judge).outcomes
    rates = data.layout.total(data.scores * (1 - data.gold)) / data.layout.total(1 - data.gold)
    assert rates[:, 1].mean() == pytest.approx(0.2, abs=0.04)
    assert rates[:, 1].var() == pytest.approx(0.5 * 0.2 * 0.8, rel=0.25)
    assert np.abs(rates[:, 0] - (0.25 + 0.75 * rates[:, 1])).mean() < 0.03


def test_one_replication_keeps_every_field():
    draw = drawn("leaderboard", 3, generations=2, units="gamma", gold_share=0.3, **SUITE, **CROSSED)
    one, present = draw.single(2), draw.outcomes[2].present
    for name in ("gold", "variances", "crossed", "benchmarks", "scores"):
        np.testing.assert_array_equal(
            getattr(one.outcomes, name), getattr(draw.outcomes, name)[2][:, present]
        )
    assert one.outcomes.features == {"gold", "crossed", "benchmarks", "unbounded"}
    np.testing.assert_array_equal(one.truth.value("new_prompts"), draw.truth.value("new_prompts")[2])


@pytest.mark.parametrize(
    ("name", "settings", "mend"),
    [
        ("beta", {"crossed_icc": 0.2}, "add simulator.crossed_values"),
        ("beta", {"top_grade": 5}, "add simulator.units"),
        ("beta", {"gold_by": "clusters"}, "add simulator.gold_labels"),
        ("beta", {"gold_labels": 5, "gold_share": 0.1}, "leave one out"),
        ("beta", {"judge_favour": 0.1}, "one of several models"),
        ("beta", {"crossed_values": 3, "crossed_by_model": 0.5}, "there is one"),
        ("beta", {"crossed_values": 3, "size_link": 0.5, "size_spread": 1}, "no exact truth"),
        ("beta", {"benchmarks": 2, "dimensions": 8}, "is for one benchmark"),
        ("beta", {"benchmarks": 2, "clusters": 1}, "2 or more clusters"),
        ("beta", {"units": "tokens"}, "unknown choice for simulator.units"),
        ("beta", {"crossed_values": 100_000}, "the limit is"),
        ("fixed", {"benchmarks": 2}, "use simulator=beta"),
    ],
)
def test_settings_that_cannot_be_drawn_are_refused(name, settings, mend):
    with pytest.raises(InputError, match=mend):
        drawn(name, **settings)
