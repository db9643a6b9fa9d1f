"""What a study prints: the answer first, then one table, and a meaning beside every code name."""

import dataclasses
import json
import re
from pathlib import Path

import pytest

import simkit
from simkit.core import glossary
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.registry import METHODS
from simkit.ranking.dependence import NULLS
from simkit.ranking.schemes import SCHEMES
from simkit.simulators.registry import SIMULATORS
from simkit.studies.registry import STUDIES
from tests.helpers import measure, stored
from tests.plain_words import check_answer_first

pytestmark = pytest.mark.usefixtures("no_figures")

KEYS = {key.rpartition(".")[2] for key in glossary.SETTINGS}
NAMES = [f"({name})" for name in KEYS.union(*glossary.CHOICES.values())]
"""Settings and their values, in the brackets in which they follow their meanings."""
RANGES = "simulator=beta,two_point simulator.icc=interval(0.01,0.3) simulator.clusters=int(interval(4,9))"
SMALL = "simulator.clusters=4 simulator.prompts=5 replications=4"


def run(cli, words):
    ran = cli("run", *words.split(), "out=out")
    assert ran.status == 0, ran.err
    return ran.out


def cells(out, name):
    """The cells in a method's first row of the table."""
    line = next(line for line in out.split("─\n")[1].splitlines() if f"({name})" in line)
    return re.split(r"\s{2,}", line.strip())[1:]


def test_run_alone_is_the_quickstart_in_a_new_folder(cli):
    out = cli("run", "replications=2").out
    check_answer_first(out, NAMES)
    assert max(map(len, re.findall("^─+$", out, re.M))) <= 80
    (folder,) = Path("runs").glob("coverage-*")
    assert stored(folder)["simulator.icc"].nunique() > 3


@pytest.mark.parametrize(
    ("words", "tables"),
    [
        (f"{SMALL} methods=[clt,cr2] reference=cr2", 2),
        (f"{SMALL} methods=[clt] target=[new_prompts,these_prompts] average=[micro,macro]", 1),
        (f"{SMALL} methods=[cr2] simulator.units=lognormal simulator.crossed_values=3", 1),
        (f"design=worst design.budget=2000 design.cases=1 methods=[clt] replications=20 {RANGES}", 1),
        (f"-m study=comparison methods=[paired,cr2] simulator.gap=0,0.1 {SMALL}", 1),
        (f"study=ranking methods=[paired] study.dependence=none {SMALL}", 1),
        (f"study=looks study.looks=2 methods=[cr2,anytime] reference=cr2 {SMALL}", 2),
        (f"study=allocation study.budgets=[20,30] {SMALL}", 1),
        (f"study=clustering methods=[one_cluster,sample_mean] {SMALL}", 1),
    ],
)
def test_the_answer_comes_first_and_its_table_fits(cli, words, tables):
    out = run(cli, words)
    check_answer_first(out, NAMES, tables)
    assert max(map(len, re.findall("^─+$", out, re.M))) <= 80


def test_the_answers_numbers_are_those_of_the_table_and_the_results(cli):
    out = run(cli, "-m simulator.icc=0,0.4 simulator.clusters=20 methods=[clt,robust_wide] replications=600")
    coverage, width = (measure(stored(), name).loc["clt"] for name in ("coverage", "width"))
    lowest, mean = (f"{100 * value:.1f}%" for value in (coverage["value"].min(), coverage["value"].mean()))
    assert out.startswith(
        "In the worst of 2 simulated scenarios, the usual error bar (clt) contained the true score over "
        f"all possible clusters only {lowest} of the time, although it promises 95%. No shortfall was "
        "seen for simkit's cautious interval (robust_wide).\n"
    )
    assert cells(out, "clt") == ["1 of 2", lowest, mean, f"{100 * width['value'].mean():.1f}"]
    bound = float(re.search(r"at most ([\d.]+) points", out)[1])
    assert bound - 0.1 < 100 * coverage["mcse"].max() <= bound
    assert "has a correlation of 0.4 within a cluster (icc)." in out
    explained = cli("report", "out", "--explain").out
    assert explained.startswith(out.split("\n")[0])
    assert "How the benchmarks were drawn" in explained


def test_contrasts_over_looks_are_those_of_the_last_look(cli):
    out = run(
        cli, "study=looks study.looks=3 methods=[clt,cr2] reference=cr2 simulator.clusters=9 replications=50"
    )
    row = simkit.open_study("out").contrasts().query("measure == 'ever_missed' and look == 3").iloc[0]
    assert f"{100 * row['difference']:.1f} ± {100 * row['mcse']:.1f}" in out.split("─\n")[2]


def test_the_users_own_names_get_no_built_in_meaning():
    def beta(*, rng, icc=0):
        return simkit.Draw(simkit.Outcomes(rng.random(9) < 0.5), simkit.Truth(0.5))

    methods = {
        "clt": lambda data, **_: simkit.Interval(0.5, 0, 1),
        "cr2": simkit.method("wilson"),
        "wilson": simkit.method("wilson"),
    }
    result = simkit.study(simulator=beta, sweep={"icc": [0, 1]}, methods=methods, replications=3)
    figure = result.plot()
    labels = {text.get_text() for text in figure.legends[0].get_texts()}
    assert labels == {"clt", "cr2", "Wilson's interval (wilson)"}
    assert figure.axes[0].get_xlabel() == "icc"
    assert not re.search(
        "usual error|bias-reduced|Beta-dist|correlation", result._repr_html_() + result.to_latex()
    )


@pytest.mark.parametrize(("units", "sign"), [(None, "%"), ("rubric", "")])
def test_a_width_is_drawn_in_percent_only_for_proportions(units, sign):
    result = simkit.study(settings={"units": units}, methods="cr2", replications=3)
    assert result.plot("width").axes[0].xaxis.get_major_formatter()(0.5) == ("50%" if sign else "0.5")


def test_every_built_in_name_has_a_meaning():
    known = {name for study in STUDIES.values() for name in study.known}
    assert known | {*METHODS, *DIFFERENCES} <= set(glossary.PLAIN_NAMES)
    assert [set(glossary.CHOICES[kind]) for kind in ("simulator", "scheme", "null")] == [
        set(names) for names in (SIMULATORS, SCHEMES, NULLS)
    ]
    groups = {"simulator": SIMULATORS.values(), "methods": [*METHODS.values(), *DIFFERENCES.values()]}
    keys = {
        f"{group}.{each.name}"
        for group in groups
        for kind in groups[group]
        for each in dataclasses.fields(kind)
    }
    assert keys <= {*glossary.SETTINGS, *glossary.CHOICES}
    assert all(each.meaning for study in STUDIES.values() for each in study.measures)


def test_simulate_opens_with_the_true_score(cli):
    out = cli("simulate", "simulator.mean=0.625", "--out", "one.csv").out
    check_answer_first(out)
    truth = json.loads(Path("one.truth.json").read_text())["truth"]["these_prompts"]["micro"]
    assert "The true score over all possible clusters is 62.5%." in out
    assert re.search(rf"new runs of the same prompts +{100 * truth:.1f}%", out)


def test_no_shortfall_in_few_replications_is_qualified_in_its_own_sentence(cli):
    out = run(cli, f"study=comparison methods=[cr2] simulator.gap=0 {SMALL}")
    assert "not seen to fall short, but 4 simulated benchmarks can reveal only a large shortfall." in out
    assert "A false positive is" in out and "Power" not in out
    assert "cluster_sd" not in out and "logit SD of 0.7" in cli("report", "out", "--explain").out


def test_a_comparisons_answer_gives_the_range_of_power(cli):
    out = run(cli, "study=comparison methods=[paired,robust] simulator.gap=0.1 replications=30")
    power = measure(stored(), "power")["value"]
    assert (
        f"ranged from {power.min():.1%} for simkit's default (robust) to {power.max():.1%} for the usual "
        "paired test (paired)."
    ) in out.split("─")[0]
    assert "the interval from" in out and "false positive" not in out and "only from a summary" not in out


def test_a_coverage_of_100_percent_has_a_simulation_error(cli):
    out = run(
        cli, f"study=ranking methods=[robust] study.dependence=none study.schemes=[leave_one_out] {SMALL}"
    )
    assert cells(out.split("Apart from")[1], "robust")[1] == "100.0%"
    assert "could still happen 60.3% of the time" in out  # 4 of 4 has an exact lower limit of 39.76%
    assert "leaving out a cluster" in out and "is wrong" not in out


def test_a_study_of_the_papers_method_says_that_the_paper_is_known_from_a_summary(cli):
    assert "only from a summary" in run(cli, f"study=clustering methods=[bhm_esc_paper] {SMALL}")
    for preset in ("default", "paper"):
        method = simkit.method("bhm_esc", preset=preset)
        result = simkit.study(
            methods={"mine": method}, settings={"clusters": 2, "dimensions": 2}, replications=2
        )
        assert ("only from a summary" in result._repr_html_()) == (preset == "paper")


def test_a_figure_explains_its_whiskers_and_its_axis_and_a_caption_names_the_simulator():
    result = simkit.study(methods="clt", replications=5)
    figure = result.plot()
    assert "Whiskers show simulation error (95% intervals)." in figure.get_suptitle()
    assert " ".join(figure.axes[0].get_xlabel().split()) == "coverage, on a scale stretched near 100%"
    assert "Whiskers" not in result.plot("zip").get_suptitle()
    assert "cluster scores (simulator=beta)" in result.to_latex()


def test_the_legend_gives_the_cutoff_for_falling_short(cli):
    out = " ".join(run(cli, "methods=[clt] simulator.clusters=4 replications=2000").split())
    assert f"which here means under {0.95 - 3 * (0.95 * 0.05 / 2000) ** 0.5:.1%}." in out
