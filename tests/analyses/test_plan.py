import itertools
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.power import TTestPower

import simkit
from simkit.analyses.plan import plain_forecast
from simkit.core.paired import Paired
from simkit.planning.designs import Counts
from simkit.planning.goals import Formulas
from simkit.planning.search import cheapest
from simkit.planning.variances import Pilot, Variances
from simkit.simulators import planned
from tests.analyses import quick_plans
from tests.helpers import allowance, board_of, measure


@pytest.fixture(autouse=True)
def shorter_checks(monkeypatch):
    quick_plans.shorten(monkeypatch)
    monkeypatch.setattr(plain_forecast, "_REPLICATIONS", {"power": (1000, 2000), "width": (20, 100)})
    monkeypatch.setattr(plain_forecast, "_PROMPTS_DRAWN", {"power": 1_000_000, "width": 300_000})


def by_formula(plan):
    """It is the last row, whether or not simulation added another before it."""
    return plan.designs.iloc[-1]


def test_millers_sample_size():
    plan = simkit.plan(delta=0.03, prompt_variance=1 / 9, generation_variance=0)
    assert by_formula(plan)["total_prompts"] == 969
    assert plan.designs["power"][0] > 0.8 - 0.015


@pytest.mark.parametrize(("generations", "expected"), [(1, 0.132733), (10, 0.075670)])
def test_millers_least_detectable_difference(generations, expected):
    plan = simkit.plan(
        clusters=198, generations=generations, prompt_variance=1 / 9, generation_variance=1 / 6
    )
    assert by_formula(plan)["delta"] == pytest.approx(expected, abs=1e-6)


def test_a_design_that_the_exact_test_finds_too_small_is_enlarged():
    answer, formula = simkit.plan(delta=0.15, baseline=0.7, correlation=0.5).designs.to_dict("records")
    assert formula["power"] < 0.77 < answer["power"]
    assert formula["total_prompts"] < answer["total_prompts"]


def test_stronger_pairing_raises_power_at_the_same_gap():
    plans = [simkit.plan(delta=0.05, baseline=0.6, correlation=each, clusters=400) for each in (0, 0.4, 0.8)]
    assert (np.diff([plan.designs["power"][0] for plan in plans]) > 0.1).all()


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("variances", [Variances(0, 0.1, 0), Variances(0.004, 0.1, 0.2, 1, 3)], ids=str)
def test_simulated_pairs_have_the_gap_and_variances_asked(binary, variances, monkeypatch):
    shape = {"cluster_variance": variances.cluster, "skew": variances.skew, "slope": variances.slope}
    within = float(variances.of_prompt(1))
    monkeypatch.setattr(planned, "_MOST_LISTED", 40)  # so that every prompt is listed
    shape |= {"level": 0.6, "dispersion": 0.8}
    pair = planned.PlannedPair(20_000, 40, delta=0.05, within_variance=within, binary=binary, **shape)
    both = pair(1, np.random.default_rng(0)).outcomes
    a, b = both[:, 0], both[:, 1]
    assert (a.scores % 1).any() != binary
    found = Pilot.of([a[0], b[0]], binary).variances
    assert Paired(a, b).summary.means.mean() == pytest.approx(0.05, abs=0.003)
    assert found.cluster == pytest.approx(variances.cluster, abs=5e-4)
    assert (found.level, found.dispersion(1)) == pytest.approx((0.6, 1 if binary else 0.8), abs=0.01)
    assert found.prompt == pytest.approx(variances.of_prompt(1), rel=0.02)
    if variances.cluster:
        assert (found.skew, found.slope) == (pytest.approx(1, abs=0.4), pytest.approx(3, abs=0.4))


@pytest.mark.parametrize("target", ["new_clusters", "new_prompts"])
@pytest.mark.parametrize("average", ["micro", "macro"])
@pytest.mark.parametrize("binary", [True, False])
def test_tallied_clusters_give_the_interval_of_their_listed_prompts(binary, average, target):
    """This fails if the default comes to use single scores in a way that the tallies do not stand in for."""
    shape = {"cluster_variance": 0.0005, "within_variance": 0.2, "dispersion": 0.8, "binary": binary}
    pair = planned.PlannedPair(6, 400, delta=0.1, relative_sizes=(3, 297, 900), **shape)
    tallied, rng = pair(5, np.random.default_rng(0)).outcomes, np.random.default_rng(0)
    assert tallied.shape == (5, 2, 24)
    asked = {"target": target, "average": average}
    found = plain_forecast._OnTallies()(tallied[:, 0], tallied[:, 1], confidence_level=0.95, rng=rng, **asked)
    for at in range(5):
        counts = tallied.trials[at, 0]
        listed = simkit.Outcomes(
            tallied.scores[at].repeat(counts, axis=1), 1, tallied.layout.codes.repeat(counts)
        )
        expected = simkit.difference(listed[0], listed[1], **asked)
        assert (found.low[at], found.high[at]) == pytest.approx((expected.low, expected.high))


def test_planned_clusters_are_as_uneven_as_the_pilots_whatever_their_order():
    pilot = (10, 10, 10, 10, 10, 10, 70, 70)
    for order in (pilot, pilot[::-1]):
        assert sorted(planned.cluster_sizes(4, 25, order)) == [10, 10, 10, 70]
        assert sorted(planned.cluster_sizes(12, 50, order)) == [20] * 9 + [140] * 3


def test_a_pair_on_fixed_prompts_has_the_gap_and_generation_variance_asked():
    draw = planned.FixedPromptsPair(10, 100, 4, delta=0.05, generation_variance=0.1)(
        2000, np.random.default_rng(0)
    )
    gaps = -np.diff(draw.outcomes.mean())
    assert -np.diff(draw.truth.value("these_prompts")) == pytest.approx([0.05])
    assert gaps.mean() == pytest.approx(0.05, abs=5e-4)
    assert gaps.var() == pytest.approx(0.1 / 4000, rel=0.12)


def test_simulated_power_is_that_of_mcnemars_exact_test():
    """Independent outcomes at 0.5 and 0.7 disagree on half of the prompts, 70% of them one way."""
    design = simkit.plan(baseline=0.5, delta=0.2, total_prompts=80).designs.iloc[0]
    disagreements = np.arange(81)
    most_losses = stats.binom.ppf(0.025, disagreements, 0.5) - 1
    exact = stats.binom.pmf(disagreements, 80, 0.5) @ stats.binom.cdf(most_losses, disagreements, 0.3)
    assert design["power"] == pytest.approx(exact, abs=allowance(exact, design["replications"]))


def test_a_difference_lost_in_rounding_is_found_only_by_chance():
    design = simkit.plan(baseline=0.5, delta=1e-14, total_prompts=50).designs.iloc[0]
    assert 0 < design["power"] < 0.025 + allowance(0.025, design["replications"])


def test_a_pilot_gives_its_three_variances():
    data = simkit.simulate(
        clusters=4000, prompts=5, generations=3, mean=0.5, icc=0.2, prompt_icc=0.25, rng=0
    ).outcomes
    found = Pilot.of([data], True).variances
    np.testing.assert_allclose(
        [found.cluster, found.prompt, found.generation], [0.05, 0.05, 0.15], atol=0.005
    )


@pytest.mark.parametrize("clusters", [2, 7, 43, 500])
def test_power_is_that_of_statsmodels(clusters):
    formulas, design = (
        Formulas(Variances(0.01, 0.2, 0.3), "new_clusters", 0.95, True),
        Counts(clusters, 10, 3).arrays()[:3],
    )
    delta = formulas.detectable(0.8, *design)
    assert TTestPower().power(delta / 0.2, clusters, 0.025, alternative="larger") == pytest.approx(
        0.8, abs=1e-3
    )
    assert formulas.power(delta, *design) == pytest.approx(0.8, abs=1e-3)


@pytest.mark.parametrize("prices", [(0, 0, 1), (200, 0, 2), (30, 15, 1), (1, 100, 0.1)], ids=str)
def test_the_search_agrees_with_brute_force(prices, monkeypatch):
    monkeypatch.undo()  # the search as users get it

    def cost(clusters, prompts, generations):
        return clusters * (prices[0] + prompts * (prices[1] + generations * prices[2]))

    size = partial(Formulas(Variances(0.003, 0.05, 0.3), "new_clusters", 0.95, True).detectable, 0.8)
    every = np.array(list(itertools.product(range(2, 201), range(1, 151), range(1, 13))), dtype=float).T
    found = np.array(cheapest(size, 0.06, ((2, 200), (1, 150), (1, 12)), cost), dtype=float)
    assert size(*found) <= 0.06
    assert cost(*found) == pytest.approx(cost(*every)[size(*every) <= 0.06].min(), rel=0.015)


@pytest.mark.parametrize(
    ("clusters", "world"),
    [(10, {"gap": 0.14, "interaction_sd": 0.25}), (100, {"gap": 0.1, "interaction_sd": 0.6})],
    ids=str,
)
def test_a_planned_design_has_its_power_when_simulated_afresh(clusters, world):
    pilot = simkit.simulate("leaderboard", models=2, clusters=4000, prompts=100, rng=0, **world).outcomes
    design = simkit.plan(board_of(pilot), delta=world["gap"], clusters=clusters).designs.iloc[0]
    settings = world | {"clusters": clusters, "prompts": design["prompts"]}
    results = simkit.run_study("comparison", settings=settings, methods="robust", replications=4000)
    assert measure(results, "power")["value"].item() == pytest.approx(design["power"], abs=0.03)
    assert design["power"] > 0.78


@pytest.mark.parametrize("target", ["new_prompts", "these_prompts"])
def test_the_other_targets_grow_what_they_draw_afresh(target):
    world = {"models": 2, "clusters": 10, "prompts": 30, "generations": 4, "interaction_sd": 0, "gap": 0.05}
    pilot = simkit.simulate("leaderboard", rng=0, **world).outcomes
    design = simkit.plan(board_of(pilot), delta=0.05, target=target).designs.iloc[0]
    assert design["clusters"] == 10 and (design["prompts"] == 30) == (target == "these_prompts")
    settings = world | design[["prompts", "generations"]].to_dict()
    results = simkit.run_study(
        "comparison", settings=settings, methods="robust", target=target, replications=1000
    )
    assert measure(results, "power")["value"].item() == pytest.approx(
        design["power"], abs=allowance(0.8, 1000)
    )


def test_a_planned_width_is_the_default_intervals():
    stated = {"baseline": 0.9, "cluster_variance": 0.09 * 0.02, "one_model": True}
    design = simkit.plan(width=0.1, prompts_per_cluster=30, **stated).designs.iloc[0]
    data = simkit.simulate(
        clusters=design["clusters"], prompts=30, mean=0.9, icc=0.02, replications=500, rng=0
    ).outcomes
    assert simkit.interval(data).width.mean() == pytest.approx(0.1, rel=0.04)


def test_unreachable(cli):
    stated = "--delta", 0.03, "--baseline", 0.6, "--cluster-variance", 0.004
    (row,) = json.loads(cli("plan", *stated, "--max-clusters", 12, "--json").out)["designs"]
    assert (row["clusters"], row["prompts"], row["cost"]) == (12, None, None)
    # The default is never narrower than the t-test on the clusters' true differences, which needs 37.
    most = TTestPower().power(0.03 / 0.004**0.5, 12, 0.025, alternative="larger")
    assert 0.025 < row["power"] < most + allowance(most, row["replications"])
    reason, needed = row["reason"].removesuffix(" clusters with very many prompts").rsplit(" ", 1)
    assert reason == "unreachable with 12 clusters, however many prompts: it takes about"
    assert 36 <= int(needed) < 60


def test_from_a_pilot_file_to_a_report(cli, blank_figures, monkeypatch):
    quick_plans.with_variations(monkeypatch)
    quick_plans.with_curve(monkeypatch)
    cli(
        "simulate",
        "--out",
        "pilot.csv",
        "simulator=leaderboard",
        "simulator.models=3",
        "simulator.clusters=12",
    )
    cli("plan", "pilot.csv", "--delta", 0.1).refused("3 models", "--model")
    cli("plan", "pilot.csv", "--model", "model_1", "--delta", 0.1).refused("two models", "--width")
    pilot = "pilot.csv", "--model", "model_1", "--model", "model_2"
    cli("plan", *pilot, "--generations", 3, "--delta", 0.1).refused("generations=1 alone")
    assert "can detect a difference of about 1" in " ".join(cli("plan", *pilot).out.split())
    ran = cli("plan", *pilot, "--delta", 0.08, "--cluster-cost", 40, "--out", "out")
    assert all(kind in ran.out for kind in ("as it is", "more clusters", "larger clusters", "cautious"))
    assert Path("out/figures/cost.pdf").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--baseline 0.99 --delta 0.02", "pass 1"),
        ("--delta 0.03 --baseline 0.7 --generation-variance 0.1", "--prompt-variance"),
        ("--baseline 0.5 --delta 0.1 --confidence-level 0.05", "give 0.95"),
        ("--baseline 0.5 --delta 0.1 --prompts 500", "--total-prompts"),
        ("--baseline 0.5 --delta 0.1 --prompts-per-cluster 5", "--cluster-variance"),
        ("--delta 0.03", "a pilot file, --baseline"),
        ("--baseline 0.5", "--total-prompts"),
        ("--baseline 0.5 --delta 0.1 --width 0.1", "give one"),
        ("--baseline 0.5 --delta 3", "delta"),
        ("--baseline 0.5 --delta 0.3 --correlation 0.9", "at most 0.5"),
        ("--baseline 0.5 --delta 0.1 --power 80", "give 0.03"),
        ("--baseline 0.5 --delta 0.1 --generation-cost 0", "every cost is 0"),
        ("--baseline 0.5 --delta 0.1 --cluster subject", "--cluster is for reading a pilot"),
        ("--baseline 0.5 --delta 0.1 --target these_prompts", "--generation-variance"),
        ("--prompt-variance 0.9 --generation-variance 0.2 --delta 0.1", "add up to 1.3"),
        ("--prompt-variance 0.9 --generation-variance 0.2,0.1 --delta 0.1", "add up to 1.2"),
    ],
)
def test_refusals(cli, words, message):
    cli("plan", *words.split()).refused(message)


@pytest.mark.parametrize("baseline", [0.05, 0.95])
def test_the_least_difference_allows_for_the_other_scores_own_variance(baseline):
    delta = simkit.plan(baseline=baseline, total_prompts=100).designs["delta"][0]
    rng = np.random.default_rng(0)
    a, b = (simkit.Outcomes(rng.random((4000, 100)) < score) for score in (0.05, 0.05 + delta))
    assert np.mean(simkit.difference(a, b).p_value <= 0.05) == pytest.approx(0.8, abs=0.04)


def test_clusters_that_happen_to_agree_are_not_taken_for_certain(monkeypatch):
    quick_plans.with_variations(monkeypatch)
    pilot = simkit.Outcomes([[1, 0, 1, 0, 0] * 72, [0, 1, 0, 0, 0] * 72], 1, np.arange(360) // 30)
    plan = simkit.plan(board_of(pilot), delta=0.05, cluster_cost=5000)
    assert plan.assumptions["cluster_variance"][0] > 0.001
    assert plan.designs["clusters"].iloc[-1] > plan.designs["clusters"][0] >= 8
    assert any("than you have now" in note for note in plan.notes)


@pytest.mark.parametrize(
    ("target", "average"), [("new_prompts", "macro"), ("these_prompts", "micro"), ("these_prompts", "macro")]
)
def test_the_pilots_own_design_has_the_pilots_own_width(target, average):
    data = simkit.simulate(
        sizes=[6, 10, 200] * 15, generations=6, mean=0.5, icc=0.05, prompt_icc=0.2, rng=0
    ).outcomes
    width = simkit.interval(data, target=target, average=average).width
    plan = simkit.plan(board_of(data), width=width, target=target, average=average)
    assert plan.designs["total_prompts"][0] * plan.designs["generations"][0] <= 1.25 * 3240 * 6
    assert plan.designs["width"][0] == pytest.approx(plan.designs["by_formula"][0], rel=0.04)
    own = {"max_prompts_per_cluster": 72, "generations": 6, "target": target, "average": average}
    assert simkit.plan(board_of(data), width=width / 2, **own).designs["width"][0] == pytest.approx(
        width, rel=0.12
    )


@pytest.mark.parametrize(
    ("target", "average", "sizes"),
    [
        ("new_clusters", "micro", [300, 150, 40, 30, 20, 20, 10, 10, 10, 10]),
        ("new_prompts", "macro", [600, 400, 300, 200, 100, 10, 5, 3]),
    ],
)
def test_a_pilots_uneven_clusters_have_the_power_promised(target, average, sizes):
    codes, rng = np.repeat(np.arange(len(sizes)), sizes), np.random.default_rng(0)

    def models(delta, between, within, count):
        gaps = rng.normal(delta, between**0.5, (count, len(sizes)))[:, codes]
        differ, chance = within + between + delta**2, rng.random(gaps.shape)
        return np.stack([chance < (differ + gaps) / 2, 1 - chance < (differ - gaps) / 2])

    asked = {"target": target, "average": average}
    plan = simkit.plan(board_of(simkit.Outcomes(models(0.05, 0.004, 0.4, 1)[:, 0], 1, codes)), **asked)
    design, assumed = plan.designs.iloc[0], plan.assumptions.iloc[0]
    between = assumed["cluster_variance"] * (target == "new_clusters")
    both = simkit.Outcomes(models(design["delta"], between, assumed["prompt_variance"], 3000), 1, codes)
    power = np.mean(simkit.difference(both[0], both[1], **asked).p_value <= 0.05)
    assert power == pytest.approx(design["power"], abs=0.03) and power > 0.77
    assert any("as uneven as yours" in note for note in plan.notes)


def test_a_pilot_with_few_disagreements_gets_a_cautious_design(monkeypatch):
    quick_plans.with_variations(monkeypatch)
    pilot = simkit.Outcomes([[1] * 30 + [0] * 10, [1] * 28 + [0] * 12])
    found = Pilot.of([pilot[0], pilot[1]], True)
    rate = stats.beta.ppf(0.9, 3, 38)  # the exact upper limit for 2 in 40
    assert rate * (1 - rate) <= found.cautious.prompt <= rate  # its variance, if they go one way or both
    assert "cautious" in set(simkit.plan(board_of(pilot), delta=0.1).designs["kind"])


def test_large_clusters_that_differ_more_than_small_ones_set_the_variance_of_the_micro_average():
    rng, sizes = np.random.default_rng(0), np.tile([200, 20, 20, 20], 150)
    thetas = 0.5 + np.where(sizes == 200, 0.2, 0.05) * rng.choice([-1, 1], len(sizes))
    data = simkit.Outcomes(rng.random(sizes.sum()) < thetas.repeat(sizes), 1, np.arange(600).repeat(sizes))
    found = {average: Pilot.of([data], True, average).variances.cluster for average in ("micro", "macro")}
    assert found["micro"] == pytest.approx(np.average((thetas - 0.5) ** 2, weights=sizes**2), rel=0.12)
    assert found["macro"] < found["micro"] / 2


def test_a_tiny_pilot_still_gets_its_answer():
    pilot = simkit.simulate("leaderboard", models=2, clusters=3, prompts=100, rng=1).outcomes
    assert 0 < simkit.plan(board_of(pilot)).designs["delta"][0] < 0.6


def test_a_cautious_score_varies_no_more_than_a_score_can():
    found = Pilot.of([simkit.Outcomes([0, 4, 1, 3, 4, 0, 2, 0] * 6, 4)], True)
    assert found.variances.of_prompt(1) <= found.cautious.of_prompt(1) <= 0.25
