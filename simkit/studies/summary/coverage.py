"""How the coverage of intervals is reported, in the coverage study and those that build on it."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from simkit.core.errors import listed
from simkit.core.formatting import amount, percent, share
from simkit.engine.results import pooled
from simkit.report.blocks import Block, Table, Text
from simkit.studies.summary.figures import zip_picture
from simkit.studies.summary.presentation import Glossary, Presentation
from simkit.studies.summary.sections import Section
from simkit.studies.summary.tables import cells, header

SHORT_BY = 3  # Monte Carlo SEs; an exact method falls this far short by chance in about 1 scenario of 700
_FEW_MISSES = 25  # expected of an exact method; with fewer, its miss rate has a relative SE above a fifth
_SETTINGS_OF_UNITS = ("units", "top_grade", "magnitude", "range", "score")


class IntervalPresentation(Presentation):
    """Shows coverage and width, and ends with a verdict on each method."""

    intervals = "intervals"
    """What the section's title calls them."""
    figures: ClassVar[Mapping[str, tuple[str, ...]]] = {"coverage": ("coverage", "width")}
    glossary: Glossary = (
        ("coverage", "The share of replications whose interval holds the truth. A failure counts as a miss."),
        *Presentation.glossary,
        ("falls short", f"Coverage is more than {SHORT_BY} Monte Carlo SEs below the nominal level."),
        ("miss above, below", "The interval lies wholly above, or wholly below, the truth."),
        ("width", "Upper limit minus lower limit. A wide interval covers easily, so read the two together."),
        ("interval score", "Width, plus 2/(1 − level) times the distance of a miss. Lower is better."),
        ("failures", "Replications with no interval. Width, score, bias and rmse are over the others."),
    )

    def title(self, section: Section) -> str:
        return f"{percent(section.level)} {self.intervals} for {section.target}, {section.average} average"

    def findings(self, section: Section) -> list[Block]:
        table = _over_scenarios(section) if section.swept else _one_scenario(section)
        return [table, *self.further_findings(section), Text(verdict(section), strong=True)]

    def further_findings(self, section: Section) -> list[Block]:
        """Give what stands between the table of coverage and the verdict."""
        return []

    def pictures(self, section: Section) -> list[Block]:
        pictures = super().pictures(section)
        if section.has("miss_above"):
            pictures.append(zip_picture(section, self.title(section)))
        return pictures


class CoveragePresentation(IntervalPresentation):
    glossary = (
        *IntervalPresentation.glossary,
        ("icc", "The correlation between two prompts of one cluster; at 0, clusters do not matter."),
    )


def falls_short(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Say whether each row's coverage is below the nominal level by more than Monte Carlo error explains."""
    level = rows["confidence_level"]
    return rows["coverage"].lt(level - SHORT_BY * np.sqrt(level * (1 - level) / rows["replications"]))


def _one_scenario(section: Section) -> Table:
    """Tabulate each method's coverage, its misses on each side, and its width."""
    shown = section.measures_named("coverage", "miss_above", "miss_below", "width")
    rows = [
        [row["series"], *cells(shown, row), f"{row['failures']:,}"] for row in section.rows.to_dict("records")
    ]
    return _without_empty_failures(["method", *map(header, shown), "failures"], rows)


def _over_scenarios(section: Section) -> Table:
    """Tabulate each method's coverage over the scenarios: how often it falls short, its mean and worst."""
    names = [
        "method",
        "falls\nshort in",
        "mean coverage\n% ± SE",
        "worst\n% ± SE",
        "mean width\n± SE",
        "failures",
    ]
    rows = []
    for name, own in section.by_series():
        worst = own.iloc[own["coverage"].argmin()]
        rows.append(
            [
                name,
                f"{falls_short(own).sum()} of {len(own)}",
                share(*pooled(own, "coverage")),
                share(worst["coverage"], worst["coverage_se"]),
                amount(*pooled(own, "width")),
                f"{own['failures'].sum():,}",
            ]
        )
    return _without_empty_failures(names, rows)


def _without_empty_failures(names: list[str], rows: list[list[str]]) -> Table:
    """Make a table whose last column, the failures, is left out if there are none."""
    keep = len(names) - all(row[-1] == "0" for row in rows)
    return Table(names[:keep], [row[:keep] for row in rows])


def verdict(section: Section) -> str:
    """Say which methods fall short of the nominal level, and what limits that conclusion."""
    rows, level = section.rows, section.level
    sentences = []
    whole = rows[falls_short(rows) & (rows["failures"] == 0)]
    if len(whole):
        worst = whole.iloc[whole["coverage"].argmin()]
        where = f" at {worst['scenario']}" if worst["scenario"] else ""
        sentences.append(
            f"The {percent(level)} interval of {worst['series']} held the truth only "
            f"{share(worst['coverage'], worst['coverage_se'])}% of the time{where}."
        )
    if failing := list(rows["series"][rows["failures"] > 0].unique()):
        sentences.append(f"{listed(failing)} at times gave no interval, which counts as a miss.")
    holding = [name for name, own in section.by_series() if not falls_short(own).any()]
    rule = f"more than {SHORT_BY} Monte Carlo SEs below {percent(level)}"
    if holding:
        sentences.append(f"Not seen to fall short ({rule}): {listed(holding)}.")
    else:
        best = rows.groupby("series", sort=False)["coverage"].min().idxmax()
        short = f"falls short ({rule}){' somewhere' if section.swept else ''}"
        is_alone = rows["series"].nunique() == 1
        sentences.append(f"{best} {short}." if is_alone else f"Every method {short}; {best} least so.")
    if "hierarchical" in set(rows["method"]) and set(rows["simulator"]) == {"beta"}:
        sentences.append("The beta simulator is the model behind hierarchical, so it flatters that method.")
    sweeps_units = any(f"simulator.{name}" in section.swept for name in _SETTINGS_OF_UNITS)
    if sweeps_units and section.has_setting("units", "range"):
        sentences.append("The scenarios' scores have different units, so compare widths within a scenario.")
    if rows["replications"].min() * (1 - level) < _FEW_MISSES:
        sentences.append("With this few replications, only a large shortfall can show.")
    if len({frozenset(own["scenario"]) for _, own in section.by_series()}) > 1:
        sentences.append("The methods were not all run on the same scenarios, so their means do not compare.")
    return " ".join(sentences)
