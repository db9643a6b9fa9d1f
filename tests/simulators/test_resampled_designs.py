"""Resampling suites, crossed factors and gold labels. Each real cell has a score of its own, to be traced."""

import numpy as np
import pandas as pd
import pytest

import simkit
from simkit.simulators.resample import OwnPrompts, ResampledClusters
from tests.helpers import AVERAGES


def cells(shared=False, complete=False):
    """Two benchmarks of unequal clusters and one with a single label, each crossed with templates."""
    sizes = {"a": [1, 2, 4], "b": [3, 1, 2, 2], "lone": [5]}
    rows = [
        (name, f"{name}{cluster}", f"{name}{cluster}.{prompt}", f"{'' if shared else name}t{value}")
        for name, own in sizes.items()
        for cluster, size in enumerate(own)
        for prompt in range(size)
        for value in range(3 if shared or name != "b" else 2)
    ]
    table = pd.DataFrame(rows, columns=["benchmark", "cluster", "prompt", "template"])
    table = table.sample(frac=1 if complete else 0.8, random_state=1, ignore_index=True)
    return table.assign(score=np.random.default_rng(0).permutation(len(table)) + 1.0)


def outcomes(table, **more):
    labels = {"crossed": table["template"], "benchmarks": table["benchmark"], "prompts": table["prompt"]}
    labels = {key: each.to_numpy(str) for key, each in labels.items()}
    clusters = table["cluster"].to_numpy(str)
    return simkit.Outcomes(table["score"], 1, clusters, bounds=(0, 100), **labels, **more)


def traced(table, data):
    """Join one replication's cells to the real ones that they came from."""
    labels = {f"new_{name}": getattr(data, name) for name in ("clusters", "crossed", "prompts", "benchmarks")}
    return pd.DataFrame({"score": data.scores, **labels}).merge(table, on="score")


def suite_score(table, average, cluster="cluster", prompt="prompt"):
    unit = table[cluster].astype(str).where(table["benchmark"] != "lone", table[prompt].astype(str))
    groups = [table["benchmark"], unit] if average == "macro" else [table["benchmark"]]
    return table["score"].groupby(groups).mean().groupby("benchmark").mean().mean()


@pytest.mark.parametrize("shared", [False, True])
def test_each_drawn_label_stands_for_one_real_level_and_missing_cells_stay_missing(shared):
    table = cells(shared)
    draw = ResampledClusters(data=outcomes(table))(20, np.random.default_rng(0))
    assert draw.outcomes.benchmark_layout.codes.ndim == draw.outcomes.crossed_layout.codes.ndim == 1
    assert draw.outcomes.crossed_layout.count == (3 if shared else 8)
    assert draw.outcomes.layout.count == 3 + 4 + 1
    for replication in range(20):
        found = traced(table, draw.single(replication).outcomes)
        for new, real in (("clusters", "cluster"), ("crossed", "template"), ("prompts", "prompt")):
            assert found.groupby(f"new_{new}")[real].nunique().max() == 1
        assert found.groupby("new_prompts")["new_clusters"].nunique().max() == 1
        prompts, values = (
            found[each].drop_duplicates() for each in (["new_prompts", "prompt"], ["new_crossed", "template"])
        )
        assert len(found) == len(prompts.merge(table).merge(values))
    for average in AVERAGES:
        assert draw.truth.value(average=average) == pytest.approx(suite_score(table, average))


@pytest.mark.parametrize("prompts", [None, 2])
@pytest.mark.parametrize("average", AVERAGES)
def test_the_truth_for_new_clusters_is_the_score_of_a_huge_draw(prompts, average):
    data = outcomes(cells(complete=average == "macro" and bool(prompts)))
    simulator = ResampledClusters(data=data, clusters=40, crossed_values=20, prompts=prompts)
    draw = simulator(100, np.random.default_rng(0))
    means = draw.outcomes.mean(average)
    assert means.mean() == pytest.approx(draw.truth.value(average=average), abs=4 * means.std() / 10)


@pytest.mark.parametrize("average", AVERAGES)
def test_the_truth_for_new_prompts_is_the_score_of_very_many_prompts(average):
    table = cells().query("benchmark != 'lone'")
    draw = ResampledClusters(data=outcomes(table), prompts=4000)(5, np.random.default_rng(0))
    truth = draw.truth.value("new_prompts", average)
    assert np.ptp(truth) > 3
    np.testing.assert_allclose(draw.outcomes.mean(average), truth, atol=0.4)


def test_own_prompts_keep_the_clusters_and_values_and_their_truth_is_the_files():
    table = cells()
    draw = OwnPrompts(data=outcomes(table), times=500)(4, np.random.default_rng(0))
    assert traced(table, draw.single(0).outcomes).groupby("template")["new_crossed"].nunique().max() == 1
    assert draw.truth.value("new_prompts") == pytest.approx(suite_score(table, "micro"))
    np.testing.assert_allclose(draw.outcomes.mean(), suite_score(table, "micro"), atol=0.6)


def test_clusters_that_benchmarks_share_are_drawn_once_and_no_benchmark_is_left_empty():
    data = simkit.Outcomes([1, 2, 3, 11, 12], 1, [0, 1, 2, 0, 1], benchmarks=[0, 0, 0, 1, 1], bounds=(0, 20))
    drawn = ResampledClusters(data=data)(300, np.random.default_rng(0)).outcomes
    first, second = (drawn.layout.total(drawn.scores * (drawn.benchmarks == each)) for each in (0, 1))
    np.testing.assert_array_equal(second, np.where(first < 3, first + 10, 0))
    assert np.isfinite(drawn.mean()).all()


@pytest.mark.parametrize("by", ["prompts", "clusters"])
def test_gold_is_hidden_at_random_and_the_truth_is_the_gold_score(by):
    judge, clusters = np.arange(40) / 40, np.arange(40) // 4
    data = simkit.Outcomes([judge, judge], 1, clusters, gold=[judge / 2, judge / 4])
    draw = ResampledClusters(data=data, gold_share=0.2, gold_by=by)(400, np.random.default_rng(0))
    labelled = ~np.isnan(draw.outcomes.gold)
    assert (labelled.sum(axis=-1) == 8).all()
    assert (labelled[:, 0] == labelled[:, 1]).all()
    assert np.isin(labelled.reshape(-1, 4).sum(axis=1), [0, 4]).all() == (by == "clusters")
    np.testing.assert_allclose(labelled[:, 0].mean(axis=0), 0.2, atol=0.08)
    np.testing.assert_allclose(draw.outcomes.gold[labelled], (draw.outcomes.scores / [[2], [4]])[labelled])
    np.testing.assert_allclose(draw.truth.value(), [judge.mean() / 2, judge.mean() / 4])


def test_with_partial_gold_the_labelled_prompts_are_the_population():
    data = simkit.Outcomes([1, 1, 1, 0, 0, 0], 1, [0, 0, 1, 1, 2, 2], gold=[1, np.nan, 0, np.nan, 0, 0])
    simulator = ResampledClusters(data=data)
    draw = simulator(50, np.random.default_rng(0))
    assert draw.truth.value() == 0.25
    assert not np.isnan(draw.outcomes.gold[draw.outcomes.trials > 0]).any()
    assert "Only 4 of 6 prompts have a gold label" in simulator.notes[0]
