"""How the ranking study is reported: rank intervals, weighting schemes and dependence tests."""

from collections.abc import Sequence
from typing import ClassVar

import pandas as pd

from simkit.core.errors import counted
from simkit.core.formatting import percent
from simkit.core.glossary import CHOICES
from simkit.engine.results import pooled
from simkit.ranking.schemes import SCHEMES
from simkit.report.blocks import Block, Table, Text
from simkit.studies.display.wording import joined
from simkit.studies.summary.coverage import CLUSTER, IntervalPresentation
from simkit.studies.summary.presentation import question
from simkit.studies.summary.promises import Promise
from simkit.studies.summary.sections import METHODS, Section
from simkit.studies.summary.tables import BriefColumn, cells, means

_MOST_TESTS = 24  # rows of scenario and null that the table of rejections shows


class RankingPresentation(IntervalPresentation):
    intervals = "rank intervals"
    estimand = "the true ranking"
    coverage = Promise("coverage", "gave rank intervals that contained every model's true rank over {}")
    legend = (
        "A rank interval is a range of ranks for one model, such as 2 to 4. Coverage is how often all the "
        f"models' intervals contain their true ranks. {CLUSTER}"
    )
    figures: ClassVar = {
        **IntervalPresentation.figures,
        "moves": ("leader_changes", "mean_rank_move"),
        "schemes": ("top_wrong", "mean_rank_shift"),
        "dependence": ("rejects_mean_cosine", "rejects_mean_squared_cosine"),
    }
    glossary = (
        *IntervalPresentation.glossary,
        (
            "adjustment",
            "How the tests of all pairs of models are adjusted together. Unless it is stated, simkit's "
            "default (robust) tests the pairs stepwise on the designs that allow it, and every other method "
            "uses Holm's adjustment.",
        ),
        ("observed ranking", "The ranking by the benchmark's own scores, before any reweighting."),
        (
            "concentration",
            "The sum of the Dirichlet parameters of the random cluster weights. Unless it is stated, it is "
            "the number of clusters. A higher value keeps the weights nearer to the benchmark's own.",
        ),
    )

    def summary(self, found: Sequence[Section]) -> list[Block]:
        """Tell of the rank intervals and of the schemes. Chosen schemes come first, with a table."""
        intervals, schemes = ([each for each in found if each.kind == kind] for kind in (METHODS, "scheme"))
        blocks = super().summary(intervals) if intervals else []
        if schemes:
            answer = _schemes_answer(schemes[0])
            if intervals and set(schemes[0].rows["method"]) == set(SCHEMES):
                blocks.append(Text(answer))
            else:
                also = [Text("Apart from reweighting, the study checked each method's rank intervals.")]
                blocks = [*also, *blocks] if blocks else []
                blocks = [
                    Text(answer, strong=True),
                    self._schemes_table(schemes),
                    *_ties(schemes[0]),
                    *blocks,
                ]
        text = (
            "The table gives how often each test found that the same models pass and fail the same prompts."
        )
        return blocks or [Text(text, strong=True), *_rejections(found[0])]

    def _schemes_table(self, found: Sequence[Section]) -> Table:
        """Tabulate how far the ranks move. Wrong leaders are shown only beside a row with no reweighting."""
        columns = [
            BriefColumn.mean("leader\nchanges", "leader_changes"),
            BriefColumn.mean("average\nchange\nin rank", "mean_rank_move", "", 2),
        ]
        legend, first = "Changes are measured from the observed ranking.", found[0]
        if first.average in set(first.rows["method"]) or not first.has("leader_changes"):
            columns.append(BriefColumn.mean("leader\nis wrong", "top_wrong"))
            legend += " The leader is wrong if it is not truly the best model."
        if len(found) == 1 and first.average in set(first.rows["method"]):
            legend += f" Using {first.wording.method(first.average)} is the same as not reweighting."
        return self.table(found, columns, legend, "reweighting")

    def width_column(self, section: Section) -> BriefColumn:
        return BriefColumn.mean("average\nwidth\n(ranks)", "width", "", 2)

    def title(self, section: Section) -> str:
        if section.kind == "null":
            return (
                f"Tests of dependence between prompts, at the {percent(round(1 - section.level, 12))} level"
            )
        if section.kind == "scheme":
            return f"Reweighted rankings for {question(section)}"
        return super().title(section)

    def figure_title(self, section: Section, figure: str) -> str:
        if figure == "moves":
            return f"Reweighted rankings against the observed one, with {CHOICES['average'][section.average]}"
        if figure == "schemes":
            return f"Reweighted rankings against {question(section)}"
        return super().figure_title(section, figure)

    def truth(self, section: Section) -> str:
        return "" if section.kind == "null" else super().truth(section)

    def findings(self, section: Section) -> list[Block]:
        if section.kind == "null":
            return _rejections(section)
        if section.kind == "scheme":
            return _schemes(section)
        shown = section.measures_named("own_coverage", "own_width", "best_set_coverage", "best_set_size")
        text = "The next table is about each model's own interval, and the set of models that could be best."
        blocks = super().findings(section)
        return [*blocks, Text(text), means(section, "method", shown)] if shown else blocks


def _schemes_answer(section: Section) -> str:
    """Say which scheme most often changes the leader, among those that do not tie most of the models."""
    if not section.has("leader_changes"):
        return "The prompts were also reweighted, and each ranking was compared with the true one."
    rates = {
        name: pooled(own, "leader_changes")
        for name, own in section.rows.groupby("subject", sort=False)
        if own["leader_changes"].notna().any() and not _mostly_ties(own)
    } or {name: pooled(own, "leader_changes") for name, own in section.rows.groupby("subject", sort=False)}
    name = max(rates, key=lambda each: rates[each][0])
    rate = (
        f"{rates[name][0]:.1%} of the reweighted rankings (standard error {100 * rates[name][1]:.1f} points)"
    )
    macro = f", starting from {CHOICES['average']['macro']}" if section.average == "macro" else ""
    if section.rows["subject"].nunique() == 1:
        return f"Reweighting the prompts by {name!s} changed the leading model in {rate}{macro}."
    aside = section.rows["subject"].nunique() - len(rates)
    tying = (
        f" That leaves aside {counted(aside, 'way')} under which most pairs of models are tied."
        if aside
        else ""
    )
    return (
        f"Among the ways to reweight the prompts{macro}, {name!s} changed the leading model most often, in "
        f"{rate}.{tying}"
    )


def _mostly_ties(rows: pd.DataFrame) -> bool:
    return pooled(rows, "tie_rate")[0] > 0.5


def _ties(section: Section) -> list[Block]:
    """Warn of the schemes under which most pairs of models are tied."""
    tying = [str(name) for name, own in section.rows.groupby("subject", sort=False) if _mostly_ties(own)]
    text = (
        f"Most pairs of models are tied under {joined(tying)}, so read nothing else into those results. With "
        "few models, a subset of unusual prompts soon holds every pattern of results once."
    )
    return [Text(text)] if tying else []


def _schemes(section: Section) -> list[Block]:
    """Tabulate how far each scheme's ranks are from the observed and the true ones, and warn of many ties."""
    blocks: list[Block] = []
    if section.has_setting("benchmarks", "benchmark"):
        text = "In a suite, a whole benchmark is left out. The other reweightings act within each benchmark."
        blocks.append(Text(text))
    if moves := section.measures_named("leader_changes", "mean_rank_move", "max_rank_move"):
        blocks += [
            Text("This is how far each reweighting moves the observed ranking."),
            means(section, "reweighting", moves),
        ]
    shifts = section.measures_named("top_wrong", "mean_rank_shift", "kendall_tau", "tie_rate")
    blocks += [
        Text("This is how far each reweighted ranking is from the true one."),
        means(section, "reweighting", shifts),
    ]
    return [*blocks, *_ties(section)]


def _rejections(section: Section) -> list[Block]:
    """Tabulate each test's rejections in each scenario, since size and power are not to be averaged."""
    rows = [
        [row["scenario"], row["series"], measure.label.removeprefix("rejections by "), *cells([measure], row)]
        for row in section.rows.head(_MOST_TESTS).to_dict("records")
        for measure in section.measures
    ]
    skip = int(not section.swept)
    names = ["scenario", "compared with", "similarity of prompts", "rejects\n% ± SE"][skip:]
    text = (
        "Each test compares the results with shuffled ones. Against shuffles that keep each prompt's "
        "difficulty, the rate is about the test's false positives where models have no strengths of their "
        "own "
        "by cluster, and its power elsewhere. Shuffles that ignore difficulty differ from the results "
        "whenever prompts differ in difficulty. But each test looks only for prompts that are more alike "
        "than shuffled ones, and differences in difficulty can make them less alike."
    )
    if len(section.rows) > _MOST_TESTS:
        text += " results.csv has the other scenarios."
    key = section.wording.key({name: section.rows[name].unique() for name in section.swept}, section.swept)
    return [Table(names, [row[skip:] for row in rows], range(3 - skip), legend=key or None), Text(text)]
