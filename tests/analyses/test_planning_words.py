"""plan, audit, cluster and allocate open with the answer, in plain words and with their tables' numbers."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import simkit
from simkit.report import terminal
from simkit.report.blocks import Code, Picture, note_blocks, without_page_parts
from tests.analyses import quick_plans
from tests.plain_words import check_answer_first, unexplained


@pytest.fixture(autouse=True)
def shorter_checks(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    quick_plans.shorten(monkeypatch, power=200, width=20)
    quick_plans.with_variations(monkeypatch)


def board(models=1, top=1, trials=1, **design):
    """Ten subjects of twelve prompts that clearly differ, with a column for each feature in `design`."""
    rng, ids = np.random.default_rng(0), np.arange(120)
    tables = []
    for model in ["new", "old"][:models]:
        successes = rng.binomial(trials, np.linspace(0.25, 0.85, 10)[ids // 12])
        table = pd.DataFrame({"model": model, "prompt_id": ids, "subject": ids // 12})
        table = table.assign(
            **{"score": top * successes} if trials == 1 else {"successes": successes, "trials": trials}
        )
        if "crossed" in design:
            table = table.assign(prompt_id=ids // 4, template=ids % 4)
        if "gold" in design:
            table["human"] = np.where(ids % 2, successes ^ (rng.random(120) < 0.1), np.nan)
        tables.append(table.assign(part=ids // 12 % 2) if "benchmark" in design else table)
    return simkit.read(pd.concat(tables), **{"cluster": "subject", "range": (0, top)} | design)


def audit(data, methods=("clt", "robust"), **options):
    return simkit.audit(data, list(methods), replications=100, **options)


def cluster(data, **options):
    vectors = np.repeat(np.eye(10), 12, axis=0) + np.random.default_rng(1).normal(0, 0.05, (120, 10))
    return simkit.cluster(data, embeddings=dict(zip(map(str, range(120)), vectors, strict=True)), **options)


CASES = {
    "plan: more subjects": lambda: simkit.plan(board(2), delta=0.15, prompts_per_cluster=12),
    "plan: as it is": lambda: simkit.plan(board(), width=0.6),
    "plan: least": lambda: simkit.plan(board(2), average="macro"),
    "plan: given": lambda: simkit.plan(board(), width=0.1, clusters=20, prompts_per_cluster=5),
    "plan: out of reach": lambda: simkit.plan(board(), width=0.2, max_clusters=10),
    "plan: stated": lambda: simkit.plan(baseline=0.7, delta=0.2),
    "plan: stated, out of reach": lambda: simkit.plan(
        baseline=0.6, cluster_variance=0.02, delta=0.1, max_clusters=5
    ),
    "plan: crossed suite": lambda: simkit.plan(
        board(crossed="template", benchmark="part", cluster="none"), width=0.4
    ),
    "plan: gold": lambda: simkit.plan(board(gold="human"), width=0.2, target="new_prompts"),
    "plan: own units": lambda: simkit.plan(board(top=10, cluster="none", lower_is_better=True), width=1.5),
    "audit: one": lambda: audit(board(), ["clt", "cluster_bootstrap", "robust"], target="new_prompts"),
    "audit: two": lambda: audit(board(2, cluster="none"), ["clt", "paired", "robust"]),
    "audit: named": lambda: audit(board(), ["clt"]),
    "audit: crossed suite": lambda: audit(board(crossed="template", benchmark="part"), average="macro"),
    "audit: gold": lambda: audit(board(gold="human"), ["cr2"]),
    "audit: own units": lambda: audit(board(top=10, lower_is_better=True, range=(0, np.inf)), ["robust"]),
    "cluster: one": lambda: cluster(board()),
    "cluster: paper": lambda: cluster(board(2), preset="paper", average="micro", target="new_clusters"),
    "cluster: own units": lambda: cluster(board(top=10, lower_is_better=True), count=3),
    "allocate: mean": lambda: simkit.allocate(board(trials=4, lower_is_better=True), 30),
    "allocate: count": lambda: simkit.allocate(board(2, trials=4), 5, threshold=0.8, rule="round_robin"),
    "allocate: nothing": lambda: simkit.allocate(board(trials=4), 0),
}


@cache
def result(case):
    return CASES[case]()


@pytest.fixture
def printed(capsys):
    def show(blocks):
        terminal.show(blocks)
        return capsys.readouterr().out

    return show


def answer(case):
    return result(case)._words.summary(result(case))[0].text


@pytest.mark.parametrize("case", CASES)
def test_the_answer_comes_first_and_no_code_name_stands_alone(case, printed):
    found = result(case)
    out = printed(found._words.summary(found))
    check_answer_first(out, tables=int(case != "allocate: nothing"))
    assert max(map(len, out.splitlines())) <= 80
    assert " ".join(out.split()).count("± is the simulation's standard error") == ("±" in out)
    page = found._words.page(found)
    assert page[0].text == answer(case)
    prose = [block for block in without_page_parts(page) if not isinstance(block, Code)]
    text = printed([*prose, *note_blocks([*found.notes, *found._words.cautions(found)])])
    captions = " ".join(block.caption for block in page if isinstance(block, Picture))
    assert unexplained(f"{text} {captions}") == []
    assert not re.search(r"\b(nan|None)\b|<NA>", text)


def test_a_plans_answer_has_the_numbers_of_its_tables():
    designs = result("plan: more subjects").designs.set_index("kind")
    needed, least = designs["clusters"].iloc[0], designs["detectable"]["pilot"]
    assert answer("plan: more subjects") == (
        "To detect a difference of 15 percentage points on other subjects like these, with 80% power at 95% "
        f"confidence, add {needed - 10} subjects like the present ones (from 10 to {needed}). As it is, the "
        f"benchmark detects a difference of about {100 * least:.1f} points."
    )
    row = result("plan: given").designs.iloc[0]
    assert "too small" in answer("plan: given")
    assert f"{100 * row['width']:.2f} points (±{100 * row['width_mcse']:.2f})" in answer("plan: given")
    assert f"You need {result('plan: stated').designs['total_prompts'][0]} prompts" in answer("plan: stated")
    assert "interval 1.5 wide" in answer("plan: own units") and "points" not in answer("plan: own units")


@pytest.mark.parametrize(("case", "goal"), [("plan: out of reach", 0.2), ("plan: stated, out of reach", 0.8)])
def test_a_goal_out_of_reach_is_drawn_from_the_limit_to_the_count_that_reaches_it(case, goal):
    row = result(case).designs.iloc[0]
    needed = int(re.search(r"it takes about (\d+)", row["reason"])[1])
    assert answer(case).startswith("No design within your limits") and f"about {needed} " in answer(case)
    (panel,) = result(case).plot().axes
    counts, values = panel.lines[0].get_data()
    assert min(counts) == row["clusters"] and max(counts) > needed and min(values) < goal < max(values)
    marks = panel.containers[0].lines[0].get_xydata()
    assert marks[0].tolist() == [row["clusters"], row[["power", "width"]].dropna().item()]
    assert marks[1][0] == needed


def test_an_audits_answer_has_the_numbers_of_its_tables():
    row = result("audit: one").audit.set_index("method").loc["robust"]
    worst = f"{row['worst_coverage']:.1%} (±{100 * row['worst_coverage_mcse']:.1f}) of the time"
    assert f"{row['low']:.1%} to {row['high']:.1%}" in answer("audit: one")
    assert f"on new prompts from these same subjects {worst}" in answer("audit: one")
    both = pd.concat([result("audit: two").audit, result("audit: two").differences]).query("is_default")
    assert f"{both['worst_coverage'].min():.1%} (±" in answer("audit: two")
    assert "falls short" in answer("audit: named") and "ignores the gold labels" in answer("audit: gold")


def test_a_long_audit_is_cut_to_the_rows_that_cover_least(printed, monkeypatch):
    found = result("audit: two")
    found = replace(found, audit=found.audit.assign(worst_coverage=[0.5, 0.99, 0.5, 0.6]))
    monkeypatch.setattr(found._words, "_MAX_ROWS_IN_TERMINAL", 1)
    (row,) = found._words.summary(found)[1].rows
    assert row[0] == found.audit["model"][3] and "--explain shows all 3" in printed(
        found._words.summary(found)
    )


def test_the_cluster_weighted_score_is_given_beside_the_accuracy():
    plain, corrected = result("cluster: one").scores.to_dict("records")
    assert answer("cluster: one").endswith(
        f"The accuracy of new is {plain['estimate']:.1%}, and with every cluster counting the same its "
        f"estimated score is {corrected['estimate']:.1%} (95% interval {corrected['low']:.1%} to "
        f"{corrected['high']:.1%}, for new prompts from these clusters)."
    )


def test_the_papers_preset_says_that_the_paper_is_known_from_a_summary(cli):
    assert "only from a summary" in " ".join(cli("cluster", "--help").out.split())
    for case, expected in {"cluster: paper": True, "cluster: one": False}.items():
        found = result(case)
        for text in (found._repr_html_(), " ".join(found._words.cautions(found))):
            assert ("only from a summary" in text) == expected


def test_an_allocations_answer_counts_its_rows():
    prompts = result("allocate: count").allocation["prompt_id"].nunique()
    assert answer("allocate: count").startswith(
        f"Run 10 more generations, spread over {prompts} prompts and 2"
    )


def summary_text(found):
    return " ".join(getattr(each, "text", None) or each.legend for each in found._words.summary(found))


@pytest.mark.parametrize(
    ("coverage", "word", "verdict"),
    [
        (0.75, "no", "interval falls short"),
        (0.9, "no?", "interval probably falls short"),
        (0.95, "yes?", "interval probably holds"),
        (0.99, "yes", "interval holds"),
    ],
)
def test_a_close_call_is_judged_by_the_error_at_the_bar_and_the_answer_says_so(coverage, word, verdict):
    """With 100 replications, two SEs at 93% are 5.1 points, however large the method's own SE is."""
    found = result("audit: one")
    own = {"worst_coverage": coverage, "worst_coverage_mcse": 0.1, "qualifies": coverage > 0.93}
    found = replace(found, audit=found.audit.assign(**own))
    assert found._words.summary(found)[1].rows[-1][1] == word and verdict in summary_text(found)
    assert ("too close to" in summary_text(found)) == ("probably" in verdict)


def test_a_suites_plan_says_how_each_benchmark_must_grow():
    ids = np.arange(160)
    scores = np.random.default_rng(2).integers(0, 2, 160)
    table = pd.DataFrame({"prompt_id": ids, "score": scores, "part": np.where(ids < 120, "big", "flat")})
    table["subject"] = np.minimum(ids // 12, 10)
    plan = simkit.plan(
        simkit.read(table, cluster="subject", benchmark="part"), width=0.1, prompts_per_cluster=12
    )
    clusters, total = plan.designs[["clusters", "total_prompts"]].iloc[0]
    factor = clusters / 10
    assert (
        f"give every benchmark {factor:.2f} times as many prompts (from 160 to {total:,} in all) in "
        f"{factor:.2f} times as many subjects."
    ) in summary_text(plan)
    assert "average benchmark" not in summary_text(plan)
    (sizes,) = (each for each in plan._words.page(plan) if getattr(each, "name", "") == "benchmarks")
    assert [row[2:] for row in sizes.rows if row[1] != "cautious"] == [
        ["10", "120"],
        [f"{clusters}", f"{120 * factor:,.0f}"],
        ["–", "40"],
        ["–", f"{40 * factor:,.0f}"],
    ]


def test_a_plan_for_other_subjects_says_what_these_same_subjects_can_do():
    assert "these same subjects, you can often detect far smaller" in summary_text(result("plan: least"))
    plan = result("plan: out of reach")
    width = plan.for_new_prompts.set_index("kind")["width"]["pilot"]
    assert f"For that claim, the benchmark as it is gives an average width of {100 * width:.2f}" in (
        summary_text(plan)
    )


def test_notes_on_mechanics_wait_for_explain_and_allocate_has_none_on_clusters(cli):
    ids = np.arange(60)
    pd.DataFrame({"prompt_id": ids, "cluster": ids // 5, "score": ids % 2}).to_csv("r.csv", index=False)
    for flags in ([], ["--explain"], ["--json"]):
        assert ("The plan keeps 1 generation" in cli("plan", "r.csv", "--width", 0.9, *flags).err) == bool(
            flags
        )
    ran = cli("allocate", "r.csv", "--budget", 5)
    assert ran.status == 0 and "cluster" not in ran.err


def test_advice_on_other_groupings_waits_for_the_page():
    found = result("cluster: one")
    page = " ".join(getattr(each, "text", "") for each in found._words.page(found))
    assert "--linkage" not in summary_text(found) and "--linkage (average or ward)" in page
    assert "Your own cluster labels were used only for a comparison" in summary_text(found)
