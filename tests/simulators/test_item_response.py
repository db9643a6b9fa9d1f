"""The item-response simulator, and its fit to a leaderboard."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import simkit
from simkit.ranking.ranks import movement
from simkit.ranking.schemes import Reweighting
from simkit.simulators.item_fit import fit_items
from simkit.simulators.item_response import ItemResponse
from tests.helpers import AVERAGES, REAL, allowance, measure, needs_real_data, stored

STRONG = {"discrimination_sd": 0.6, "skill_sd": 1.2, "interaction_sd": 0.5}


def assert_mean(values, expected):
    """Hold the mean over the first axis to within 4 Monte Carlo SEs."""
    errors = np.abs(values.mean(axis=0) - expected)
    assert (errors <= 4 * values.std(axis=0, ddof=1) / np.sqrt(len(values)) + 1e-12).all(), errors


def write(path, data):
    models, prompts = np.indices(data.shape)
    columns = {"model": models, "prompt_id": prompts, "cluster": data.clusters}
    columns |= {"successes": data.successes, "trials": data.trials}
    table = pd.DataFrame({name: np.ravel(each) for name, each in columns.items()})
    table.query("trials > 0").to_csv(path, index=False)
    return str(path)


@pytest.fixture
def file(tmp_path):
    draw = ItemResponse(sizes=(5, 10, 20, 40, 25), **STRONG)(1, np.random.default_rng(0))
    return write(tmp_path / "real.csv", draw.outcomes[0])


@pytest.mark.parametrize(
    "settings",
    [
        {"scores": [0.9, 0.5, 0.1], "size_spread": 0.8, "prompts": 4},
        {"models": 1, "mean": 0.85, "sizes": [1, 3, 8], "generations": 3},
        {"skills": 0, "prompts": 4, "duplicates": 0.5, "redundant": 1, "overweight": 2},
        None,
    ],
    ids=str,
)
def test_each_truth_is_the_mean_of_the_next(settings, file):
    """What remains after each truth has a mean of 0, and so has its product with that truth."""
    settings = {"file": file, "prompts": 4} if settings is None else STRONG | settings
    draw = simkit.simulate("irt", replications=20_000, rng=1, clusters=3, **settings)
    for average in AVERAGES:
        chain = [
            draw.truth.value(target, average) for target in ("new_clusters", "new_prompts", "these_prompts")
        ]
        for truth, following in zip(chain, [*chain[1:], draw.outcomes.mean(average)], strict=True):
            assert_mean(following - truth, 0)
            assert_mean((following - truth) * (truth - chain[0]), 0)
            assert np.std(following - truth) > 0.01


def test_thetas_have_the_moments_of_the_documented_formula():
    """Two prompts of one cluster are drawn here straight from the formula, for two models."""
    rng, count, scores = np.random.default_rng(2), 200_000, np.array([0.85, 0.3])
    normal = rng.standard_normal
    skills = 1.2 * stats.uniform_direction(3).rvs((count, 2), random_state=rng)
    demands = 0.8**0.5 * normal((count, 3, 1)) + 0.2**0.5 * normal((count, 3, 2))
    difficulty = 0.7 * normal((count, 1, 1)) + normal((count, 1, 2))
    rest = skills @ demands - difficulty + 0.5 * normal((count, 2, 1))
    probits = special.ndtri(scores)
    abilities = probits * np.sqrt((1.702**2 + 0.7**2 + 1 + 1.2**2 + 0.5**2) / (1 - (0.6 * probits) ** 2))
    by_hand = special.ndtr(((1 + 0.6 * normal((count, 1, 2))) * abilities[:, None] + rest) / 1.702)
    assert_mean(by_hand[..., 0], scores)
    drawn = ItemResponse(scores=tuple(scores), clusters=1, prompts=2, skill_icc=0.8, **STRONG)(count, rng)
    ours, theirs = (each.reshape(count, 4) for each in (drawn.truth.thetas, by_hand))
    assert_mean(ours[:, :, None] * ours[:, None] - theirs[:, :, None] * theirs[:, None], 0)


@pytest.mark.parametrize("generations", [1, 4])
def test_the_fit_recovers_the_parameters(generations):
    """The data come from a textbook normal ogive, with a slope for each of two skills and an intercept."""
    rng, clusters, size = np.random.default_rng(3), 5000, 10
    skills = np.column_stack([np.linspace(-0.6, 0.6, 8), np.tile([0.4, -0.4], 4)])
    intercepts, labels = np.linspace(-1, 1, 8), np.arange(clusters).repeat(size)
    between, within = 0.4**2 + 0.6 * skills @ skills.T, 0.7**2 + 0.4 * skills @ skills.T

    def effects(rows, shared):
        of_clusters = rng.standard_normal((rows, clusters))[:, labels]
        return shared**0.5 * of_clusters + (1 - shared) ** 0.5 * rng.standard_normal((rows, clusters * size))

    def fitted():
        difficulty = 0.4 * effects(1, shared=1) + 0.7 * effects(1, shared=0)
        theta = special.ndtr(intercepts[:, None] - difficulty + skills @ effects(2, shared=0.6))
        return fit_items(simkit.Outcomes(rng.binomial(generations, theta), generations, labels), factors=3)

    fits = [fitted() for _ in range(10)]
    scores = special.ndtr(intercepts / np.sqrt(1 + np.diag(between + within)))
    assert_mean(np.array([fit.scores for fit in fits]), scores)
    for name, true in ("cluster_loadings", between), ("prompt_loadings", within):
        covariances = np.array([getattr(fit, name) @ getattr(fit, name).T for fit in fits])
        np.testing.assert_allclose(covariances.mean(axis=0), true, atol=0.06)  # about 4 of the largest SEs


def test_the_fit_adds_no_factors_for_noise():
    """Prompts differ in difficulty alone, whose variance is (1 / 1.702)² in probits."""
    flat = {"discrimination_sd": 0, "skills": 0, "interaction_sd": 0, "cluster_sd": 0}
    data = ItemResponse(models=12, clusters=1, prompts=600, **flat)(20, np.random.default_rng(8)).outcomes
    variances = [np.square(fit_items(data[at], 5).prompt_loadings).sum(axis=1).mean() for at in range(20)]
    assert np.mean(variances) == pytest.approx(1.702**-2, abs=0.06)


def test_the_fit_finds_no_clusters_where_there_are_none():
    data = ItemResponse(cluster_sd=0, interaction_sd=0, skill_icc=0, clusters=100)(
        1, np.random.default_rng(4)
    )
    assert np.square(fit_items(data.outcomes[0], 5).cluster_loadings).sum(axis=1).max() < 0.03


@pytest.mark.parametrize(
    "scores",
    [
        [[1] * 6, [0] * 6, [1, 0, 1, 0, 0, 1]],
        [[1, 0, 1, 0, 0, 1]] * 2,
        [[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]],
        [[0.5] * 6],
    ],
    ids=["perfect and hopeless", "identical", "opposite", "constant"],
)
@pytest.mark.parametrize("labels", [[0] * 6, [0, 0, 0, 1, 1, 1], range(6)], ids=str)
def test_a_degenerate_file_keeps_its_scores(tmp_path, scores, labels):
    file = write(tmp_path / "real.csv", simkit.Outcomes(scores, clusters=list(labels)))
    draw = simkit.simulate("irt", replications=4000, rng=5, file=file)
    np.testing.assert_allclose(np.mean(draw.outcomes.mean(), axis=0), np.mean(scores, axis=1), atol=0.032)


def test_a_ragged_file_is_fitted_on_its_largest_complete_table(tmp_path):
    trials = (np.arange(20) < [[3], [20], [18], [20]]).astype(int)
    successes = trials * (np.random.default_rng(6).random((4, 20)) < 0.5)
    simulator = ItemResponse(file=write(tmp_path / "real.csv", simkit.Outcomes(successes, trials)))
    np.testing.assert_allclose(simulator.true_scores, successes[1:, :18].mean(axis=1))
    assert "on the 18 of 20 prompts" in "".join(simulator.notes)
    assert "It leaves out 0," in "".join(simulator.notes)


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize(
    ("study", "models"), [("coverage", ["2"]), ("comparison", ["0", "3"]), ("ranking", None)]
)
def test_sound_intervals_cover_in_each_study(study, models, fitted, file):
    settings = {"clusters": 60, "prompts": 4} | ({"file": file, "model": models} if fitted else {})
    own = {"schemes": [], "dependence": "none"} if study == "ranking" else {}
    table = simkit.run_study(study, simulator="irt", settings=settings, study_settings=own, methods="cr2")
    assert table["simulator.models"].iloc[0] == (len(models) if models else 5)
    coverage = measure(table)["value"].item()
    assert (
        0.95 - allowance(0.95, 2000) < coverage <= (1 if study == "ranking" else 0.95 + allowance(0.95, 2000))
    )


@pytest.mark.parametrize("fitted", [False, True])
def test_the_command_equals_python_and_replays(cli, no_figures, file, fitted):
    settings = {"file": file, "clusters": 4} if fitted else {"skills": 2, "clusters": 4}
    words = [f"simulator.{key}={value}" for key, value in settings.items()]
    assert cli("run", "study=comparison", "simulator=irt", *words, "replications=5", "out=out").status == 0
    result = simkit.study("comparison", simulator="irt", settings=settings, replications=5, keep=True)
    np.testing.assert_array_equal(
        stored()["value"],
        result.table.set_index(["method", "measure"]).loc[
            list(zip(stored()["method"], stored()["measure"], strict=True)), "value"
        ],
    )
    first, second = simkit.replay("out", 3).outcomes.mean()[:2]
    assert result.replications["estimate"][3] == pytest.approx(first - second)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("simulator.mean=0.99 simulator.discrimination_sd=0.5", "discrimination_sd to below 0.43"),
        ("simulator.skill_icc=2", "simulator.skill_icc is 2"),
        ("simulator.model=a", "give simulator.file=FILE"),
        ("simulator.models=3", "simulator.models=1"),
        ("simulator.file=real.csv", "simulator.model=NAME"),
        ("study=ranking simulator.models=1", "simulator.models=2"),
        ("study=ranking simulator.file=real.csv simulator.gap=0.1", "sets simulator.gap"),
        ("study=ranking simulator.file=real.csv simulator.models=3", "choose among them"),
        ("study=ranking simulator.file=real.csv simulator.model=[1,1]", "lists a model twice"),
    ],
)
@pytest.mark.usefixtures("file")
def test_bad_input(cli, words, cause):
    cli("run", "simulator=irt", *words.split()).refused(cause)


def summary(data, rng):
    """Return a leaderboard's mean icc, and its mean rank move under random cluster weights."""
    labels, sizes = data.clusters[0], np.bincount(data.clusters[0])
    ratios = stats.f_oneway(*(data.scores[:, labels == each] for each in range(len(sizes))), axis=1).statistic
    size = (sizes.sum() - sizes @ sizes / sizes.sum()) / (len(sizes) - 1)
    scores = Reweighting(data[None], "micro", rng).scores("dirichlet_clusters", 200, rng)[0]
    moves = movement(data.mean(), scores, rng.random(scores.shape))["mean_rank_move"]
    return np.mean((ratios - 1) / (ratios + size - 1)), moves.mean()


@needs_real_data
@pytest.mark.parametrize("name", ["mmlu_pro", "livebench"])
def test_a_real_leaderboard_looks_like_one_of_its_fitted_draws(name):
    simulator, rng = ItemResponse(file=str(REAL / name / "results.csv.gz")), np.random.default_rng(7)
    draws = [simulator(1, rng).outcomes[0] for _ in range(40)]
    assert_mean(np.array([each.mean() for each in draws]), simulator._results.mean())
    drawn = np.array([summary(each, rng) for each in draws])
    assert (np.abs(summary(simulator._results, rng) - drawn.mean(axis=0)) < 3 * drawn.std(axis=0)).all()
