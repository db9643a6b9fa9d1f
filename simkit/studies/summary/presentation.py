"""The words, tables and figures of a study's report. A study overrides what it can say better."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from simkit.core.errors import counted, listed
from simkit.core.targets import MEANINGS
from simkit.engine.columns import value_text
from simkit.engine.measures import Measure
from simkit.report.blocks import Block, Heading, Text
from simkit.studies.display.selection import QUESTION, Selection
from simkit.studies.display.tables import results_table
from simkit.studies.summary.figures import sweep_pictures
from simkit.studies.summary.sections import Section, settings_text, short_name
from simkit.studies.summary.tables import MOST_ROWS, folded, means

Glossary = tuple[tuple[str, str], ...]

_MOST_VALUES = 8  # of a setting that are listed; a judgement


class Presentation:
    """Shows any study: a table of the mean of each measure, and a figure of the first two."""

    estimand = "the score"
    """What the truth is the truth of."""
    settings: tuple[str, ...] = ()
    """The keys of the study's tasks that are reported as settings, beside the simulator's."""
    x_axis: str | None = None
    """One of those that varies within a scenario, and so is always on the x axis."""
    figures: ClassVar[Mapping[str, tuple[str, ...]]] = {"measures": ()}
    """Each figure's name, with the names of the measures that it shows side by side."""
    glossary: Glossary = (
        ("±", "One Monte Carlo standard error: the noise from having only so many replications."),
    )

    def overview(self, section: Section) -> list[Block]:
        """Say what was simulated in a section, and what was found."""
        design = f"{self._design(section)} {self.truth(section)}".strip()
        return [Heading(self.title(section)), Text(design), *self.findings(section)]

    def title(self, section: Section) -> str:
        return f"The {section.study.name} study: {section.target}, {section.average} average"

    def truth(self, section: Section) -> str:
        """Say what the section's results are judged against."""
        sentences = [
            f"The truth is {self.estimand} on {MEANINGS[section.target]}; {MEANINGS[section.average]}."
        ]
        if section.has_setting("benchmarks", "benchmark"):
            sentences.append("That is within each benchmark of a suite, and the benchmarks count the same.")
        if section.has_setting("crossed_values", "crossed"):
            values = "are drawn again too" if section.target == "new_clusters" else "stay the same"
            sentences.append(f"The crossed values {values}.")
        if section.has_setting("gold_by", "gold"):
            sentences.append("The true scores are those that gold labels would give, not the judge's.")
        if section.has_setting("units", "range"):
            sentences.append("Widths and errors are in the scores' own units.")
        return " ".join(sentences)

    def findings(self, section: Section) -> list[Block]:
        """Give the section's main tables, and what to read from them."""
        return [means(section, "method", section.measures)]

    def pictures(self, section: Section) -> list[Block]:
        """Draw each figure whose first measure the section has."""
        return [
            picture
            for name in self.figures
            if section.has((measures := self.plotted(section, name))[0].name)
            for picture in sweep_pictures(
                section.selection,
                measures,
                f"{name}-{section.slug}",
                self.figure_title(section, name),
                self.x_axis,
            )
        ]

    def contrasts(self, section: Section, contrasts: Selection) -> list[Block]:
        """Show the contrasts of a section's methods with the reference, in its first figure's measures."""
        rows, asked = contrasts.rows, [section.target, section.average, section.level]
        rows = rows[(rows[list(QUESTION)] == asked).all(axis=1) & rows["method"].isin(section.rows["method"])]
        own = contrasts.with_rows(rows)
        for figure in self.figures:
            if measures := [each for each in self.plotted(section, figure) if each.name in own.valued()]:
                title = f"Contrasts with {own.reference}: {self.figure_title(section, figure)}"
                table = results_table(own.showing([each.name for each in measures]))
                return [
                    *sweep_pictures(own, measures, f"contrasts-{section.slug}", title, self.x_axis),
                    folded(table, f"Every contrast with {own.reference}", "contrasts.csv", MOST_ROWS),
                ]
        return []

    def plotted(self, section: Section, figure: str) -> list[Measure]:
        """Choose the measures that a figure shows."""
        declared = {measure.name: measure for measure in section.whole.measures}
        return [declared[name] for name in self.figures[figure]] or [*section.measures, *declared.values()][
            :2
        ]

    def figure_title(self, section: Section, figure: str) -> str:
        return self.title(section)

    def fixed(self, section: Section) -> dict[str, Any]:
        """Choose the settings that the report states as fixed."""
        return section.fixed

    def _design(self, section: Section) -> str:
        """Count the scenarios and replications, and list the swept and the fixed settings."""
        rows = section.rows
        scenarios = rows["scenario"].nunique()
        if self.x_axis in section.swept:
            scenarios = -(-scenarios // rows[self.x_axis].nunique())
        fewest, most = rows["replications"].min(), rows["replications"].max()
        replications = (
            counted(most, "replication") if fewest == most else f"{fewest:,} to {most:,} replications"
        )
        sentences = [f"{counted(scenarios, 'scenario')} of {replications}."]
        if section.swept:
            sentences.append(f"Swept: {'; '.join(_swept_values(rows, column) for column in section.swept)}.")
        if section.swept and not section.whole.is_grid:
            sentences.append(
                "The design is not a grid, and a mean or a worst case is over these scenarios alone."
            )
        if fixed := self.fixed(section):
            sentences.append(f"Fixed: {settings_text(fixed)}.")
        return " ".join(sentences)


def _swept_values(rows: pd.DataFrame, column: str) -> str:
    """Name a setting and its first few values, or the range of many numbers."""
    values = rows[column].dropna()
    is_numeric = pd.api.types.is_numeric_dtype(values)
    texts = list(map(value_text, sorted(values.unique()) if is_numeric else values.unique()))
    if is_numeric and len(texts) > _MOST_VALUES:
        return f"{short_name(column)} from {texts[0]} to {texts[-1]} ({len(texts):,} values)"
    return f"{short_name(column)} {listed(texts, _MOST_VALUES)}"
