import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simkit
from tests.helpers import stored

SURE = 1 - 1e-6


def study(thetas, sizes, methods, replications=250, judge=None, **own):
    settings = {"thetas": thetas, "sizes": sizes, **(judge or {})}
    results = simkit.run_study(
        "allocation",
        simulator="fixed",
        settings=settings,
        methods=methods,
        study_settings=own,
        replications=replications,
    )
    return results.set_index(["budget", "method", "measure"])


def near(found, key, expected, slack=0.0):
    assert abs(found["value"][key] - expected) <= 4 * found["mcse"][key] + slack + 1e-9, key


@pytest.mark.parametrize(
    ("thetas", "sizes", "expected"),
    [
        ([0.75, SURE], [50, 50], {5000: (0.31, 0.78)}),
        ([0.93, SURE], [5, 95], {5000: (0.22, 0.15), 10_000: (0.24, 0.65)}),
    ],
)
def test_the_reference_scenarios(thetas, sizes, expected):
    found = study(thetas, sizes, ["round_robin", "greedy"], budgets=list(expected))
    for budget, values in expected.items():
        for method, value in zip(("round_robin", "greedy"), values, strict=True):
            near(found, (budget, method, "true_count_probability"), value, slack=0.01)
    assert found["value"][budget, "greedy", "generations_saved"] > 0.1 * budget
    assert found["value"][budget, "greedy", "observed_bias"] < 0


@pytest.mark.parametrize("judge", [{}, {"false_negative": 0.1, "false_positive": 0.3}])
def test_round_robin_against_its_exact_expectations(judge):
    found = study(
        [0.8], [20], ["round_robin"], judge=judge, budgets=[200], threshold=0.75, prior=(1, 1), batch=20
    )
    k, judged = (
        np.arange(11),
        0.8 * (1 - judge.get("false_negative", 0)) + 0.2 * judge.get("false_positive", 0),
    )
    chances, above = stats.binom.pmf(k, 10, judged), stats.beta.sf(0.75, 1 + k, 11 - k)
    near(found, (200, "round_robin", "bias"), 20 * (chances @ above - 1))
    near(found, (200, "round_robin", "posterior_variance"), 20 * chances @ (above * (1 - above)))
    near(found, (200, "round_robin", "observed_bias"), judged - 0.8)


def test_one_decoded_label_calls_every_likely_prompt_reliable():
    found = study([0.2, 0.6, SURE], [5, 7, 8], ["greedy_decoding"], 10, budgets=[100])
    assert found["value"][100, "greedy_decoding", "bias"] == 7


def test_a_judge_errs_at_its_rates_and_leaves_the_truth():
    draw = simkit.simulate(
        "fixed", thetas=[0, 1], prompts=200, generations=100, false_positive=0.1, false_negative=0.3, rng=0
    )
    np.testing.assert_allclose(draw.outcomes.summary.means, [0.1, 0.7], atol=0.013)
    assert draw.truth.value("these_prompts") == 0.5


def test_a_run_stops_at_its_precision_and_no_budget_changes_another():
    asked = {"threshold": None, "precision": 0.03, "prior": "learned", "batch": 5}
    both, one = (
        study([0.3, 0.9], [5, 5], ["thompson"], 3, budgets=b, **asked)["value"] for b in ([35, 350], [350])
    )
    assert (
        both[350, "thompson", "generations"] < 300 and both[350, "thompson", "posterior_variance"] <= 0.03**2
    )
    pd.testing.assert_series_equal(both[350], one[350])


def test_real_results_are_replayed_and_an_edit_is_noticed(cli, no_figures):
    table = pd.DataFrame(
        {"model": "a+b", "prompt_id": range(6), "successes": [0, 4, 4, 3, 1, 4], "trials": 4}
    )
    table.to_csv("résultats (1).csv", index=False)
    words = [
        "run",
        "study=allocation",
        "simulator=recorded",
        "simulator.file=résultats (1).csv",
        "study.threshold=0.6",
        "study.replace=false",
        "study.budgets=[12,30]",
        "replications=20",
        "out=out",
    ]
    ran = cli(*words)
    assert ran.status == 0 and "synthetic" not in ran.out, ran.err
    found = stored().query("budget == 30 and method == 'greedy'").set_index("measure")["value"]
    assert found["generations"] == 24 and found["generations_saved"] == pytest.approx(0, abs=1e-6)
    assert found["bias"] == pytest.approx(
        stats.beta.sf(0.6, table["successes"] + 0.5, 4.5 - table["successes"]).sum() - 4
    )
    assert cli(*words[:-1], "--dry-run").status == 0
    table.assign(successes=2).to_csv("résultats (1).csv", index=False)
    assert "1 to run" in cli(*words).err
    assert stored()["simulator.digest"].nunique() == 2


@pytest.mark.parametrize("name", ["allocation", "preference", "refusal", "agent_alfworld", "agent_gaia"])
def test_presets_run_and_say_that_they_are_synthetic(cli, no_figures, name):
    ran = cli("run", f"experiment={name}", "study.budgets=[20]", "methods=[greedy]", "replications=2")
    assert ran.status == 0 and "are synthetic" in ran.out
    assert "ynthetic" in next(
        line for line in cli("list", "experiments").out.splitlines() if line.startswith(name)
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["study.threshold=1"], "threshold is 1"),
        (["study.budgets=[-5]"], "budget is -5"),
        (["study.batch=7"], "whole batches of 7"),
        (["target=new_clusters"], "leave out target"),
        (["methods=[clt]"], "round_robin"),
        (["simulator=recorded"], "simulator.file"),
        (["study.prior=flat"], "give learned"),
    ],
)
def test_bad_settings(cli, words, message):
    cli("run", "study=allocation", *words).refused(message)
