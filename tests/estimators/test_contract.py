"""`check_estimator` passes every built-in method, and names the fault of each broken one."""

import random

import numpy as np
import pytest

import simkit
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.registry import METHODS


def leave_out_what_the_pins_ask(kind, monkeypatch):
    """The pins hold the 95% level, and show that a method built for one target ignores the others."""
    monkeypatch.setattr("simkit.estimators.contract._LEVELS", (0.8, 0.99))
    if kind.built_for:
        monkeypatch.setattr("simkit.estimators.contract.TARGETS", [kind.built_for])


@pytest.mark.parametrize("name", METHODS)
def test_every_method_for_a_score_passes(name, monkeypatch):
    leave_out_what_the_pins_ask(METHODS[name], monkeypatch)
    assert simkit.check_estimator(name) is None


@pytest.mark.parametrize("name", DIFFERENCES)
def test_every_method_for_a_difference_passes(name, monkeypatch):
    leave_out_what_the_pins_ask(DIFFERENCES[name], monkeypatch)
    assert simkit.check_estimator(name, difference=True) is None


def around(mean, half=0.1):
    return simkit.Interval(mean, mean - half, mean + half)


def a_tuple(data, **asked):
    return 0.5, 0.4, 0.6


def one_for_each_prompt(data, **asked):
    return around(data.scores)


def upside_down(data, **asked):
    return around(data.mean(), -0.1)


def unbounded(data, **asked):
    return around(data.mean(), np.inf)


def silent_on_one_prompt(data, **asked):
    return around(data.mean(), 0.1 if data.shape[-1] > 1 else np.nan)


def divides_by_zero(data, **asked):
    return around(data.mean(), 0.1 / int(data.clusters.max()))


def certain_without_spread(data, **asked):
    return around(data.mean(), data.scores.std())


def no_estimate(data, **asked):
    return simkit.Interval(np.nan, 0, 1)


def never_answers(data, **asked):
    return simkit.Interval(0.5, np.nan, np.nan, reason="too few prompts")


def level_as_alpha(data, *, confidence_level, **asked):
    return around(data.mean(), 1 - confidence_level)


def own_generator(data, **asked):
    return around(data.mean() + np.random.default_rng().random())


def seeds_numpy(data, **asked):
    np.random.seed(0)  # noqa: NPY002
    return around(data.mean())


def draws_from_python(data, **asked):
    return around(data.mean() + 0 * random.random())


def sorts_its_input(data, **asked):
    data.scores.sort()
    return around(data.mean())


def scales_its_embeddings(data, *, embeddings, **asked):
    embeddings *= 2
    return around(data.mean())


@simkit.batched
def counts_padding(data, **asked):
    return around(data.scores.mean(axis=-1))


@simkit.batched
def pools_the_batch_for_one_target(data, *, target, **asked):
    return around(data.mean(), 0.1 + np.mean(data.mean()) * (target == "these_prompts"))


def backwards(a, b, **asked):
    return around(b.mean() - a.mean())


def doubles_p(a, b, **asked):
    return simkit.Interval(0, -1, 1, p_value=2)


def ignores_crossed(data, *, crossed, **asked):
    return around(data.mean(), 0.05)


def pools_benchmarks(data, *, benchmarks, **asked):
    return around(data.scores.mean())


def trusts_the_judge(a, b, *, gold, **asked):
    return around(a.mean() - b.mean())


def clips_to_one(data, *, bounds, **asked):
    return simkit.Interval(data.mean(), 0, 1)


def needs_a_label(data, *, gold=None, **asked):
    return around(data.mean() if gold is None else np.nanmean([*gold, gold[1]]))


BROKEN = {
    ignores_crossed: "declares crossed, but stays narrow",
    pools_benchmarks: "declares benchmarks, but pools them",
    trusts_the_judge: "declares gold, but its estimate is the judge's",
    clips_to_one: "declares bounds, but its result is not in the scores' units",
    needs_a_label: "On one prompt, with gold labels .*IndexError",
    a_tuple: "returned a tuple: return a simkit.Interval",
    one_for_each_prompt: "return one interval for each benchmark",
    upside_down: "low is above high",
    unbounded: "a limit is infinite",
    silent_on_one_prompt: "On one prompt .* NaN with no reason",
    divides_by_zero: "On one cluster .*ZeroDivisionError",
    certain_without_spread: "all 0 .target=.*average='micro', confidence_level=0.8.* no width and no warning",
    no_estimate: "no finite estimate",
    never_answers: "never gives an interval",
    level_as_alpha: "a higher level gives a narrower interval",
    own_generator: "the same seed gives another result",
    seeds_numpy: "global random state",
    draws_from_python: "global random state",
    sorts_its_input: "writes to its input",
    scales_its_embeddings: "writes to its input",
    counts_padding: "absent prompts change the result",
    pools_the_batch_for_one_target: "these_prompts.* depends on the others",
    backwards: "the better model comes out behind",
    doubles_p: "p_value outside 0 to 1",
}


@pytest.mark.parametrize("estimator", BROKEN, ids=lambda each: each.__name__)
def test_a_broken_estimator_gets_one_line_on_its_one_fault(estimator):
    with pytest.raises(AssertionError, match=BROKEN[estimator]) as caught:
        simkit.check_estimator(estimator)
    heading, _ = str(caught.value).splitlines()
    assert heading.startswith(f"{estimator.__name__} has 1 fault")


def test_several_faults_are_listed_together_and_the_global_generator_is_left_as_it_was():
    def careless(data, **asked):
        return around(data.mean() + random.random(), data.scores.std())

    before = random.getstate()
    with pytest.raises(AssertionError, match="careless has 3 faults as an estimator of a score"):
        simkit.check_estimator(careless)
    assert random.getstate() == before


def test_settings_reach_the_estimator_and_it_may_draw_from_rng():
    def jittered(data, *, half, rng, **asked):
        return around(data.mean() + rng.random(), half)

    simkit.check_estimator(jittered, half=0.1)
    with pytest.raises(AssertionError, match="low is above high"):
        simkit.check_estimator(jittered, half=-0.1)


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        (3, {}, "give a function"),
        (dict, {}, "is a class"),
        ("wilsn", {}, "did you mean 'wilson'"),
        (lambda data: None, {}, r"define it as f\(data, \*, target"),
        (upside_down, {"difference": True}, r"define it as f\(a, b, \*, target"),
        (simkit.method("gee"), {"covariance": "naive"}, "choose from robust, bias_reduced"),
    ],
)
def test_what_cannot_be_called_is_refused(estimator, settings, message):
    with pytest.raises(simkit.InputError, match=message):
        simkit.check_estimator(estimator, **settings)
