"""Audits of the difference between two models."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simkit
from simkit.analyses.audit import words
from simkit.analyses.audit.candidates import methods_to_audit
from simkit.analyses.audit.pair_populations import pair_populations, with_missed_gap
from simkit.analyses.audit.pairs import choose_pairs
from simkit.analyses.audit.populations import with_imputed_gold
from simkit.analyses.audit.verdicts import MethodsOnTrial
from simkit.analyses.designs import best_models_first
from tests.helpers import allowance, board_of


def two_models(seed, rates, prompts=20, **more):
    """`rates` has each model's chance of success in each cluster."""
    chances = np.repeat(rates, prompts, axis=-1)
    passes = np.random.default_rng(seed).random(chances.shape) < chances
    return simkit.Outcomes(passes, clusters=np.arange(chances.shape[-1]) // prompts, **more)


def uneven_gap(seed=0, clusters=15, **more):
    return two_models(seed, [np.linspace(0.3, 0.95, clusters), np.full(clusters, 0.5)], **more)


def pair_tables(board, method, replications):
    """Audit a pair's difference as `audit` does, but not the two scores, which take most of the time."""
    methods = methods_to_audit(method, board.outcomes.features, False, True)[1]
    trial = MethodsOnTrial(methods, 2, "new_clusters", "micro", 0.95, replications, 0)
    (pair,), _ = choose_pairs(
        board, [board.models[at] for at in best_models_first(board, "micro")], None, trial
    )
    return pair.tables(trial, lambda _: None)


def designs():
    rng, cells = np.random.default_rng(1), np.arange(300)
    pair = uneven_gap(1)
    gold = np.where(cells % 3 == 0, np.abs(pair.scores - (rng.random(pair.shape) < 0.1)), np.nan)
    sizes = np.repeat(np.arange(12), [5] * 8 + [65] * 4)
    return {
        "unequal clusters": pair.replace(clusters=sizes),
        "crossed": pair.replace(crossed=cells % 4),
        "suite": pair.replace(benchmarks=cells < 60),
        "gold": pair.replace(gold=gold),
        "costs": pair.replace(successes=rng.gamma(2, [[300], [200]], pair.shape), bounds=(0, np.inf)),
        "grades": pair.replace(successes=1 + 9 * pair.scores * rng.random(pair.shape), bounds=(1, 10)),
        "all at once": pair.replace(crossed=cells % 4, benchmarks=cells < 100, gold=gold),
    }


def test_the_coverage_is_that_of_resampling_both_models_clusters_by_hand():
    pair, rng = uneven_gap(), np.random.default_rng(2)
    table = pair_tables(board_of(pair), "paired", 1000)["differences"].set_index("method")
    gaps = (pair.scores[0] - pair.scores[1]).reshape(15, 20)
    drawn = gaps[rng.integers(15, size=(4000, 15))].reshape(4000, -1)
    held = np.mean(np.abs(drawn.mean(axis=1) - gaps.mean()) <= 1.96 * stats.sem(drawn, axis=1))
    assert table["coverage"]["paired"] == pytest.approx(held, abs=1.2 * allowance(held, 1000))
    assert table["false_positive_rate"]["paired"] > 0.1 and not table["qualifies"]["paired"]
    assert list(table.index) == ["paired", "robust"] and list(table["is_default"]) == [False, True]
    assert table["difference"].to_numpy() == pytest.approx(gaps.mean())


@pytest.mark.parametrize("name", designs())
def test_models_that_were_made_equal_are_equal_in_every_design(name):
    """Where sizes vary the average is macro, since the mean of a ratio is not the population's."""
    pair, rng = designs()[name], np.random.default_rng(3)
    average = "micro" if name in ("gold", "costs", "grades", "suite") else "macro"
    for target, scenario in ("new_clusters", "missed_gap_equal"), ("new_prompts", "equal_models"):
        drawn = pair_populations(pair, target, average, 1, rng)[scenario][0](600, rng).outcomes
        gaps = simkit.difference(drawn[:, 0], drawn[:, 1], average=average).estimate
        assert abs(gaps.mean()) < 4 * stats.sem(gaps) < abs(np.diff(pair.mean(average))[0])


@pytest.mark.parametrize("name", designs())
def test_every_design_is_audited_around_the_difference_that_compare_gives(name):
    board = board_of(designs()[name])
    if board.outcomes.benchmarks is not None:
        board = replace(board, benchmarks=("large", "small"))
    row = pair_tables(board, "robust", 100)["differences"].iloc[0]
    compared = simkit.compare(board).differences.iloc[0]
    for column in ("a", "b", "difference", "low", "high", "prompts"):
        assert row[column] == pytest.approx(compared[column])
    assert row["coverage"] > 0.95 - allowance(0.95, 100)
    assert 0.5 < row["width"] / (row["high"] - row["low"]) < 2


def test_a_missed_cluster_pulls_twice_as_far_as_the_most_extreme_real_one():
    first = np.r_[np.full(180, 0.5), np.full(20, 0.3)]
    pair = simkit.Outcomes([first, np.full(200, 0.5)], clusters=np.arange(200) // 20)
    changed = with_missed_gap(pair, "micro", np.random.default_rng(4))
    gaps = np.sort((changed.scores[0] - changed.scores[1]).reshape(10, 20).mean(axis=1))
    # The real cluster is 0.18 below the mean of -0.02. Whole prompts reach -0.38 with 8 of the 20.
    assert gaps == pytest.approx([-0.4, -0.2, *[0] * 8])


def test_a_gap_in_missed_clusters_is_the_harder_test():
    rates = np.full((2, 12), 0.5)
    rates[0, 0] = 0.95
    rows = pair_tables(board_of(two_models(5, rates, 50)), "cr2", 500)["difference_scenarios"]
    coverage = rows[rows["method"] == "cr2"].set_index("scenario")["coverage"]
    assert list(coverage.index) == ["resample", "equal_models", "missed_gap", "missed_gap_equal"]
    assert coverage["missed_gap"] < 0.9 and coverage["missed_gap"] < coverage["resample"]
    equal = rows["scenario"].str.contains("equal")
    assert rows["false_positive_rate"].notna().equals(equal)


def test_two_models_borrow_their_gold_labels_from_the_same_prompt():
    rng = np.random.default_rng(6)
    judge, wrong = rng.random((2, 400)) < 0.5, rng.random(400) < 0.3  # it errs on both models or on neither
    pair = simkit.Outcomes(judge, gold=np.where(np.arange(400) % 4 == 0, judge ^ wrong, np.nan))
    errs = with_imputed_gold(pair, False, rng).gold != judge
    assert (errs[0] == errs[1]).all() and 0.15 < errs.mean() < 0.45


def test_a_simulated_judge_of_grades_errs_as_much_as_the_real_one():
    rng = np.random.default_rng(11)
    grades = rng.integers(2, 11, (2, 1000))
    gold = np.where(np.arange(1000) % 7 == 0, grades - rng.integers(2, size=grades.shape), np.nan)
    pair = simkit.Outcomes(grades, gold=gold, bounds=(1, 10))
    imputed = with_imputed_gold(pair, False, rng).gold
    assert np.std(imputed - grades, axis=1) == pytest.approx([0.5, 0.5], abs=0.05)
    row = simkit.audit(board_of(pair), "robust", target="new_prompts", replications=100).differences.iloc[0]
    assert row["width"] == pytest.approx(row["high"] - row["low"], rel=0.1)


def test_imputed_passes_stay_passes_under_a_judge_that_gives_chances():
    rng = np.random.default_rng(12)
    chances = rng.random((2, 4000))
    gold = np.where(np.arange(4000) % 10 == 0, rng.random(chances.shape) < chances, np.nan)
    imputed = with_imputed_gold(simkit.Outcomes(chances, gold=gold), False, rng).gold
    assert np.isin(imputed, [0, 1]).all()
    assert imputed.mean(axis=1) == pytest.approx(np.nanmean(gold, axis=1), abs=0.05)


def test_a_verdict_on_many_counts_its_close_calls_and_points_to_no_level_that_was_not_found():
    board = board_of(two_models(13, np.repeat([[0.7], [0.5], [0.3]], 4, axis=1), 5))
    result = simkit.audit(board, "robust", replications=100)
    table = result.differences.assign(
        worst_coverage=[0.99, 0.935, 0.8], worst_coverage_mcse=0.01, qualifies=[True, True, False]
    )
    scores = result.audit.assign(worst_coverage=0.99, worst_coverage_mcse=0.01, raised_level=np.nan)
    page = replace(result, audit=scores, differences=table.assign(raised_level=np.nan))._repr_html_()
    assert (
        "holds for 2 of the 3 differences" in page
        and "For 1 of the 6, the worst coverage is too close" in page
    )
    assert re.search(r"It (probably )?falls short for .*?: in the hardest simulation", page)
    assert "No higher --confidence-level was found" in page and "level needed" not in page


def test_of_many_models_the_leading_neighbours_and_the_most_lopsided_pairs_are_audited():
    scores = np.linspace(0.9, 0.3, 7)[:, None] + np.random.default_rng(7).normal(0, 0.01, (7, 24))
    scores[6, :2] = 0
    scores[5] = scores[0] - 0.5
    board = board_of(simkit.Outcomes(scores, clusters=np.arange(24) // 2, bounds=(-np.inf, np.inf)))
    result = simkit.audit(board, "robust", replications=100)
    pairs = result.differences[["a", "b", "chosen_as"]].to_numpy().tolist()
    assert pairs[:4] == [[str(at), str(at + 1), "neighbours"] for at in range(4)]
    assert [pair[1:] for pair in pairs[4:]] == [["6", "lopsided"]] * 2
    assert "Not every pair" in result._repr_html_() and result.to_markdown("pairs").count("\n| ") == 2 + 6


def test_a_ragged_pair_is_audited_on_its_shared_prompts_and_one_that_shares_none_is_named():
    pair, cells = uneven_gap(8), np.arange(300)
    trials = np.array([cells < 200, cells >= 0, cells >= 200])
    three = simkit.Outcomes(pair.scores[[0, 1, 1]] * trials, trials, pair.clusters[0])
    result = simkit.audit(board_of(three), "robust", against="0", replications=100)
    (row,) = result.differences.to_dict("records")
    assert (row["a"], row["b"], row["prompts"]) == ("1", "0", 200)
    assert row["difference"] == pytest.approx(np.mean(pair.scores[1, :200] - pair.scores[0, :200]))
    assert "The audit leaves out 2 minus 0: they share fewer than 2 prompts." in result.notes
    assert result.notes[-1].startswith("In the audited pair, a model lacks some of the 300 prompts.")


def test_these_prompts_needs_several_generations():
    pair = uneven_gap(9, 5)
    single = simkit.audit(board_of(pair), "robust", target="these_prompts", replications=100)
    assert single.differences is None and "several generations" in single.notes[-1]
    repeated = pair.replace(successes=np.random.default_rng(9).binomial(4, 0.2 + 0.6 * pair.scores), trials=4)
    result = simkit.audit(board_of(repeated), "robust", target="these_prompts", replications=200)
    row = result.differences.iloc[0]
    assert row["coverage"] > 0.95 - allowance(0.95, 200) and np.isnan(row["false_positive_rate"])
    assert len(result.plot("differences").axes) == 2


def test_a_users_function_of_two_models_is_audited_for_the_difference():
    def always_differs(a, b, *, target, average, confidence_level, rng):
        return simkit.Interval(0.0, -1.0, 1.0, p_value=0.0)

    result = simkit.audit(board_of(uneven_gap(10, 4)), always_differs, replications=100)
    row = result.differences.iloc[0]
    assert (row["worst_coverage"], row["false_positive_rate"], row["qualifies"]) == (1, 1, False)
    assert list(result.audit["method"].unique()) == ["robust"]


def test_the_command(cli, monkeypatch):
    monkeypatch.setattr(words, "_MAX_WITH_FIGURES", 0)
    cli("simulate", "--out", "r.csv", "simulator=leaderboard", "simulator.models=3", "simulator.clusters=6")
    name = "<script>[/bold]"
    pd.read_csv("r.csv").replace("model_3", name).to_csv("r.csv", index=False)
    flags = "--model", name, "--against", "model_1", "--method", "paired", "--replications", 100
    tables = json.loads(cli("audit", "r.csv", *flags, "--json", "--out", "out").out)
    assert {(row["a"], row["b"]) for row in tables["differences"]} == {(name, "model_1")}
    page = Path("out/report.html").read_text("utf-8")
    assert "<script>" not in page and "with model_1 on the 120 prompts that both have" in page
    assert Path("out/difference_scenarios.csv").exists()
    cli("audit", "r.csv", "--model", "model_1", "--against", "model_9").refused("model_9")
    cli("audit", "r.csv", "--model", "model_1", "--against", "model_1").refused("two or more")
    cli("audit", "r.csv", "--model", "model_1", "--method", "paired").refused("a method for a difference")
