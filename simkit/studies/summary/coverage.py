"""How a study of intervals is reported. The other studies' presentations build on it."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import pandas as pd

from simkit.core.formatting import percent
from simkit.engine.intervals import WIDTH
from simkit.report.blocks import Block, Text
from simkit.studies.display.selection import LEVEL
from simkit.studies.display.wording import joined
from simkit.studies.summary.figures import zip_picture
from simkit.studies.summary.presentation import Glossary, Presentation, question
from simkit.studies.summary.promises import SHORT_BY, Promise
from simkit.studies.summary.sections import Section
from simkit.studies.summary.tables import BriefColumn, means

CLUSTER = "A cluster is a group of related prompts, such as a subject."
_STATED_FIRST = [
    f"simulator.{name}" for name in ("file", "clusters", "prompts", "size_spread", "models", "gap")
]
"""The settings that the summary gives of a single scenario. The page gives them all."""
_SETTINGS_OF_UNITS = ("units", "top_grade", "magnitude", "range", "score")


class IntervalPresentation(Presentation):
    """Says which methods keep their promise, and shows coverage and width."""

    intervals = "intervals"
    """What the section's title calls them."""
    legend = f"Coverage is how often a method's interval contains the true score. {CLUSTER}"
    figures: ClassVar[Mapping[str, tuple[str, ...]]] = {"coverage": ("coverage", "width")}
    glossary: Glossary = (
        *Presentation.glossary,
        ("falls short", f"The result is worse than promised by more than {SHORT_BY} Monte Carlo SEs."),
        ("failures", "Replications in which a method gave no interval. They count against its coverage."),
    )

    def summary(self, found: Sequence[Section]) -> list[Block]:
        last = list(map(self.final, found))
        rows = pd.concat([section.rows for section in last])
        promise = self.promise(rows)
        is_swept = any(section.swept for section in last)
        legend = f"{self.legend_for(rows)} {promise.rule(rows)}"
        table = self.table(found, self.columns(found[0], rows, is_swept), legend)
        sentences = [self._scenario(last, promise, rows), *self.cautions(found, rows)]
        return [Text(promise.answer(rows), strong=True), table, Text(" ".join(sentences))]

    def legend_for(self, rows: pd.DataFrame) -> str:
        """Explain the columns that the brief table has for these rows."""
        return self.legend

    def _scenario(self, found: Sequence[Section], promise: Promise, rows: pd.DataFrame) -> str:
        """Describe the scenario that the answer tells of."""
        row = promise.headline(rows.dropna(subset=promise.measure))
        asked = row["target"], row["average"], row[LEVEL]
        section = next(each for each in found if (each.target, each.average, each.level) == asked)
        if scenario := section.describe(row):
            worst = f"The worst scenario for {row['subject']} has {scenario}."
            return f"{worst} The report has every scenario in full."
        stated = {key: value for key, value in self.fixed(section).items() if key in _STATED_FIRST}
        if not stated:
            return "The report describes the scenario."
        return f"The scenario has {section.wording.scenario(stated)}. The report gives its other settings."

    def promise(self, rows: pd.DataFrame) -> Promise:
        """Choose the promise that the answer is about."""
        return self.coverage

    def columns(self, section: Section, rows: pd.DataFrame, is_swept: bool) -> list[BriefColumn]:
        """Choose the brief table's columns. `rows` are those of all its sections."""
        if not is_swept:
            return [
                self.coverage.count_column(False),
                BriefColumn.mean("coverage", "coverage"),
                self.width_column(section),
            ]
        return [
            self.coverage.count_column(True),
            self.coverage.worst_column("lowest\ncoverage"),
            BriefColumn.mean("average\ncoverage", "coverage"),
            self.width_column(section),
        ]

    def width_column(self, section: Section) -> BriefColumn:
        if section.whole.in_score_percent(WIDTH):
            return BriefColumn.mean("average\nwidth\n(points)", "width", "points")
        return BriefColumn.mean("average\nwidth", "width", "", 0 if section.rows["width"].min() >= 100 else 3)

    def cautions(self, found: Sequence[Section], rows: pd.DataFrame) -> list[str]:
        """Say what limits the answer."""
        sentences, first = [], found[0]
        if failing := list(rows["subject"][rows["failures"] > 0].unique()):
            sentences.append(
                f"Some or all benchmarks got no interval from {joined(failing, 'or')}, "
                "which counts as a miss."
            )
        if "hierarchical" in set(rows["name"]) and set(rows["simulator"]) == {"beta"}:
            method = first.wording.method(rows["method"][rows["name"] == "hierarchical"].iloc[0])
            sentences.append(f"The simulator draws just what {method} assumes, which flatters that method.")
        if any(f"simulator.{name}" in first.swept for name in _SETTINGS_OF_UNITS) and first.has_setting(
            "units", "range"
        ):
            sentences.append(
                "The scenarios' scores have different units, so compare widths within a scenario."
            )
        if any(len({frozenset(own["scenario"]) for _, own in each.by_series()}) > 1 for each in found):
            sentences.append(
                "The methods were not all run on the same scenarios, so their rows do not compare."
            )
        return sentences

    def title(self, section: Section) -> str:
        return f"{percent(section.level)} {self.intervals} for {question(section)}"

    def findings(self, section: Section) -> list[Block]:
        return [
            means(section, "method", section.measures_named("coverage", "miss_above", "miss_below", "width"))
        ]

    def pictures(self, section: Section) -> list[Block]:
        pictures = super().pictures(section)
        if section.has("miss_above"):
            pictures.append(zip_picture(section, self.title(section)))
        return pictures
