"""`estimate` with an upper or a lower limit alone."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simkit
from simkit.cli.main import main

SIDES = [("less", "high", "low", 0, "at most"), ("greater", "low", "high", 1, "at least")]


def suite():
    rng, place = np.random.default_rng(0), np.tile(np.arange(240), 2)
    score = (rng.random(480) < np.repeat([0.8, 0.6], 240)).astype(int)
    gold = np.where(place % 3, np.nan, np.where(rng.random(480) < 0.1, 1 - score, score))
    columns = {
        "prompt_id": place,
        "cluster": place // 10,
        "task": place // 120,
        "score": score,
        "human": gold,
    }
    return simkit.read(
        pd.DataFrame(columns).assign(model=np.repeat(["a", "b"], 240)), benchmark="task", gold="human"
    )


def test_the_command_says_at_most(tmp_path, capsys):
    pd.DataFrame({"prompt_id": range(95), "score": 0}).to_csv(file := tmp_path / "attacks.csv", index=False)
    words = ["estimate", str(file), "--alternative", "less", "--method", "clopper_pearson"]
    assert main(words) == 0
    limit, text = 1 - 0.05 ** (1 / 95), " ".join(capsys.readouterr().out.split())
    assert 0.031 < limit < 0.0311 and "expect an average of at most 3.2% (95% confidence" in text
    assert main([*words, "--json"]) == 0
    row = json.loads(capsys.readouterr().out)["scores"][0]
    assert (row["alternative"], row["low"], row["high"]) == ("less", 0, pytest.approx(limit))
    assert main([*words[:3], "upper"]) == 2


@pytest.mark.parametrize(("alternative", "limit", "open_end", "bound", "phrase"), SIDES)
def test_a_suite_with_gold_labels(alternative, limit, open_end, bound, phrase):
    board = suite()
    result, both = simkit.estimate(board, alternative=alternative), simkit.estimate(board)
    expected = simkit.interval(board.outcomes, alternative=alternative)
    assert result.scores[limit].tolist() == pytest.approx(getattr(expected, limit))
    for table in (result.scores, result.targets, result.benchmarks, result.judge):
        assert (table[open_end] == bound).all()
        assert (table["alternative"] == alternative).all()
    judge = result.judge
    distances = (judge[limit] - judge["estimate"]) / (judge[f"gold_alone_{limit}"] - judge["gold_alone"])
    assert judge["width_ratio"].tolist() == pytest.approx(distances.tolist())
    assert judge["false_positive_high"].equals(both.judge["false_positive_high"])
    assert result.benchmarks["among_best"].equals(both.benchmarks["among_best"])
    assert phrase in result.to_latex("scores")
    for name in ("scores", "benchmarks", "gold_alone"):
        assert phrase in result.to_markdown(name)
    assert phrase not in result.to_markdown("judge")
    outwards = np.ceil if alternative == "less" else np.floor
    quoted = outwards(1000 * result.scores[limit][0]) / 10  # as in the opening sentence
    assert f"{phrase} {quoted:.1f}" in result.to_markdown("benchmarks")
    least, most = result.plot("forest").axes[0].get_xlim()
    assert 0.3 < least < most < 0.99  # the open end does not stretch the axis


@pytest.mark.parametrize(("alternative", "limit", "open_end", "bound", "phrase"), SIDES)
def test_posteriors_and_passes(alternative, limit, open_end, bound, phrase):
    rows = [(prompt, int(take < prompt % 7)) for prompt in range(21) for take in range(6)]
    table = pd.DataFrame(rows, columns=["prompt_id", "score"]).assign(generation=np.tile(range(6), 21))
    result = simkit.estimate(simkit.read(table), alternative=alternative, threshold=0.5, prior=(1, 1))
    chance, prompts, count = 0.05 if bound else 0.95, result.prompts, result.threshold.iloc[0]
    expected = stats.beta.ppf(chance, 1 + prompts["successes"], 7 - prompts["successes"])
    assert prompts[limit].tolist() == pytest.approx(expected, abs=1e-4)
    counts = result.threshold_counts
    assert count[limit] == counts["count"][counts["probability"].cumsum() >= chance].iloc[0]
    assert count[open_end] == count[f"any_shape_{open_end}"] == 21 * bound
    for name in ("posteriors", "prompts", "passes"):
        assert (result.tables()[name][open_end] == bound).all()
        assert phrase in result.to_markdown(name)
