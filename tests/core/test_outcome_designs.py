"""Outcomes with a crossed factor, benchmarks, gold labels and scores in their own units."""

import gc
import weakref

import numpy as np
import pytest

import simkit
from simkit import Outcomes
from simkit.core.units import Units

NAN, INF = np.nan, np.inf
EVERYTHING = Outcomes(
    [8, 18, 3, 5, 10, 1],
    [1, 2, 1, 1, 1, 1],
    ["a", "a", "b", "b", "c", "c"],
    crossed=["x", "y"] * 3,
    benchmarks=["chat"] * 4 + ["code"] * 2,
    gold=[7, NAN, NAN, 4, NAN, 2],
    bounds=(1, 10),
    variances=[NAN, 2, NAN, NAN, NAN, NAN],
)


def test_a_suite_is_the_mean_of_its_benchmarks_under_either_average():
    data = Outcomes([1, 1, 1, 0, 0, 1], 1, list("aaabcc"), benchmarks=list("xxxxyy"))
    assert data.mean() == (0.75 + 0.5) / 2
    assert data.mean("macro") == (0.5 + 0.5) / 2
    assert data.weights("macro") == pytest.approx([1 / 12, 1 / 12, 1 / 12, 1 / 4, 1 / 4, 1 / 4])


def test_a_model_that_lacks_a_benchmark_has_no_average_even_without_its_absent_prompts():
    data = Outcomes([[1, 0, 1], [1, 0, 0]], [[1, 1, 1], [1, 1, 0]], benchmarks=["x", "x", "y"])
    assert data.mean() == pytest.approx([0.75, NAN], nan_ok=True)
    assert np.isnan(data[1].without_absent().mean())
    assert data[1].take([0, 1]).mean() == 0.5


def test_a_benchmark_with_one_cluster_label_has_its_prompts_as_clusters():
    data = Outcomes([1] * 7, 1, list("aabbccc"), benchmarks=list("xxxxyyy"))
    assert [int(part.summary.clusters) for part in data.by_benchmark] == [2, 3]


def test_without_labels_the_kth_cell_under_each_crossed_value_is_one_prompt_and_one_cluster():
    data = Outcomes([1] * 6, crossed=list("xxxyyy"))
    assert data.prompts.tolist() == data.clusters.tolist() == [0, 1, 2, 0, 1, 2]


def test_prompts_with_the_same_label_in_two_clusters_are_two_prompts():
    data = Outcomes([1] * 4, 1, list("aabb"), crossed=list("xyxy"), prompts=[1, 1, 1, 1])
    assert data.prompts[0] == data.prompts[1] != data.prompts[2] == data.prompts[3]


def test_every_field_survives_take_concat_indexing_and_replace():
    part = Outcomes.concat([EVERYTHING[None], EVERYTHING.take([4, 5, 1])[None]])[1].without_absent()
    part = part.replace(clusters=part.clusters)
    assert part.scores.tolist() == [10, 1, 9]
    assert (part.crossed.tolist(), part.benchmarks.tolist(), part.bounds) == ([0, 1, 1], [1, 1, 0], (1, 10))
    assert part.gold == pytest.approx([NAN, 2, NAN], nan_ok=True)
    assert part.variances == pytest.approx([NAN, NAN, 2], nan_ok=True)


def test_new_scores_drop_the_variances_of_the_old():
    assert EVERYTHING.replace(successes=[2] * 6).variances is None


def test_an_absent_prompt_has_no_gold_label():
    assert np.isnan(Outcomes([1, 0], [1, 0], gold=[1, 1]).gold).tolist() == [False, True]


def test_scores_at_a_bound_may_be_summed_with_rounding():
    assert Outcomes([0.1 + 0.1 + 0.1], 3, bounds=(0, 0.1)).mean() == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"successes": [0, 5], "bounds": (1, 5)}, "from 1 to 5"),
        ({"successes": [1, INF], "bounds": (0, INF)}, "is inf"),
        ({"bounds": (1, 1)}, "lowest possible score"),
        ({"bounds": "01"}, "lowest possible score"),
        ({"bounds": (0, NAN)}, "lowest possible score"),
        ({"gold": [2, NAN]}, "gold holds 2"),
        ({"gold": [1, 0, 1]}, "shapes do not match"),
        ({"variances": [-1, 0]}, "variances holds -1"),
        ({"crossed": ["x", None]}, r"crossed\[1\] is missing"),
        ({"benchmarks": [1, NAN]}, r"benchmarks\[1\] is missing"),
        ({"prompts": [1, 2]}, "give crossed too"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(simkit.InputError, match=message):
        Outcomes(**{"successes": [1, 0], **arguments})


@pytest.mark.parametrize(("scores", "digits"), [([100, 700], 1), ([4, 8], 3), ([1e-5, 5e-5], 8), ([0, 0], 3)])
def test_decimals_follow_the_spread_of_the_scores(scores, digits):
    assert Units.of(np.array(scores, dtype=float), (0, INF), False).digits == digits


@pytest.mark.parametrize(
    "make", [lambda: Outcomes([1, 0, 1]), lambda: EVERYTHING.replace()], ids=["plain", "designed"]
)
def test_outcomes_are_freed_without_the_garbage_collector(make):
    data = make()
    simkit.interval(data), simkit.difference(data, data), data.mean()
    watched = weakref.ref(data)
    gc.disable()
    try:
        del data
        assert watched() is None
    finally:
        gc.enable()
