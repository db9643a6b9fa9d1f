"""`two_way` and `ppi` against their reference implementations, and the named methods in own units."""

import numpy as np
import pytest
from statsmodels.regression.linear_model import WLS
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

import simkit
from simkit import Outcomes
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.registry import METHODS
from tests.helpers import AVERAGES, limits

ANY = (-np.inf, np.inf)


def crossed_models(seed=0):
    """Make two models on 9 clusters × 5 values × 2 prompts, each lacking cells of its own."""
    rng, (cluster, crossed, _) = np.random.default_rng(seed), np.indices((9, 5, 2)).reshape(3, -1)
    scores = rng.normal(size=(2, 9))[:, cluster] + rng.normal(size=(2, 5))[:, crossed] + rng.random((2, 90))
    kept = rng.random((2, 90)) < 0.8
    return Outcomes(scores * kept, kept * 1, cluster, crossed=crossed, bounds=ANY)


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("models", [1, 2])
def test_two_way_equals_statsmodels(average, models):
    data = crossed_models()
    kept, values = data.trials[:models].all(axis=0), data.scores[0] - (models - 1) * data.scores[1]
    groups = np.column_stack([data.clusters[0], data.crossed[0]])[kept]
    weights = 1 / np.bincount(groups[:, 0])[groups[:, 0]] if average == "macro" else 1
    fit = WLS(values[kept], np.ones(kept.sum()), weights).fit()
    expected = fit.get_robustcov_results("cluster", groups=groups, use_t=True)
    run = simkit.interval if models == 1 else simkit.difference
    found = run(*(data[each] for each in range(models)), "two_way", average=average)
    assert found.se == pytest.approx(np.sqrt(cov_cluster_2groups(fit, groups)[0].item()))
    assert limits(found) == pytest.approx(expected.conf_int()[0]) and found.warning == ""
    assert found.p_value == (pytest.approx(expected.pvalues[0]) if models == 2 else None)


def test_two_way_is_cr1_without_a_crossed_factor_and_says_when_it_has_no_variance():
    data = crossed_models().replace(crossed=None, prompts=None)
    assert limits(simkit.interval(data, "two_way")) == pytest.approx(limits(simkit.interval(data, "cr1")))
    chequered = Outcomes([1, 0, 0, 1], clusters=[0, 0, 1, 1], crossed=[0, 1, 0, 1])
    assert "negative" in simkit.interval(chequered, "two_way").reason
    assert "negative" in simkit.difference(chequered, chequered.replace(successes=[0] * 4), "two_way").reason
    assert "2 values" in simkit.interval(chequered.replace(crossed=0, prompts=None), "two_way").reason


PROMPT = np.arange(40)
JUDGE_AND_GOLD = {
    "0/1": (PROMPT * 7 % 5 < 3, (PROMPT * 7 % 5 < 3) ^ (PROMPT % 7 == 0), (0, 1)),
    "grades": (1 + PROMPT * 7 % 10, np.clip(PROMPT * 7 % 10 + PROMPT % 4 - 1, 1, 10), (1, 10)),
    "tokens": (20 + (PROMPT**2 % 37) ** 2, 15 + 1.5 * (PROMPT**2 % 37) ** 2 + 10 * (PROMPT % 5), (0, np.inf)),
    "contrary": (PROMPT % 2, (PROMPT % 2 == 0) ^ (PROMPT % 9 == 0), (0, 1)),
}
# What ppi_mean_ci of ppi-python 0.2.3 gives at alpha=0.1, when every third prompt is labelled.
PPI_PYTHON = {
    ("0/1", None): [0.29204484934439945, 0.6457740282066211],
    ("0/1", 0.4): [0.29510847504167537, 0.652144272211072],
    ("grades", None): [4.158843680891137, 5.790241927378145],
    ("grades", 0.4): [3.864614013471006, 5.6189024700454775],
    ("tokens", None): [503.2889486263946, 838.6011612637153],
    ("tokens", 0.4): [445.382031049668, 904.5454414778046],
    ("contrary", None): [0.21102306442636357, 0.6461197927164936],
    ("contrary", 0.4): [0.16350007223878715, 0.69364278490407],
}


def judged(case):
    judge, gold, bounds = JUDGE_AND_GOLD[case]
    return Outcomes(judge, 1, PROMPT // 7, gold=np.where(PROMPT % 3, np.nan, gold), bounds=bounds)


@pytest.mark.parametrize(("case", "lam"), PPI_PYTHON)
def test_ppi_equals_ppi_python(case, lam):
    found = simkit.interval(judged(case), "ppi", confidence_level=0.9, lam=lam)
    assert limits(found) == pytest.approx(PPI_PYTHON[case, lam], rel=1e-12)


def test_ppi_of_a_difference_equals_ppi_python_on_the_prompts_that_both_have():
    judge, present = 1 + PROMPT * 3 % 7, PROMPT != 1
    gold = np.where(PROMPT < 30, judge + PROMPT % 2, np.nan)
    b = Outcomes(judge * present, present * 1, PROMPT // 7, gold=gold, bounds=(1, 10))
    found = simkit.difference(judged("grades"), b, "ppi", confidence_level=0.9)
    assert limits(found) == pytest.approx([-0.3094596514495025, 1.6127170865697904], rel=1e-12)
    assert found.p_value == pytest.approx(0.26475219534107586)


@pytest.mark.parametrize(
    ("changes", "average", "reason"),
    [
        ({"gold": None}, "micro", "needs gold labels"),
        ({"gold": PROMPT % 2}, "micro", "without a gold label"),
        ({"successes": np.ones(40)}, "micro", "do not vary"),  # ppi-python gives NaN
        ({}, "macro", "equal weight"),
    ],
)
def test_ppi_says_why_it_has_no_interval(changes, average, reason):
    found = simkit.interval(judged("0/1").replace(**changes), "ppi", average=average)
    assert np.isnan(found.low) and reason in found.reason


NAMED = [kind for kind in (*METHODS.values(), *DIFFERENCES.values()) if kind.built_for]


def run(kind, scores, bounds):
    """Run a method on scores of shape (2, 48), of which every third has gold if the method uses it."""
    prompt, settings = np.arange(48), {"rng": 0}
    gold = np.where(prompt % 3, np.nan, np.roll(scores, 1, axis=0)) if "gold" in kind.uses else None
    data = Outcomes(scores, 1, prompt // 6, gold=gold, bounds=bounds)
    if "embeddings" in kind.uses:
        settings["embeddings"] = np.eye(8)[prompt // 6] + 0.01 * prompt[:, None]
    if kind in METHODS.values():
        return simkit.interval(data[0], kind.name, **settings)
    return simkit.difference(data[0], data[1], kind.name, **settings)


@pytest.mark.parametrize("kind", NAMED, ids=lambda kind: kind.__name__)
def test_a_named_method_follows_the_units_or_says_that_it_needs_bounds(kind):
    rng = np.random.default_rng(0)
    scores = (rng.integers(4, size=(2, 48)) + np.repeat(rng.integers(7, size=(2, 8)), 6, axis=1)) / 9
    plain, is_score = run(kind, scores, (0, 1)), kind in METHODS.values()
    for origin, bounds in (100, (100, 1000)), (100, (0, np.inf)), (-2000, (-np.inf, 0)), (-450, ANY):
        found = run(kind, origin + 900 * scores, bounds)
        if np.isinf(bounds).any() and "unbounded" not in kind.uses:
            assert np.isnan(found.low) and "lowest and a highest" in found.reason
        else:
            expected = origin * is_score + 900 * limits(plain)
            assert limits(found) == pytest.approx(expected, abs=1e-2, nan_ok=True)
            assert (found.reason, found.warning) == (plain.reason, plain.warning)
    assert ("0/1 outcome" in plain.reason) == (kind.name in ("mcnemar", "bayes_paired"))


def test_limits_stop_at_a_bound_and_nowhere_else():
    rare = Outcomes([0] * 9 + [500], bounds=(0, np.inf))
    assert limits(simkit.interval(rare, "clt")) == pytest.approx([0, 50 + 1.959964 * 50])
    assert simkit.interval(rare.replace(bounds=ANY), "clt").low == pytest.approx(50 - 1.959964 * 50)
    pair = Outcomes([0, 500], bounds=(0, np.inf))
    assert simkit.difference(pair, pair.replace(successes=[500, 0]), "cr1").high == pytest.approx(
        12.706205 * 500
    )
    assert "rejects no value" in simkit.interval(pair, "wild_bootstrap").reason
