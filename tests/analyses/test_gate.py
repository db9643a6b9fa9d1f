"""`compare` against a baseline, and as a release gate."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.markers import CARETLEFT
from scipy import stats
from statsmodels.stats.multitest import multipletests

import simkit
from experiments.findings import gate as gate_rates
from tests.helpers import ROOT

GATE = ("--against", "old", "--margin", 0.01)


def runs(prompts, **lost):
    """Make the results of old, and of candidates that each fail this many of its successes."""
    ids = np.arange(prompts)
    right = {"old": 0, **lost}
    return pd.concat(
        [
            pd.DataFrame({"model": model, "prompt_id": ids, "cluster": ids % 14}).assign(
                score=1.0 * ((ids >= count) & (ids < 0.7 * prompts - min(count, 0)))
            )
            for model, count in right.items()
        ],
        ignore_index=True,
    )


def suite(**lost):
    """Make a suite in which new loses this many of each benchmark's 2,000 prompts."""
    parts = (runs(2000, new=count).drop(columns="cluster").assign(part=name) for name, count in lost.items())
    return pd.concat(parts, ignore_index=True)


def gated(table, margin=0.01, asked=(), **reading):
    return simkit.compare(simkit.read(table, **reading), against="old", margin=margin, **dict(asked))


@pytest.mark.parametrize(
    ("prompts", "lost", "status", "opening"),
    [
        (
            12_000,
            0,
            0,
            "PASS: the data rule out that new is worse than old by more than the margin of 1 point.",
        ),
        (12_000, 360, 3, "FAIL: new is"),
        (100, 3, 4, "UNCLEAR: these"),
    ],
)
def test_the_decision_is_the_first_line_and_the_exit_status(cli, monkeypatch, prompts, lost, status, opening):
    runs(prompts, new=lost).to_csv("r.csv", index=False)
    monkeypatch.setenv("COLUMNS", "60")
    ran = cli("compare", "r.csv", *GATE)
    first = ran.out.splitlines()[0]
    assert ran.status == status and first.startswith(opening)
    assert first.endswith("worse than old by more than the margin of 1 point.")
    observed = "3.0 points lower than old" if lost else "the same as old"
    assert f"new scores {observed} here. On new prompts from these same" in " ".join(ran.out.split())


def test_a_failing_process_still_prints_json_and_writes_its_report(tmp_path):
    runs(2000, new=200).to_csv(tmp_path / "r.csv", index=False)
    words = ["compare", tmp_path / "r.csv", *GATE, "--json", "--out", tmp_path / "o"]
    ran = subprocess.run([sys.executable, "-m", "simkit", *map(str, words)], cwd=ROOT, capture_output=True)
    (gate,) = json.loads(ran.stdout)["gate"]
    assert ran.returncode == gate["exit_status"] == 3 and b"FAIL: new" in ran.stderr
    assert pd.read_csv(tmp_path / "o" / "gate.csv")["decision"].tolist() == ["fail"]
    assert "FAIL: new" in (tmp_path / "o" / "report.html").read_text("utf-8")


def test_a_is_the_candidate_whichever_scores_higher_and_only_those_pairs_are_adjusted():
    board = simkit.read(runs(1000, worse=30, better=-8, same=0))
    result = simkit.compare(board, against="old", target="new_prompts", adjustment="holm")
    table = result.differences
    assert table[["a", "b"]].to_numpy().tolist() == [["better", "old"], ["same", "old"], ["worse", "old"]]
    assert table["difference"].tolist() == pytest.approx([0.008, 0, -0.03])
    assert table["p_adjusted"].tolist() == pytest.approx(multipletests(table["p_value"], method="holm")[1])
    assert (table["verdict"][2], result.decision, result.exit_status) == ("b better", None, 0)


def test_each_table_names_its_adjustment(cli):
    pd.concat(
        [suite(law=0, art=50), suite(law=90, art=90).query("model == 'new'").assign(model="weak")]
    ).to_csv("r.csv", index=False)
    for method, name in ("robust", "step_down"), ("cr2", "holm"):
        asked = "compare", "r.csv", "--benchmark", "part", "--method", method
        tables = json.loads(cli(*asked, "--json").out)
        assert [tables[each][0]["adjustment"] for each in ("differences", "benchmarks")] == [name, "holm"]
        assert method != "robust" or "step-down" in cli(*asked, "--explain").out


def test_only_a_margin_changes_the_default_target(cli):
    runs(1400, new=0).to_csv("r.csv", index=False)
    board = simkit.read("r.csv")
    for keywords, target in [
        ({}, "new_clusters"),
        ({"margin": 0.01}, "new_prompts"),
        ({"margin": 0.01, "target": "new_clusters"}, "new_clusters"),
    ]:
        flags = [word for key, value in keywords.items() for word in (f"--{key}", value)]
        ran = cli("compare", "r.csv", "--against", "old", *flags, "--json")
        assert json.loads(ran.out)["differences"][0]["target"] == target
        assert ("By default a gate speaks for new prompts" in ran.err) == (target == "new_prompts")
        assert simkit.compare(board, against="old", **keywords).differences["target"][0] == target


def test_model_chooses_candidates_and_the_baseline_stays(cli):
    runs(2000, same=0, worse=200).to_csv("r.csv", index=False)
    assert cli("compare", "r.csv", *GATE).status == 3
    assert cli("compare", "r.csv", *GATE, "--model", "same").status == 0
    assert cli("compare", "r.csv", *GATE, "--model", "same", "--model", "old").status == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--margin 0.01", "--against"),
        ("--alternative greater", "--against"),
        ("--against olde", "did you mean 'old'"),
        ("--against olde --model new", "did you mean 'old'"),
        ("--against old --model old", "--model chooses the candidates"),
        ("--against old --margin 3", "give 0.03"),
        ("--against old --margin 1", "give 0.01"),
        ("--against old --margin 3%", "give 0.03"),
        ("--against old --margin -0.01", "positive"),
        ("--against old --margin nan", "give a number"),
        ("--against old --margin 10 --range 0,10", "from 0 to 10"),
        ("--against old --margin 0.01 --alternative less", "give greater"),
        ("--against old --margin 0.01 --alternative greater --lower-is-better", "give less"),
        ("--against old --alternative less --adjustment step_down", "one-sided tests"),
        ("--adjustment step_down --method cr2", "robust"),
        ("--pass-k 1 --range 0,10", "pass or fail"),
    ],
)
def test_bad_input_is_refused_with_status_2(cli, flags, words):
    runs(50, new=1).to_csv("r.csv", index=False)
    cli("compare", "r.csv", *flags.split()).refused(words)


@pytest.mark.parametrize(("lost", "decision"), [(0, "pass"), (22, "unclear"), (200, "fail")])
def test_direction_and_units_change_no_decision(lost, decision):
    table = runs(2000, new=lost)
    plain = gated(table)
    costs = gated(table.eval("score = 10 - 9 * score"), 0.09, range=(1, 10), lower_is_better=True)
    assert plain.decision == costs.decision == decision
    for ours, theirs in ("high", "low"), ("fail_limit", "fail_limit"):
        assert costs.differences[ours][0] == pytest.approx(-9 * plain.differences[theirs][0])


def test_a_margin_of_0_passes_only_a_better_candidate_and_a_large_one_is_queried():
    results = [gated(runs(2000, new=lost), 0) for lost in (-100, 0, 100)]
    assert [each.decision for each in results] == ["pass", "unclear", "fail"]
    assert "With a margin of 0" in results[1].gate["advice"][0]
    assert "give 0.005" in gated(runs(100, new=0), 0.5).notes[-1]


def test_a_one_sided_gate_decides_on_the_one_sided_limits():
    board = simkit.read(runs(2000, new=40))
    row = simkit.compare(board, "paired", against="old", margin=0.01, alternative="greater").differences
    gaps = board.outcomes.scores[1] - board.outcomes.scores[0]
    limits = stats.norm.interval(0.9, gaps.mean(), stats.sem(gaps))
    assert (row["low"][0], row["fail_limit"][0]) == pytest.approx(limits) and row["high"][0] == 1
    margin = 1e-6 - limits[0]
    for alternative, decision in ("greater", "pass"), ("two-sided", "unclear"):
        result = simkit.compare(board, "paired", against="old", margin=margin, alternative=alternative)
        assert result.decision == decision


def test_every_benchmark_must_pass_though_the_average_does():
    result = gated(suite(law=100, art=-300), benchmark="part")
    assert result.differences["decision"].tolist() == ["pass"] and result.decision == "fail"
    assert result.benchmarks.set_index("benchmark")["decision"].to_dict() == {"law": "fail", "art": "pass"}
    assert "1 point in law." in result.gate["reason"][0]
    assert gated(suite(law=20, art=-300), benchmark="part").decision == "unclear"
    assert gated(suite(law=0, art=-300), benchmark="part").decision == "pass"


def test_no_table_or_figure_shows_a_pass_on_the_average_as_the_candidates_pass():
    same = suite(law=0, art=0).query("model == 'new'").assign(model="same")
    result = gated(pd.concat([suite(law=100, art=-300), same]), benchmark="part")
    rows = [line.strip("| ").split("|") for line in result.to_markdown(caption=False).splitlines()[2:4]]
    assert [[row[at].strip() for at in (0, -1)] for row in rows] == [["new", "fail in law"], ["same", "pass"]]
    assert result.plot().get_suptitle().endswith("over all 6 tests: fail")


def test_the_advice_is_on_the_first_test_to_fail_and_not_on_one_that_would_never_settle():
    table = suite(law=26, art=20)  # art's loss is exactly the margin
    advice = gated(table, benchmark="part").gate["advice"][0]
    times = float(re.search(r"roughly ([\d.]+) times as many prompts .* chance of a fail in law", advice)[1])
    copies = [table.assign(prompt_id=table["prompt_id"] + 2000 * at) for at in range(round(1.5 * times))]
    assert gated(pd.concat(copies), benchmark="part").decision == "fail"


def test_the_advice_on_lacking_rows_counts_the_other_unclear_tests():
    table = suite(law=0, art=20).query("model == 'old' or part == 'art' or prompt_id > 0")
    assert gated(table, benchmark="part").gate["advice"][0].endswith("to settle at least 1 other comparison.")


def test_without_a_margin_the_finding_comes_before_the_table(cli):
    runs(2000, new=200).to_csv("r.csv", index=False)
    out = cli("compare", "r.csv", "--method", "anytime", "--target", "new_prompts").out
    assert out.startswith("old scores 10.0 points higher than new") and "in random order" in out


def test_a_fail_allows_for_the_number_of_rows_and_a_pass_does_not():
    asked, others = {"method": "paired"}, {f"same{number}": -5 for number in range(9)}
    alone, among = (gated(runs(2000, new=33, **more), asked=asked) for more in ({}, others))
    row = among.differences.iloc[-1]
    assert row["fail_limit"] == pytest.approx(row["difference"] + stats.norm.isf(0.025 / 10) * row["se"])
    assert (alone.decision, among.decision) == ("fail", "unclear") and row["high"] < -0.01
    assert "among so many" in among.gate["reason"][0]
    assert "is not always enough for a fail" in among.to_markdown()
    assert gated(runs(2000, new=33, **others), 1e-6 - row["low"], asked).decision == "pass"


@pytest.mark.parametrize(
    ("lost", "asked", "obstacle"),
    [
        (0, {"method": "paired"}, "not trusted"),  # an interval without width
        (2, {"method": "paired", "target": "new_clusters"}, "not trusted"),
        (2, {"method": lambda a, b, **_: 1 / 0}, "no test"),
        (2, {"pass_k": 2}, "no test"),
    ],
)
def test_no_test_and_no_trust_give_no_pass(lost, asked, obstacle):
    result = gated(runs(2000, new=lost), asked=asked)
    table = result.differences if result.passes is None else result.passes
    assert result.exit_status == 4 and set(table["obstacle"]) == {obstacle}


def test_a_method_for_a_wider_target_may_pass():
    result = gated(runs(2000, new=2), asked={"method": "cr2"})
    assert result.decision == "pass" and "Do not read" not in result._repr_html_()


def test_gold_labels_that_are_not_random_give_no_pass():
    table = runs(2000, new=0).drop(columns="cluster")
    drawn = table["prompt_id"].isin(np.random.default_rng(0).choice(2000, 600, replace=False))
    for labelled, decision in (drawn, "pass"), (table["prompt_id"].between(900, 1500), "unclear"):
        result = gated(table.assign(human=table["score"].where(labelled)), 0.05, gold="human")
        assert result.decision == decision
    assert "random sample" in result.gate["reason"][0]


def without_failures(kind):
    """Make a loss of 10 points whose rows are absent or empty, and say how to read it."""
    table = runs(2000, new=200)
    failed = (table["model"] == "new") & (table["prompt_id"] < 200)
    if kind == "prompts":
        return table[~failed], {}
    if kind == "empty scores":
        return table.assign(score=table["score"].mask(failed)), {}
    if kind == "cells":
        fine = runs(2000, new=0).assign(template="plain")
        return pd.concat([fine, table[~failed].assign(template="odd")]), {"crossed": "template"}
    if kind == "benchmarks":
        return suite(law=200, art=0).query("model == 'old' or part == 'art'"), {"benchmark": "part"}
    if kind == "generations":
        return pd.concat([runs(2000, new=0), table[~failed]]), {}
    again = table.assign(score=table["score"].mask(failed)).query("model == 'new'")
    return pd.concat([runs(2000, new=0), again]), {}


@pytest.mark.parametrize(
    "kind", ["prompts", "empty scores", "cells", "benchmarks", "generations", "empty extra generations"]
)
def test_lacking_rows_give_no_pass_unless_the_user_says_how_to_count_them(kind):
    table, reading = without_failures(kind)
    unsaid = gated(table, **reading)
    count = 2000 if kind == "benchmarks" else 200
    assert unsaid.decision == "unclear" and f"no score for {count:,} rows" in unsaid.gate["reason"][0]
    assert gated(table, **reading, missing="worst").decision == "fail"
    assert gated(table, **reading, missing="drop").decision == "pass"


def test_the_command_tells_a_given_missing_from_its_default(cli):
    without_failures("prompts")[0].to_csv("r.csv", index=False)
    flags = [(), ("--missing", "drop"), ("--missing", "zero")]
    assert [cli("compare", "r.csv", *GATE, *each).status for each in flags] == [4, 0, 3]
    cli("compare", "r.csv", *GATE, "--missing", "zero", "--lower-is-better").refused("--missing worst")
    cli("compare", "r.csv", *GATE, "--missing", "worst", "--range=-inf,1").refused("no worst score")


def test_lacking_rows_that_are_scored_give_the_interval_of_the_whole_file():
    whole, scored = gated(runs(2000, new=200)), gated(without_failures("prompts")[0], missing="zero")
    columns = ["difference", "low", "high", "prompts"]
    pd.testing.assert_frame_equal(whole.differences[columns], scored.differences[columns])


def test_rows_that_the_baseline_lacks_too_do_not_stop_a_pass():
    table = pd.concat([runs(2000, new=0)] * 2, ignore_index=True)
    empty = (table["prompt_id"] < 5) | ((table["prompt_id"] < 9) & (table.index < 4000))
    table = table.assign(score=table["score"].mask(empty)).query("model == 'new' or prompt_id < 1900")
    assert gated(table).decision == "pass"


@pytest.mark.parametrize(("missing", "decision"), [("drop", "fail"), ("zero", "pass")])
def test_a_note_says_when_the_baselines_empty_rows_count_as_its_failures(missing, decision):
    table = runs(2000, new=60)
    table["score"] = table["score"].mask((table["model"] == "old") & table["prompt_id"].between(1000, 1199))
    result = gated(table, missing=missing)
    assert result.decision == decision
    assert ("200 empty rows of the baseline" in " ".join(result.notes)) == (missing == "zero")


@pytest.mark.parametrize(("absent", "decision"), [(10, "fail"), (600, "unclear")])
def test_a_fail_stays_only_if_no_scores_of_the_lacking_rows_could_undo_it(absent, decision):
    result = gated(runs(2000, new=200).query(f"model == 'old' or prompt_id < {2000 - absent}"))
    assert result.differences["high"][0] < -0.01 and result.decision == decision


def test_a_candidate_without_any_score_keeps_the_others_from_a_pass():
    long = runs(2000, same=0, crashed=0)
    long["score"] = long["score"].mask(long["model"] == "crashed")
    assert gated(long).differences["decision"].tolist() == ["pass", "unclear"]


def test_pass_k_is_the_difference_of_the_estimates_and_is_gated():
    successes = {"old": np.tile([4, 0], 500), "new": np.tile([3, 1], 500)}
    table = pd.concat(
        pd.DataFrame({"model": model, "prompt_id": range(1000), "successes": own, "trials": 4})
        for model, own in successes.items()
    )
    result = gated(table, 0.05, {"pass_k": [2, 4]})
    scores = simkit.estimate(simkit.read(table), pass_k=[2, 4]).passes.set_index("model")["estimate"]
    assert result.passes["difference"].tolist() == pytest.approx(scores["new"].array - scores["old"].array)
    assert result.passes["difference"].tolist() == pytest.approx([0.25, -0.25, 0.5, -0.5])
    assert result.differences["decision"][0] == "pass" and "in pass^4" in result.gate["reason"][0]
    assert result.plot("passes").axes[0].get_yticklabels()[-1].get_text() == "pass^4 (fail)"
    assert result.decision == "fail" and "pass@2" in simkit.compare(simkit.read(table), pass_k=2).to_markdown(
        "passes"
    )


@pytest.mark.parametrize(("lost", "decision"), [(0, "pass"), (3, "fail")])
@pytest.mark.parametrize("cluster", ["cluster", "none"])
def test_the_advice_on_size_is_about_right(lost, decision, cluster):
    advice = gated(runs(100, new=lost), cluster=cluster).gate["advice"][0]
    times = float(re.search(rf"roughly ([\d.]+) times as many prompts .* chance of a {decision}", advice)[1])
    for copies, expected in (max(round(times / 2), 1), "unclear"), (round(times * 2), decision):
        assert gated(runs(100 * copies, new=lost * copies), cluster=cluster).decision == expected


@pytest.mark.parametrize(("lower", "alternative"), [(False, "two-sided"), (True, "less")])
def test_the_figure_shades_the_losses_beyond_the_margin(lower, alternative):
    result = gated(runs(2000, new=0), 0.05, {"alternative": alternative}, lower_is_better=lower, range=(0, 9))
    (ax,) = result.plot(labels={"new": "Ours"}).axes
    (shade,), (left, right) = ax.patches, ax.get_xlim()
    ends = sorted([shade.get_x(), shade.get_x() + shade.get_width()])
    assert ends == pytest.approx([0.05, right] if lower else [left, -0.05]) and right - left < 1
    assert ax.get_yticklabels()[0].get_text() == "Ours (pass)" and "candidate − old" in ax.get_xlabel()
    assert [line.get_xdata()[0] for line in ax.lines if line.get_marker() == CARETLEFT] == [left] * lower


@pytest.mark.parametrize(
    "name", ["No clusters; 10% of answers improve", "A suite of 2 benchmarks; one loses and one gains"]
)
def test_the_simulations_rule_is_the_gates(name):
    pair = gate_rates.DESIGNS[name]((12, 400), np.random.default_rng(0))
    margin = np.median(-simkit.difference(*(each.by_benchmark[0] for each in pair)).low) + 1e-6
    decisions = []
    for at in range(12):
        both = simkit.Outcomes.concat([each[at : at + 1] for each in pair])
        ids, names = tuple(map(str, range(both.shape[1]))), ("x", "y") if both.features else None
        board = simkit.Leaderboard(both, ("new", "old"), ids, None, (0, 0), benchmarks=names)
        decisions.append(simkit.compare(board, against="old", margin=margin).decision == "pass")
    assert decisions == gate_rates.passes(pair, margin).tolist() and 0 < sum(decisions) < 12


@pytest.mark.parametrize("name", gate_rates.DESIGNS)
def test_a_loss_of_exactly_the_margin_passes_at_most_5_percent_of_the_time(name):
    rng, replications = np.random.default_rng(1), 600
    for size in 100, 300:
        pair = gate_rates.DESIGNS[name]((replications, size), rng)
        margin, gaps = (
            gate_rates.margin_of(pair),
            simkit.difference(
                *(x.by_benchmark[0] for x in pair), "paired", average=gate_rates.average_of(name)
            ),
        )
        assert gaps.estimate.mean() == pytest.approx(-margin, abs=4 * stats.sem(gaps.estimate))
        assert gate_rates.passes(pair, margin, gate_rates.average_of(name)).sum() <= stats.binom.isf(
            0.005, replications, 0.05
        )


def test_with_losses_alone_the_exact_chance_of_a_wrong_pass_is_under_5_percent():
    for size, clusters in (200, None), (200, 5), (500, 50):
        losses, prompts = np.arange(60), np.arange(size)
        labels = clusters and prompts % clusters
        candidates, baseline = (
            simkit.Outcomes(x, 1, labels) for x in (prompts >= losses[:, None], prompts >= 0)
        )
        for margin in np.linspace(0.005, 0.06, 12):
            passed = gate_rates.passes((candidates, baseline), margin)
            assert stats.binom.pmf(losses[passed], size, margin).sum() <= 0.05
        assert passed.any()


def test_the_step_down_against_a_baseline_lies_between_no_adjustment_and_holms():
    board = simkit.read(runs(1400, first=9, second=10, third=11))
    sharp, holm = (
        simkit.compare(board, against="old", target="new_prompts", adjustment=each).differences
        for each in ("step_down", "holm")
    )
    assert sharp["p_adjusted"].between(sharp["p_value"], holm["p_adjusted"]).all()
