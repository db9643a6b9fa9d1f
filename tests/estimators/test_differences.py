import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simkit
from simkit.estimators.gap_floors import as_many_as_the_heaviest
from tests.helpers import AVERAGES, TARGETS, allowance, board_of, covered, limits, measure

METHODS = ["unpaired", "paired", "mcnemar", "cr0", "cr1", "cr2", "robust"]


def from_table(both, only_a, only_b, neither):
    counts = [both, only_a, only_b, neither]
    return (simkit.Outcomes(np.repeat(column, counts)) for column in ([1, 1, 0, 0], [1, 0, 1, 0]))


def two_models(replications=None, rng=0, **settings):
    draw = simkit.simulate("leaderboard", models=2, replications=replications, rng=rng, **settings)
    where = (slice(None),) * bool(replications)
    return draw.outcomes[(*where, 0)], draw.outcomes[(*where, 1)], draw.truth


def test_unclustered_binary_data_get_mcnemars_exact_test():
    assert simkit.difference(*from_table(50, 10, 0, 40)).p_value == pytest.approx(0.001953, abs=1e-6)
    assert simkit.difference(*from_table(50, 10, 0, 40), "unpaired").p_value == pytest.approx(0.155, abs=1e-3)
    assert simkit.difference(*from_table(5, 12, 8, 5)).p_value == pytest.approx(
        stats.binomtest(12, 20).pvalue
    )


@pytest.mark.parametrize("n", [5, 25])
def test_mcnemars_interval_covers_everywhere_and_agrees_with_its_test(n):
    wins, losses = np.array([(i, j) for i in range(n + 1) for j in range(n + 1 - i)]).T
    place = np.arange(n)
    a, b = simkit.Outcomes(place < wins[:, None]), simkit.Outcomes(place >= n - losses[:, None])
    ci = simkit.difference(a, b, "mcnemar")
    np.testing.assert_array_equal(ci.p_value <= 0.05, (ci.low > 0) | (ci.high < 0))
    for p, q in np.random.default_rng(0).dirichlet([0.5, 0.5, 1], 200)[:, :2]:
        chances = stats.multinomial.pmf(np.c_[wins, losses, n - wins - losses], n, [p, q, 1 - p - q])
        assert chances[(ci.low <= p - q) & (p - q <= ci.high)].sum() >= 0.95


@pytest.mark.parametrize("method", ["mcnemar", "robust"])
@pytest.mark.parametrize("target", TARGETS)
def test_identical_models_have_p_1_and_some_width(method, target):
    same = simkit.Outcomes([1, 0, 1])
    ci = simkit.difference(same, same, method, target=target)
    assert (ci.estimate, ci.p_value) == (0, 1)
    most = stats.binomtest(0, 3).proportion_ci().high
    np.testing.assert_allclose(limits(ci), [-most, most])
    assert ci.warning == ""


@pytest.mark.parametrize("method", ["unpaired", "paired", "cr0", "cr1", "cr2"])
@pytest.mark.parametrize(("other", "gap", "p_value"), [(0.7, 0, 1), (0.4, 0.3, 0)])
def test_a_named_method_gives_a_point_and_a_warning_at_an_se_of_0(method, other, gap, p_value):
    a, b = (simkit.Outcomes([score] * 6, clusters=[0, 0, 1, 1, 2, 2]) for score in (0.7, other))
    ci = simkit.difference(a, b, method)
    np.testing.assert_allclose(limits(ci), [gap, gap], atol=1e-7)
    assert ci.p_value == p_value
    assert "no width" in ci.warning


def test_compare_passes_on_a_methods_warning():
    board = board_of(simkit.Outcomes([[1, 1, 1], [0, 0, 0], [1, 0, 0]]))
    (note,) = simkit.compare(board, "paired").notes
    assert note.startswith("Do not trust the test of 0 against 1: the interval has no width")
    assert simkit.compare(board).notes == ()


def test_the_naive_paired_test_fails_on_ten_prompts_as_the_textbooks_does():
    settings = {"clusters": 10, "prompts": 1, "mean": 0.9, "gap": 0.05}
    a, b, _ = two_models(20_000, rng=1, **settings)
    gaps = a.scores - b.scores
    half = stats.norm.ppf(0.975) * stats.sem(gaps, axis=1)
    by_hand = np.mean(np.abs(gaps.mean(axis=1) - 0.05) <= half)
    study = simkit.run_study("comparison", settings=settings, methods=["paired"], replications=20_000)
    assert covered(simkit.difference(a, b, "paired"), 0.05) == by_hand
    assert measure(study)["value"].item() == pytest.approx(0.735, abs=allowance(0.735, 20_000))


@pytest.mark.parametrize("clusters, prompts", [(2, 2), (2, 200), (3, 200)])
def test_a_few_clusters_that_are_won_outright_are_not_certainty(clusters, prompts):
    labels = np.repeat(np.arange(clusters), prompts)
    ci = simkit.difference(*(simkit.Outcomes(np.full(len(labels), score), 1, labels) for score in (1, 0)))
    assert ci.p_value > 0.05 and ci.low < 0


@pytest.mark.parametrize("average", AVERAGES)
def test_agrees_with_statsmodels_on_the_shared_prompts(average):
    from statsmodels.regression.linear_model import WLS

    a, b, _ = two_models(sizes=[3, 9, 20, 5, 12], generations=3)
    shared = np.arange(49) % 7 > 0
    b = b.replace(successes=b.successes * shared, trials=b.trials * shared)
    labels = a.clusters[shared]
    weights = 1 / np.bincount(labels)[labels] if average == "macro" else 1.0
    model = WLS((a.scores - b.scores)[shared], np.ones(shared.sum()), weights)
    fits = {
        "cr1": model.fit(cov_type="cluster", cov_kwds={"groups": labels}, use_t=True),
        "paired": model.fit(cov_type="HC1"),
    }
    for method, fit in fits.items():
        ci = simkit.difference(a, b, method, average=average)
        np.testing.assert_allclose([*limits(ci), ci.p_value], [*fit.conf_int()[0], fit.pvalues[0]], atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("target", TARGETS)
def test_batches_and_swapped_models(method, target):
    a, b, _ = two_models(5, clusters=5, size_spread=0.8, generations=1 if method == "mcnemar" else 2)
    batch = simkit.difference(a, b, method, target=target)
    for index in range(5):
        single = simkit.difference(
            b[index].without_absent(), a[index].without_absent(), method, target=target
        )
        expected = -batch.high[index], -batch.low[index], batch.p_value[index]
        np.testing.assert_allclose([single.low, single.high, single.p_value], expected, atol=1e-12)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("generations", [1, 4])
def test_the_default_covers_each_target(target, generations):
    a, b, truth = two_models(1200, rng=1, clusters=15, size_spread=0.7, generations=generations)
    for average in AVERAGES:
        ci = simkit.difference(a, b, target=target, average=average)
        gap = -np.diff(truth.value(target, average))[..., 0]
        assert covered(ci, gap) > 0.95 - allowance(0.95, 1200)
        # Room is left for a missed cluster, and under macro for a missed prompt in the smallest clusters.
        most = {"new_clusters": 1.5, "new_prompts": 1.35 if average == "macro" else 1.25}.get(target, 1.25)
        assert ci.width.mean() < most * 2 * 1.96 * np.std(ci.estimate - gap)


@pytest.mark.parametrize("target", TARGETS)
def test_the_defaults_macro_difference_does_not_depend_on_the_other_pairs(target):
    """The third model has one prompt in each cluster, so its pairs get McNemar's test."""
    labels = np.repeat([0, 1, 2, 3], [20, 2, 2, 2])
    trials = np.ones((3, 26), dtype=int)
    trials[2] = np.diff(labels, prepend=-1)
    board = board_of(simkit.Outcomes([labels > 0, labels == 0, 0 * labels], trials, labels))
    first = simkit.compare(board, target=target, average="macro").differences.iloc[0]
    assert (first["a"], first["b"], first["difference"]) == ("0", "1", 3 / 4 - 1 / 4)


def test_where_there_is_no_test():
    one = simkit.Outcomes([1, 0, 1], clusters=0)
    assert "at least 2 clusters" in simkit.difference(one, one).reason
    apart = simkit.Outcomes([1, 0], [1, 0]), simkit.Outcomes([0, 1], [0, 1])
    assert simkit.difference(*apart).reason == "the models share no prompt"
    assert "0/1" in simkit.difference(simkit.Outcomes([0.5, 1]), simkit.Outcomes([0, 1]), "mcnemar").reason
    with pytest.raises(simkit.InputError, match="different clusters"):
        simkit.difference(one, simkit.Outcomes([1, 0, 1]))
    with pytest.raises(simkit.InputError, match="shapes differ"):
        simkit.difference(one, simkit.Outcomes([1, 0]))


def test_no_disagreement_says_less_of_new_clusters_than_of_new_prompts():
    same = simkit.Outcomes(np.ones(1000), 1, np.arange(1000) // 200)
    within = simkit.difference(same, same, target="new_prompts")
    assert within.high == pytest.approx(
        stats.binomtest(0, 1000).proportion_ci(method="wilson").high, rel=0.01
    )
    assert simkit.difference(same, same).high > 10 * within.high
    assert within.p_value == simkit.difference(same, same).p_value == 1


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("design", ["clusters", "crossed", "benchmarks", "gold", "grades"])
@pytest.mark.parametrize("score", [0.5, 1.0])
def test_changing_answers_one_by_one_never_makes_the_limits_jump(target, design, score):
    """The second run starts as a copy of the first, and each step changes one more of 2,800 answers."""
    rng, place = np.random.default_rng(0), np.arange(2800)
    first = rng.random(2800) * score if design == "grades" else (rng.random(2800) < score) * 1.0
    changed = rng.permutation(2800) < np.arange(40)[:, None]
    labels = {"crossed": {"crossed": place % 10}, "benchmarks": {"benchmarks": place // 1400}}.get(design, {})

    def outcomes(scores):
        gold = {"gold": np.where(place % 2, scores, np.nan)} if design == "gold" else {}
        return simkit.Outcomes(scores, 1, place // 200, **labels, **gold)

    ci = simkit.difference(outcomes(first), outcomes(np.where(changed, 1 - first, first)), target=target)
    assert 0 < ci.high[0] < 0.03
    assert np.abs(np.diff([ci.low, ci.high])).max() < 8 / 2800


@pytest.mark.parametrize("target", TARGETS)
def test_the_default_allows_for_the_skew_of_rare_losses(target):
    """Every disagreement is a loss, so their count is binomial and the upper limit's coverage is a sum."""
    generations = 2 if target == "these_prompts" else 1
    count, labels, outcomes = np.arange(60), np.arange(1000) % 500, 1000 * generations
    right = simkit.Outcomes(np.full(1000, generations), generations, labels)
    lossy = simkit.Outcomes(generations - (np.arange(1000) < count[:, None]), generations, labels)
    high = simkit.difference(right, lossy, target=target).high
    for rate in np.linspace(1, 35, 100) / outcomes:
        assert stats.binom.pmf(count, outcomes, rate)[high < rate].sum() <= 0.03


def test_rare_disagreements_keep_the_default_covering():
    settings = {"clusters": 12, "prompts": 10, "generations": 5, "mean": 0.98, "gap": 0.015}
    a, b, _ = two_models(2000, interaction_sd=2, cluster_sd=0, prompt_sd=0, **settings)
    assert covered(simkit.difference(a, b, "cr2"), 0.015) < 0.9
    ci = simkit.difference(a, b)
    assert covered(ci, 0.015) > 0.95 - allowance(0.95, 2000)
    np.testing.assert_array_equal(ci.p_value <= 0.05, (ci.low > 0) | (ci.high < 0))


def test_the_default_holds_cr2s_interval_and_tends_to_it_with_many_clusters():
    for clusters, most in (10, 2), (1000, 1.03):
        a, b, _ = two_models(20, clusters=clusters, prompts=20, interaction_sd=0.5)
        default, cr2 = simkit.difference(a, b), simkit.difference(a, b, "cr2")
        assert (default.low <= cr2.low + 1e-12).all() and (default.high >= cr2.high - 1e-12).all()
        assert default.width.mean() < most * cr2.width.mean()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("level", [0.8, 0.99])
def test_the_defaults_p_value_agrees_with_its_limits_and_swapping_the_models_mirrors_them(target, level):
    a, b, _ = two_models(300, clusters=8, prompts=10, generations=2, size_spread=1, mean=0.85, gap=0.1)
    ci, swapped = (simkit.difference(*two, target=target, confidence_level=level) for two in ((a, b), (b, a)))
    np.testing.assert_array_equal(ci.p_value <= 1 - level, (ci.low > 0) | (ci.high < 0))
    np.testing.assert_allclose([ci.low, ci.p_value], [-swapped.high, swapped.p_value], atol=1e-12)


def test_a_method_object_stands_for_its_name_and_settings():
    a, b, _ = two_models()
    cr2 = simkit.method("cr2")
    assert limits(simkit.difference(a, b, cr2)) == pytest.approx(limits(simkit.difference(a, b, "cr2")))
    board = simkit.read(
        pd.DataFrame(
            {"model": model, "prompt_id": prompt, "cluster": cluster, "score": score}
            for model, own in (("a", a), ("b", b))
            for prompt, (cluster, score) in enumerate(zip(own.clusters, own.scores, strict=True))
        )
    )
    pd.testing.assert_frame_equal(
        simkit.compare(board, method=cr2).differences, simkit.compare(board, method="cr2").differences
    )
    with pytest.raises(simkit.InputError, match="unknown method 'wilson': choose from unpaired"):
        simkit.difference(a, b, simkit.method("wilson"))
    uniform = simkit.method("beta_pooled", prior=(1, 1))
    assert simkit.interval(simkit.Outcomes([1, 1, 1]), uniform, prior=(0.5, 0.5)).estimate == 3.5 / 4


@pytest.mark.parametrize(
    ("design", "asked", "outcomes"),
    [
        ({"clusters": np.arange(60) % 3}, {}, 60),
        ({"clusters": np.arange(60) < 5}, {"average": "macro"}, 10),
        ({"clusters": np.arange(60) < 2}, {"average": "macro"}, 4 / (2 / 4 + 2 / 116)),
        (
            {"clusters": np.arange(60) // 30, "prompts": np.arange(60) // 5, "crossed": np.arange(60) % 5},
            {},
            12,
        ),
    ],
)
def test_identical_runs_get_wilsons_limit_for_as_many_outcomes_as_the_heaviest_make(design, asked, outcomes):
    same = simkit.Outcomes(np.arange(60) % 2 * 0.125 + 0.5, **design)
    result = simkit.difference(same, same, target="new_prompts", **asked)
    assert result.high == pytest.approx(1 / (1 + outcomes / stats.norm.ppf(0.975) ** 2))


def test_absent_prompts_are_not_counted_among_the_heaviest():
    assert as_many_as_the_heaviest(np.array([0.5, 0.5, 0, 0]), np.array(1)) == pytest.approx(2)


def test_a_prompt_with_few_generations_sets_the_floor_for_these_prompts():
    trials = np.repeat([50, 2], [95, 5])
    same = simkit.Outcomes(trials, trials)
    assert simkit.difference(same, same, target="these_prompts").high == pytest.approx(3.84 / 203.84, 1e-3)


def test_winning_15_prompts_outright_is_about_as_telling_as_the_sign_test_says():
    result = simkit.difference(simkit.Outcomes([4] * 15, 4), simkit.Outcomes([0] * 15, 4))
    assert 1 < result.p_value / stats.binomtest(15, 15).pvalue < 5
