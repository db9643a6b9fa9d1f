"""The sentences and the table that `estimate` opens with."""

import re

import numpy as np
import pandas as pd
import pytest

import simkit
from simkit.analyses.estimate import words
from simkit.report import terminal
from simkit.report.blocks import without_page_parts
from tests.plain_words import check_answer_first, unexplained


@pytest.fixture(scope="module")
def table():
    """Two models on 2 benchmarks of 6 subjects, under 3 templates, with gold labels on a third."""
    rng = np.random.default_rng(0)
    levels = {"model": ["old", "new"], "subject": range(12), "item": range(8), "template": range(3)}
    rows = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    passed = rng.random(len(rows)) < 0.1 + rows["subject"] % 6 / 10 + 0.25 * (rows["model"] == "new")
    return rows.assign(
        prompt_id=8 * rows["subject"] + rows.pop("item"),
        part=np.where(rows["subject"] < 6, "code", "law"),
        score=passed * 1,
        human=(passed & (rng.random(len(rows)) < 0.9)).astype(float).where(rng.random(len(rows)) < 0.33),
    )


def opening(table, *method, reading=(), **keywords):
    board = simkit.read(table, **{"cluster": "subject", **dict(reading)})
    return words.summary(simkit.estimate(board, *method, **keywords))[:2]


def interval_text(rows, *method, **keywords):
    """The interval for a model's rows, from the array interface."""
    prompts = rows.groupby(["subject", "prompt_id"], as_index=False)["score"].sum()
    data = simkit.Outcomes(prompts["score"], 3, prompts["subject"])
    ci = simkit.interval(data, *method, **keywords)
    return f"{ci.low:.1%} to {ci.high:.1%}"


@pytest.mark.parametrize("target", ["new_clusters", "new_prompts"])
def test_each_row_has_these_subjects_beside_others_like_them(table, target):
    answer, scores = opening(table, target=target)
    expected = [
        (model, f"{rows['score'].mean():.1%}", interval_text(rows, target="new_prompts"), interval_text(rows))
        for model, rows in table.groupby("model")
    ]
    assert [" ".join(title.split()) for title in scores.header[2:]] == [
        "on these subjects",
        "on others like them",
    ]
    assert list(scores.rows) == expected
    _, score, these, others = expected[0]
    assert answer.text == (
        f"new scores highest of the 2 models: {score} on these 12 subjects (95% interval {these}). "
        f"On other subjects like these, expect an average of {others} (95% interval), "
        "though the best of several models often does worse on a retest."
    )


def test_a_method_stands_in_the_column_that_it_was_built_for(table):
    rows = table[table["model"] == "new"]
    answer, scores = opening(rows, ["clt", "cr2"])
    assert [row[3:] for row in scores.rows] == [
        (interval_text(rows, "clt"), ""),
        ("", interval_text(rows, "cr2")),
    ]
    assert f"average of {interval_text(rows, 'cr2')}" in answer.text
    alone = opening(rows, "clt")[0].text
    assert "does not tell you its score on other subjects" in alone and "expect" not in alone


def test_a_users_method_called_robust_does_not_borrow_the_defaults_interval(table):
    assert len(opening(table, {"robust": "cr2"})[1].header) == 3


def test_the_answer_claims_no_more_than_the_scores_show(table):
    twins = pd.concat([table[table["model"] == "new"].assign(model=name) for name in "ab"])
    assert opening(twins)[0].text.startswith("a scores joint highest")
    assert "retest" not in opening(table.assign(score=(table["model"] == "new") * 1))[0].text
    assert opening(table, reading={"lower_is_better": True})[0].text.startswith("old scores lowest")
    assert opening(table[:-24])[0].text.startswith("new, which lacks 8 of the 96 prompts, scores")
    assert opening(table, "cr2", reading={"gold": "human"})[0].text.startswith("By the uncorrected judge")
    assert "give no interval for other subjects" in opening(table[table["subject"] == 0])[0].text


def test_a_model_without_an_average_is_not_passed_over_in_silence(table):
    lacking = table[(table["model"] == "new") & (table["part"] == "law")].assign(model="newer")
    text = opening(pd.concat([table, lacking]), reading={"benchmark": "part"})[0].text
    assert "highest of the 2 models that have a score (1 more has none)" in text


@pytest.mark.parametrize("reading", [{}, {"benchmark": "part"}])
def test_an_interval_with_a_warning_is_marked_and_never_quoted(table, reading):
    perfect = table[table["model"] == "new"].assign(score=1)
    answer, scores = opening(perfect, "cr2", reading=reading)
    warning = simkit.interval(simkit.Outcomes([1] * 8, clusters=[0, 1, 2, 3] * 2), "cr2").warning
    assert " to " not in answer.text
    assert (scores.below or scores.rows)[0][-1].endswith(" !") and warning in scores.legend
    assert "cannot be trusted" in opening(table, "cr2", reading={"crossed": "template"})[0].text


def test_a_card_says_corrected_and_names_a_target_only_where_that_is_so(table):
    legend = opening(table, "clt", reading={"benchmark": "part", "gold": "human"})[1].legend
    assert "corrected by gold" not in legend and "They are for" not in legend


def test_a_card_says_itself_that_a_model_lacks_prompts(table):
    whole, cut = (opening(rows, reading={"benchmark": "part"})[1].legend for rows in (table, table[:-3]))
    assert "not strictly comparable" in cut and "comparable" not in whole


def test_the_card_of_a_judged_suite_agrees_with_its_answer(table):
    reading = {"cluster": "subject", "benchmark": "part", "crossed": "template", "gold": "human"}
    estimates = simkit.estimate(simkit.read(table, **reading))
    answer, card, _ = words.summary(estimates)
    others, these, _ = estimates.targets[estimates.targets["model"] == "new"].itertuples()
    numbers = list(map(float, re.findall(r"([\d.]+)%", answer.text)))
    expected = [others.estimate, others.low, others.high, 0.95]
    assert numbers == pytest.approx(100 * np.array(expected), abs=0.05)
    assert card.header[1:3] == [f"average ({which} subjects and templates)" for which in ("other", "these")]
    assert card.below[0][2] == f"{int(100 * these.low)}–{int(100 * these.high) + 1}"


@pytest.mark.parametrize(
    ("reading", "keywords", "tables"),
    [
        ({}, {"average": "macro"}, 1),
        ({"cluster": "none"}, {"target": "these_prompts"}, 1),
        ({}, {"method": ["clt", "hierarchical", "anytime"]}, 1),
        ({"crossed": "template", "gold": "human"}, {"method": ["robust", "cr2"], "alternative": "less"}, 1),
        ({"benchmark": "part", "range": (0, np.inf)}, {"method": ["robust", "clt"]}, 1),
        ({}, {"threshold": 0.5}, 2),
        ({}, {"pass_k": 2}, 2),
    ],
)
def test_every_design_opens_with_the_answer_in_plain_words(table, reading, keywords, tables, capsys):
    estimates = simkit.estimate(simkit.read(table, **{"cluster": "subject", **reading}), **keywords)
    terminal.show(words.summary(estimates))
    check_answer_first(capsys.readouterr().out, tables=tables)
    terminal.show(without_page_parts(words.page(estimates)))
    assert unexplained(capsys.readouterr().out) == []


def test_a_note_names_the_subject_that_a_model_mostly_lacks(table):
    lacking = table[(table["model"] == "old") | ~table["prompt_id"].between(17, 22)]
    notes = " ".join(simkit.estimate(simkit.read(lacking, cluster="subject")).notes)
    assert "of new are not spread evenly. The subject '2' keeps only 2 of its 8 prompts." in notes


@pytest.mark.parametrize(("cluster", "intervals"), [("task", 1), ("group", 2)])
def test_no_interval_for_new_prompts_is_shown_where_the_clusters_share_a_second_factor(cluster, intervals):
    table = pd.MultiIndex.from_product([range(6), range(4), range(5)], names=["task", "injection", "attack"])
    table = table.to_frame(index=False).assign(score=np.random.default_rng(0).integers(0, 2, 120))
    reading = {"id_column": "task,injection", "crossed": "attack", "cluster": cluster}
    estimates = simkit.estimate(simkit.read(table.assign(group=table["task"] // 2), **reading))
    assert sum(" to " in cell for cell in words.summary(estimates)[1].rows[0]) == intervals
