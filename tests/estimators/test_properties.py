"""What must hold for every method: symmetries, batching and degenerate data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simkit
from tests.helpers import AVERAGES, METHODS, TARGETS, from_counts, limits

every_method = pytest.mark.parametrize("method", METHODS)
questions = st.fixed_dictionaries({"target": st.sampled_from(TARGETS), "average": st.sampled_from(AVERAGES)})


@st.composite
def benchmarks(draw):
    """Successes in quarters, trials and labels."""
    most, step = draw(st.sampled_from([(1, 1), (5, 1), (1, 4), (3, 4)]))
    prompt = st.integers(1, most).flatmap(
        lambda n: st.tuples(st.integers(0, n * step), st.just(n), st.integers(0, 5))
    )
    successes, trials, labels = np.array(draw(st.lists(prompt, min_size=2, max_size=30))).T
    return successes / step, trials, labels


def found(method, question, *arrays):
    ci = simkit.interval(simkit.Outcomes(*arrays), method, rng=0, **question)
    return np.array([ci.low, ci.estimate, ci.high])


def assert_same(first, second, method=""):
    np.testing.assert_allclose(first, second, atol=1e-6, rtol=0, err_msg=method)


def assert_same_for_every_method(question, arrays, others, methods=METHODS):
    for method in methods:
        assert_same(found(method, question, *arrays), found(method, question, *others), method)


@given(benchmarks(), questions, st.randoms())
def test_order_of_prompts(arrays, question, random):
    arrays = (*arrays[:2], np.unique(arrays[2], return_inverse=True)[1])
    order = random.sample(range(len(arrays[0])), len(arrays[0]))
    assert_same_for_every_method(question, arrays, [each[order] for each in arrays])


@given(benchmarks(), questions, st.permutations("abcdef"))
def test_relabelled_clusters(arrays, question, names):
    """For the bootstrap, another order of the clusters is another random resample, so the order is kept."""
    successes, trials, labels = arrays
    exact = [method for method in METHODS if method != "cluster_bootstrap"]
    for methods, new_names in (exact, names), (["cluster_bootstrap"], sorted(names)):
        renamed = successes, trials, np.array(new_names)[labels]
        assert_same_for_every_method(question, arrays, renamed, methods)


@given(benchmarks(), questions, st.lists(st.integers(0, 9), min_size=1, max_size=6))
def test_padding(arrays, question, extra):
    padding = np.zeros(len(extra)), np.zeros(len(extra), dtype=int), extra
    padded = [np.concatenate(pair) for pair in zip(arrays, padding, strict=True)]
    assert_same_for_every_method(question, arrays, padded)


@given(benchmarks(), questions)
def test_swapping_success_with_failure(arrays, question):
    successes, trials, labels = arrays
    for method in METHODS:
        swapped = found(method, question, trials - successes, trials, labels)
        assert_same(found(method, question, *arrays), 1 - swapped[::-1], method)


@given(benchmarks(), questions)
def test_limits_are_in_range_and_widen_with_the_level(arrays, question):
    for method in METHODS:
        narrow, wide = (found(method, question | {"confidence_level": each}, *arrays) for each in (0.8, 0.99))
        needs_clusters = (simkit.method(method).built_for or question["target"]) == "new_clusters"
        if needs_clusters and len(set(arrays[2])) == 1:
            assert np.isnan([wide[0], narrow[0], narrow[2], wide[2]]).all(), method
        else:
            assert (np.diff([0, wide[0], narrow[0], narrow[2], wide[2], 1]) >= -1e-12).all(), method


@every_method
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("settings", [{}, {"size_spread": 1, "generations": 3, "prompt_icc": 0.3}], ids=str)
def test_a_batch_equals_its_benchmarks_one_by_one(method, target, settings):
    flat = simkit.simulate(clusters=6, prompts=7, mean=0.7, replications=6, rng=0, **settings).outcomes
    successes, trials, labels = (
        np.reshape(a, (2, 3, -1)).copy() for a in (flat.successes, flat.trials, flat.clusters)
    )
    successes[0, 1, labels[0, 1] == 2] = trials[0, 1, labels[0, 1] == 2] = 0  # one has fewer clusters
    for average in AVERAGES:
        question = {"target": target, "average": average}
        if method == "cluster_bootstrap":
            question["resamples"] = 50_000
        batch = found(method, question, successes, trials, labels)
        for index in np.ndindex(2, 3):
            kept = trials[index] > 0
            single = found(method, question, successes[index][kept], trials[index][kept], labels[index][kept])
            noise = 0.05 * np.ptp(single) if method == "cluster_bootstrap" else 1e-7
            np.testing.assert_allclose(batch[:, *index], single, atol=noise, rtol=0, equal_nan=False)


@pytest.mark.parametrize(
    "method", ["cr0", "cr1", "cr2", "cluster_bootstrap", "korn_graubard", "hierarchical", "robust"]
)
def test_one_cluster_gives_no_interval_for_new_clusters(method):
    ci = simkit.interval(simkit.Outcomes([1, 0, 1, 1], clusters=0), method)
    assert np.isnan(limits(ci)).all()
    assert "needs at least 2 clusters" in ci.reason
    assert "new_prompts" in ci.reason


@every_method
@pytest.mark.parametrize("target", TARGETS)
def test_a_benchmark_without_results_has_a_reason_and_spoils_no_other(method, target):
    data = simkit.Outcomes([[0, 0, 0, 0], [1, 0, 1, 1]], [[0], [1]], [0, 0, 1, 1])
    ci = simkit.interval(data, method, target=target, rng=0)
    assert np.isnan([ci.estimate[0], ci.low[0], ci.high[0]]).all()
    assert list(ci.reason) == ["no prompt has a result", ""]
    assert ci.low[1] < ci.high[1]


@every_method
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("successes", [[0, 0, 0], [5, 5, 5], [5, 0, 5]], ids=str)
def test_no_spread_gives_a_width_or_a_warning(method, target, successes):
    ci = simkit.interval(from_counts(successes, [5, 5, 5]), method, target=target, rng=0)
    may_collapse = method in ("clt", "cr0", "cr1", "cr2", "cluster_bootstrap") and len(set(successes)) == 1
    assert "no width" in ci.warning if may_collapse else ci.width > 0.05


@every_method
def test_one_prompt(method):
    ci = simkit.interval(simkit.Outcomes([1]), method, target="these_prompts")
    needs_two = method in ("clt", "cr0", "cr1", "cr2", "cluster_bootstrap", "korn_graubard")
    assert "at least 2" in ci.reason if needs_two else ci.width > 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "wilsn"}, "did you mean 'wilson'"),
        ({"target": "all"}, "choose from new_clusters"),
        ({"average": "mean"}, "choose from micro"),
        ({"confidence_level": 95}, "below 1"),
        ({"rng": -1}, "seed"),
        ({"method": "clt", "prior": (1, 1)}, "unknown setting of clt"),
        ({"method": "beta_pooled", "prior": (0, 1)}, "above 0"),
        ({"method": lambda data, **_: (0, 1)}, "simkit.Interval"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(simkit.InputError, match=message):
        simkit.interval(simkit.Outcomes([1, 0]), **arguments)
