"""What `compare` says: the answer first, in plain words, with the numbers of its tables."""

import re

import numpy as np
import pandas as pd
import pytest

import simkit
from simkit.analyses.compare import words
from simkit.report import terminal
from simkit.report.blocks import Picture, Table, Text, without_page_parts
from tests.plain_words import check_answer_first, unexplained

DESIGNS = {
    "no clusters": {},
    "clusters": {"cluster": "subject"},
    "suite": {"cluster": "subject", "benchmark": "part"},
    "crossed": {"crossed": "template"},
    "gold": {"gold": "human", "crossed": "template"},
    "own units": {"score": "tokens", "range": (0, np.inf), "lower_is_better": True},
}
QUESTIONS = {
    "pairs": {},
    "baseline": {"against": "m1", "average": "macro"},
    "one-sided": {"against": "m1", "alternative": "less"},
    "gate": {"against": "m1", "margin": 0.02},
    "another method": {"method": "paired"},
}


def results(models=2, gap=0.2):
    """Make models on 12 subjects of 10 prompts, under 2 templates. Each is `gap` better than the last."""
    rng, levels = (
        np.random.default_rng(0),
        {"model": range(models), "prompt_id": range(120), "template": "ab"},
    )
    table = pd.MultiIndex.from_product(map(list, levels.values()), names=levels).to_frame(index=False)
    score = 1.0 * (rng.random(len(table)) < 0.3 + gap * table["model"])
    return table.assign(
        model="m" + table["model"].astype(str),
        score=score,
        human=score.where(table["prompt_id"] % 3 == 0),
        tokens=100 + 50 * score + rng.random(len(table)),
        subject=table["prompt_id"] % 12,
        part=np.where(table["prompt_id"] % 2, "law", "art"),
    )


def compared(table, reading=(), **asked):
    reading = {"score": "score", "cluster": "none", **dict(reading)}
    return simkit.compare(simkit.read(table if "crossed" in reading else table[::2], **reading), **asked)


def opening(comparison):
    return " ".join(block.text for block in words.summary(comparison) if getattr(block, "strong", False))


@pytest.mark.parametrize(("design", "models"), [*((name, 2) for name in DESIGNS), ("suite", 3), ("gold", 7)])
def test_every_output_is_plain_and_opens_with_the_answer(capsys, monkeypatch, design, models):
    monkeypatch.setenv("COLUMNS", "80")
    for asked in QUESTIONS.values() if models < 7 else [{}]:
        comparison = compared(results(models, 0.08), DESIGNS[design], **asked)
        summary, page = words.summary(comparison), words.page(comparison)
        terminal.show(summary)
        out = capsys.readouterr().out
        # A method words its own warnings.
        own = {text for texts in comparison.row_warnings.values() for text in texts if "method" in asked} - {
            ""
        }
        check_answer_first(out, own)
        assert all(len(line) <= 80 for line in out.splitlines()[1:])
        assert page[:2] == summary[:2]
        terminal.show(without_page_parts(page))
        captions = [block.caption or "" for block in page if isinstance(block, Picture | Table)]
        notes = () if "method" in asked else comparison.notes
        assert unexplained(" ".join([capsys.readouterr().out, *captions, *notes]), own) == []


def test_the_sentence_on_two_models_has_the_numbers_of_the_table():
    comparison = compared(results(gap=0.5), DESIGNS["clusters"])
    gap, low, high = (
        f"{100 * comparison.differences[name][0]:.1f}" for name in ("difference", "low", "high")
    )
    assert opening(comparison) == (
        f"m1 scores {gap} points higher than m0 on these 12 subjects. On other subjects like these, it would "
        f"average between {low} and {high} points higher (95% interval), so it is the better model."
    )
    assert words.summary(comparison)[1].rows[0][:3] == ("m1", gap, f"{low} to {high}")


def fixed(difference, low, high, p_value):
    def method(a, b, **_):
        return simkit.Interval(difference, low, high, p_value=p_value)

    return method


@pytest.mark.parametrize(
    ("interval", "said"),
    [
        ((-0.2, -0.3, -0.1, 0.01), "between 10.0 and 30.0 points lower (95% interval), so m0 is the better"),
        (
            (0.1, -0.1, 0.3, 0.3),
            "10.0 points lower and 30.0 points higher (95% interval), so these data do not",
        ),
        ((0.2, 0.1, 0.3, 0.3), "but by the test's p-value these data do not show which"),
        ((0.1, -0.1, 0.3, 0.01), "but by the test's p-value it is the better"),
    ],
)
def test_the_sentence_follows_the_signs_and_the_verdict(interval, said):
    assert said in opening(compared(results(), method=fixed(*interval), against="m0"))


@pytest.mark.parametrize(
    ("against", "alternative", "said"),
    [
        ("m0", "greater", "at least {} points higher"),
        ("m0", "less", "no more than {} points higher"),
        ("m1", "greater", "no more than {} points lower"),
        ("m1", "less", "at least {} points lower"),
    ],
)
def test_a_one_sided_limit_is_worded_by_its_side_and_rounded_outwards(against, alternative, said):
    comparison = compared(results(gap=0.5), against=against, alternative=alternative)
    size = float(re.search(said.format(r"([\d.]+)"), opening(comparison))[1])
    end, outwards = ("low", -1) if alternative == "greater" else ("high", 1)
    limit = 100 * comparison.differences[end][0]
    assert 0 <= outwards * (np.sign(limit) * size - limit) < 0.1


def test_a_method_for_another_target_is_not_made_to_speak_for_the_one_that_was_asked():
    comparison = compared(results(), DESIGNS["clusters"], method="paired")
    assert "On new prompts from these same subjects," in opening(comparison)
    assert "Do not read it as a test for other subjects like these." in words.summary(comparison)[2].text


def test_a_limit_that_just_clears_the_margin_is_not_rounded_onto_it():
    comparison = compared(results(), method=fixed(0, -0.0099, 0.3, 1), against="m0", margin=0.01)
    assert opening(comparison).startswith("PASS") and "between 0.99 points lower" in opening(comparison)


def test_a_long_gate_shows_the_failed_candidates_and_says_where_the_rest_are():
    table = pd.DataFrame({"id": range(60), "old": 1, **{f"m{at}": 1 for at in range(31)}, "broken": 0})
    blocks = words.summary(simkit.compare(simkit.read(table), against="old", margin=0.2))
    (shown,) = (block for block in blocks if not isinstance(block, Text))
    assert (shown.rows[0][0], shown.rows[0][-1]) == ("broken", "fail") and "first 30 of 32" in shown.legend


def test_the_figure_shows_proportions_in_points():
    (ax,) = compared(results()).plot().axes
    assert ax.xaxis.get_major_formatter()(0.05, 0) == "5" and "percentage points" in ax.get_xlabel()


def test_a_wide_latex_table_is_set_in_small_type():
    comparison = compared(results(3), DESIGNS["gold"])
    small = r"\begingroup\footnotesize"
    assert small in comparison.to_latex(labels={"m1": "mistral-instruct"})
    assert small not in compared(results()).to_latex()


def ragged(*runs):
    """Make results from (model, clusters, share passed), with 20 prompts in each cluster."""
    rows = [
        (model, cluster, f"{cluster}.{at}", int(at < 20 * share))
        for model, clusters, share in runs
        for cluster in clusters
        for at in range(20)
    ]
    return simkit.read(pd.DataFrame(rows, columns=["model", "cluster", "prompt_id", "score"]))


def lacking_a_benchmark():
    """Make a suite in which m2 is much the best at law, and has no results in art."""
    table = results(3, 0.3)[::2]
    table = table[(table["model"] != "m2") | (table["part"] == "law")]
    return simkit.read(table, score="score", **DESIGNS["suite"])


def test_a_model_without_an_average_is_named_in_the_answer_and_in_an_exported_table():
    comparison = simkit.compare(lacking_a_benchmark(), target="new_prompts")
    assert opening(comparison).startswith("Leaving out m2, which could not be compared, m1 has the best")
    assert "difference in the one tested pair" in opening(comparison)
    assert (comparison.benchmarks["verdict"] == "b better").any()
    assert "worse average" not in words.summary(comparison)[2].text
    assert "for new there are no results in art" in comparison.to_markdown(labels={"m2": "new"})


def test_the_best_score_is_shared_only_if_the_scores_are_equal():
    first, rest = range(10), range(10, 30)
    runs = ("A", first, 0.8), ("B", first, 0.8), ("C", first, 0.1)
    assert opening(simkit.compare(ragged(*runs))).startswith("A shares the best score")
    assert opening(simkit.compare(ragged(*runs, ("B", rest, 0.2)))).startswith("A has the best score")


@pytest.mark.parametrize("models", ["AB", "ABC"])
def test_an_interval_with_a_warning_is_not_quoted_and_is_exported_with_the_reason(models):
    comparison = simkit.compare(ragged(*((model, range(10), 1) for model in models)), "cr2")
    assert "trusted" in opening(comparison) and "0.0" not in opening(comparison)
    exported = comparison.to_markdown().replace("\\", "")
    assert "0.0 to 0.0 !" in exported and "the interval has no width" in exported
    assert "warning" not in comparison.differences


def test_a_pair_that_shares_one_cluster_is_not_said_to_have_only_one():
    comparison = simkit.compare(ragged(("A", range(5), 0.5), ("B", range(4, 9), 0.4)))
    assert "would rest on a single cluster" in comparison.differences["reason"][0]


def test_a_gate_names_its_tests_its_direction_its_population_and_how_to_size_it():
    passed = compared(results(gap=0.6), DESIGNS["suite"], against="m0", margin=0.02)
    assert opening(passed).startswith(
        "PASS: the data rule out that m1 is worse than m0 by more than the margin of 2 points, on average or "
        "on any of the 2 benchmarks."
    )
    unclear = compared(results(gap=0), DESIGNS["suite"], against="m0", margin=0.02)
    assert opening(unclear).startswith("UNCLEAR: all 3 comparisons leave open whether m1 is worse than m0 by")
    advice = unclear.gate["advice"][0]
    assert "up from " in advice
    # The three comparisons share a risk of 20%.
    assert "--model m0 --delta 0.02 --target new_prompts --power 0.933 on each benchmark's" in advice
    caution = words.summary(compared(results(), DESIGNS["clusters"], against="m0", margin=0.02))[-1].text
    assert "Higher scores are taken to be better." in caution
    assert "plain comparison, which speaks for other subjects like these" in caution
