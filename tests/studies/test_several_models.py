"""The comparison and ranking studies."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simkit
from tests.helpers import allowance, measure, stored

UNEQUAL = {"clusters": 12, "prompts": 50, "size_spread": 1, "gap": 0}
ONLY_INTERVALS = {"schemes": [], "dependence": "none"}


def test_the_default_test_holds_its_size_where_tools_that_ignore_clusters_do_not():
    results = simkit.run_study(
        "comparison", settings=UNEQUAL | {"models": 2}, methods=["paired", "robust"], replications=4000
    )
    rates = measure(results, "false_positive_rate")["value"]
    assert rates["robust"] <= 0.065
    assert rates["paired"] > 0.2
    assert measure(results, "power").empty


def test_stronger_pairing_gives_more_power_at_the_same_gap():
    settings = {"models": 2, "gap": 0.05, "cluster_sd": 0, "interaction_sd": 0}
    results = simkit.run_study("comparison", settings=settings, sweep={"prompt_sd": [0, 3]}, methods="paired")
    weak, strong = measure(results, "power")["value"]
    theory = stats.norm.cdf(0.05 / np.sqrt((0.6 * 0.4 + 0.65 * 0.35) / 600) - 1.96)
    assert weak == pytest.approx(theory, abs=allowance(theory, 2000))
    assert strong > weak + 0.2
    bias = measure(results, "bias")
    assert (bias["value"].abs() < 4 * bias["mcse"]).all()


def test_rank_intervals_hold_all_true_ranks_even_when_all_are_tied():
    settings = UNEQUAL | {"models": 5, "prompts": 30}
    results = simkit.run_study("ranking", settings=settings, study_settings=ONLY_INTERVALS, replications=1000)
    assert measure(results).loc["robust", "value"] >= 0.94
    assert measure(results).loc["paired", "value"] < 0.8


def ranking_study(settings, **keywords):
    own = ONLY_INTERVALS | keywords.pop("own", {})
    return simkit.study("ranking", settings=settings, study_settings=own, replications=40, **keywords)


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_the_set_that_could_be_best_holds_the_tied_leaders_and_follows_the_direction(lower_is_better):
    settings = {"scores": [0.9, 0.9, 0.1], "lower_is_better": lower_is_better}
    table = ranking_study(settings, methods="robust", confidence_level=0.9999).table
    found = table.set_index("measure")["value"]
    assert found["best_set_size"] == (1 if lower_is_better else 2)
    assert found[["best_set_coverage", "own_coverage"]].tolist() == [1, 1]
    assert found["own_width"] == pytest.approx(2 / 3)


def test_a_false_verdict_misses_for_one_own_interval_and_for_the_best_set():
    def parts_only_the_tied(a, b, **_):
        is_tied = abs(a.mean() - b.mean()) < 0.4
        return simkit.Interval(1, 0, 2, p_value=0 if is_tied else 1)

    table = ranking_study({"scores": [0.9, 0.9, 0.1]}, methods=parts_only_the_tied).table
    found = table.set_index("measure")["value"]
    assert found[["coverage", "best_set_coverage", "best_set_size"]].tolist() == [0, 0, 2]
    assert found["own_coverage"] == pytest.approx(2 / 3)  # the loser of the false verdict misses rank 1


def test_the_adjustment_is_swept_for_robust_while_other_methods_keep_holm(cli, blank_figures):
    words = "study=ranking study.schemes=[] study.dependence=none simulator.models=4 replications=40"
    cli("run", "-m", *words.split(), "study.adjustment=step_down,holm", "out=swept")
    cli("run", *words.split(), "out=plain")
    swept, plain = (
        pd.read_csv(f"{name}/results.csv").query("measure == 'width'") for name in ("swept", "plain")
    )
    widths = swept.fillna({"adjustment": ""}).set_index(["method", "adjustment"])["value"]
    assert sorted(widths.index) == [("paired", ""), ("robust", "holm"), ("robust", "step_down")]
    assert plain["value"].tolist() == [widths["paired", ""], widths["robust", "step_down"]]
    with pytest.raises(simkit.InputError, match="step_down is built for the tests of robust"):
        ranking_study({}, methods="paired", own={"adjustment": "step_down"})
    with pytest.raises(simkit.InputError, match="step_down cannot allow for gold labels"):
        ranking_study({"gold_labels": 60}, methods="robust", own={"adjustment": "step_down"})
    with pytest.raises(simkit.InputError, match="did you mean 'holm'"):
        ranking_study({}, own={"adjustment": "holms"})


def test_the_top_model_is_wrong_as_often_as_theory_says():
    settings = {
        "scores": [0.6, 0.55],
        "clusters": 10,
        "prompts": 10,
        "cluster_sd": 0,
        "prompt_sd": 0,
        "interaction_sd": 0,
    }
    results = simkit.run_study(
        "ranking", settings=settings, study_settings={"schemes": "micro", "dependence": "none"}
    )
    k = np.arange(101)
    wrong = stats.binom.pmf(k, 100, 0.55) @ (stats.binom.cdf(k, 100, 0.6) - stats.binom.pmf(k, 100, 0.6) / 2)
    assert measure(results, "top_wrong")["value"].item() == pytest.approx(wrong, abs=allowance(wrong, 2000))


def scheme_measures(settings, scheme):
    own = {"schemes": scheme, "draws": 3, "dependence": "none"}
    table = simkit.run_study(
        "ranking", settings=settings, study_settings=own, methods="paired", replications=4000
    )
    return table[table["method"] == "reweighting"].set_index("measure")


@pytest.mark.parametrize("gap", [0, 1e-4])
@pytest.mark.parametrize(("scheme", "prompts"), [("micro", 1), ("micro", 20), ("dirichlet_clusters", 5)])
def test_equal_models_are_ranked_as_by_a_random_permutation(gap, scheme, prompts):
    """With one prompt in each cluster, many observed scores tie as well."""
    n = 6
    found = scheme_measures({"models": n, "gap": gap, "clusters": 4, "prompts": prompts}, scheme)
    shifts = np.abs(np.array(list(itertools.permutations(range(n)))) - np.arange(n))
    expected = {
        "mean_rank_shift": (n**2 - 1) / (3 * n),
        "max_rank_shift": shifts.max(axis=1).mean(),
        "top_wrong": 1 - 1 / n,
        "kendall_tau": 0,
        "flip_rate": (1 - found.loc["tie_rate", "value"]) / 2,
    }
    for name, value in expected.items():
        assert found.loc[name, "value"] == pytest.approx(value, abs=4 * found.loc[name, "mcse"]), name


@pytest.mark.parametrize("gap", [0, 1e-6])
def test_two_equal_leaders_swap_half_of_the_time(gap):
    """The third model is always last, so one pair of the three is left to chance."""
    found = scheme_measures(
        {"scores": [0.8 + gap, 0.8, 0.05], "clusters": 10, "prompts": 10}, "dirichlet_prompts"
    )
    expected = {
        "mean_rank_shift": 1 / 3,
        "max_rank_shift": 1 / 2,
        "top_wrong": 1 / 2,
        "kendall_tau": 2 / 3,
        "flip_rate": 1 / 6,
    }
    for name, value in expected.items():
        assert found.loc[name, "value"] == pytest.approx(value, abs=4 * found.loc[name, "mcse"]), name


@pytest.mark.parametrize("study", ["comparison", "ranking"])
def test_the_command_resumes_and_equals_python(cli, study, no_figures):
    words = f"study={study}", "simulator.models=3", "simulator.clusters=3", "simulator.prompts=3", "out=out"
    own = {"shuffles": 5, "draws": 2, "dependence": "full"} if study == "ranking" else {}
    settings = {"models": 3, "clusters": 3, "prompts": 3}
    simkit.run_study(
        study, settings=settings, study_settings=own, replications=30, methods="robust", out="out"
    )
    assert (
        cli("run", *words, *(f"study.{key}={value}" for key, value in own.items()), "replications=60").status
        == 0
    )
    expected = simkit.run_study(study, settings=settings, study_settings=own, replications=60)
    pd.testing.assert_frame_equal(stored(), expected, check_exact=True)
    assert cli("replay", "out", "--replication", 1, "--out", "one.csv").status == 0
    assert simkit.read("one.csv").outcomes.shape == (3, 9)


@pytest.mark.parametrize("study", ["comparison", "ranking"])
def test_a_users_functions_serve_both(study):
    def three(*, rng):
        truth = np.array([0.7, 0.5, 0.4])
        return simkit.Draw(
            simkit.Outcomes(rng.random((3, rng.integers(20, 30))) < truth[:, None]), simkit.Truth(truth)
        )

    def mine(a, b, **question):
        return simkit.difference(a, b, "paired", **question)

    own = ONLY_INTERVALS if study == "ranking" else {}
    table = simkit.run_study(
        study, simulator=three, methods=["paired", mine], study_settings=own, replications=40
    )
    np.testing.assert_allclose(*table["value"].to_numpy().reshape(2, -1), atol=1e-12)
    assert not table["failures"].any()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("simulator=leaderboard", "study=comparison"),
        ("study=comparison simulator=beta", "simulator=leaderboard"),
        ("study=comparison methods=[hierarchical]", "unknown method of this study"),
        ("study=comparison simulator.mean=0.99 simulator.models=2", "would be 1.01"),
        ("study=ranking study.schemes=[medoid]", "did you mean 'medoids'"),
        ("study=ranking study.shufles=3", "did you mean 'shuffles'"),
    ],
)
def test_bad_input(cli, words, cause):
    cli("run", *words.split()).refused(cause)


def test_a_scheme_that_no_replication_has_leaves_the_report_whole(cli, no_figures):
    assert (
        cli(
            "run",
            "study=ranking",
            "simulator.clusters=1",
            "study.dependence=none",
            "replications=3",
            "out=out",
        ).status
        == 0
    )
    assert stored().query("scheme == 'leave_one_out'")["value"].isna().all()


def test_a_comparison_draws_two_models_unless_told():
    assert set(simkit.run_study("comparison", settings={"gap": 0.3}, replications=2)["simulator.models"]) == {
        2
    }
