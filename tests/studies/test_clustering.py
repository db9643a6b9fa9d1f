import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simkit
from simkit.studies.registry import STUDIES
from tests.helpers import allowance, measure, stored

FIVE = {"generations": 25, "dimensions": 32}
PAPER = {"name": "bhm_esc", "preset": "paper"}


def five(replications, methods, **settings):
    results = simkit.run_study(
        "clustering", simulator="fixed", settings=FIVE | settings, methods=methods, replications=replications
    )
    return results.set_index(["method", "measure"])


@pytest.mark.parametrize("prompt_icc", [0, 0.2])
def test_five_clear_clusters_are_found_and_covered(prompt_icc):
    found = five(20, {"ours": "bhm_esc"}, prompt_icc=prompt_icc)["value"]
    assert found["ours", "true_count_rate"] >= 0.9 and found["ours", "adjusted_rand"] > 0.97
    assert found["ours", "coverage"] > 0.95 - allowance(0.95, 20)
    assert found["ours", "elpd_gain"] > 0


def test_the_papers_priors_find_too_many_clusters_and_cover_too_seldom():
    found = five(10, {"paper": PAPER})["value"]
    assert found["paper", "true_count_rate"] < 0.2 and found["paper", "coverage"] < 0.8


def test_useless_embeddings_invent_no_gain():
    found = five(15, ["bhm_esc"], unrelated=1).loc["bhm_esc"]
    for gain, slack in (("elpd_gain", 0.5), ("mae_gain", 0.0005)):
        assert abs(found["value"][gain]) < 4 * found["mcse"][gain] + slack
    assert abs(found["value"]["adjusted_rand"]) < 0.02


def test_the_papers_baselines_against_their_exact_expectations():
    """With every theta 0.3, successes are Binomial(4, 0.3) in both halves."""
    methods = {"own": {"name": "own_clusters", "preset": "paper"}, "mean": "sample_mean"}
    found = five(40, methods, thetas=[0.3, 0.3], generations=4)
    k, new = np.meshgrid(np.arange(5), np.arange(5))
    chance = stats.binom.pmf(k, 4, 0.3) * stats.binom.pmf(new, 4, 0.3)
    expected = {
        ("own", "elpd"): 40 * stats.betabinom.logpmf(new, 4, 1 + k, 5 - k),
        ("own", "mae"): np.abs(new / 4 - (k + 1) / 6),
        ("own", "theta_mae"): np.abs(0.3 - (k + 1) / 6),
        ("mean", "mae"): np.abs(new - k) / 4,
    }
    for key, values in expected.items():
        assert abs(found["value"][key] - (chance * values).sum()) < 4 * found["mcse"][key]


def own_simulator(*, rng):
    clusters = np.repeat([0, 1], rng.integers(4, 9, 2))
    thetas = np.array([0.1, 0.9])[clusters]
    truth = simkit.Truth(new_prompts=0.5, thetas=thetas, clusters=clusters)
    return simkit.Draw(simkit.Outcomes(rng.binomial(10, thetas), 10), truth, np.eye(2)[clusters])


def own_estimator(data, *, embeddings, **_):
    estimate = (data.scores @ embeddings / embeddings.sum(axis=0)).mean()
    return simkit.Interval(estimate, estimate - 0.3, estimate + 0.3)


def test_users_functions_get_and_give_embeddings():
    results = simkit.run_study(
        "clustering", simulator=own_simulator, methods=["bhm_esc", own_estimator], replications=5
    )
    assert (measure(results)["failures"] == 0).all() and measure(results)["value"]["own_estimator"] == 1
    assert measure(results, "true_count_rate")["value"]["bhm_esc"] == 1


def test_bhm_esc_is_the_same_in_a_coverage_study():
    asked = {"settings": {"clusters": 4, "dimensions": 8}, "methods": "bhm_esc", "replications": 4}
    asked |= {"target": "new_prompts", "average": "macro"}
    widths = [
        measure(simkit.run_study(study, **asked), "width")["value"].iloc[0]
        for study in ("coverage", "clustering")
    ]
    assert widths[0] == pytest.approx(widths[1])
    with pytest.raises(simkit.InputError, match=r"add simulator\.dimensions"):
        simkit.run_study(methods="bhm_esc")


def test_the_command_and_the_function_agree(cli, no_figures):
    ran = cli(
        "run", "study=clustering", "simulator.clusters=3", "simulator.prompts=5", "replications=3", "out=out"
    )
    assert ran.status == 0 and "adjusted Rand index" in cli("report", "out", "--explain").out
    expected = simkit.run_study("clustering", settings={"clusters": 3, "prompts": 5}, replications=3)
    pd.testing.assert_series_equal(stored()["value"], expected["value"])


@pytest.mark.parametrize("study", STUDIES)
def test_a_studys_config_has_its_defaults(study, cli):
    import yaml

    config, kind = yaml.safe_load(cli("run", f"study={study}", "--cfg", "job").out), STUDIES[study]
    assert {key: config[key] for key in kind.usual} == kind.usual
    assert (config["simulator"]["name"], tuple(config["methods"])) == (kind.simulator, kind.methods)
