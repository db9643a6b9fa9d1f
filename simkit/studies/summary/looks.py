"""How the studies of repeated looks are reported: where each method stands after the last look."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from simkit.core.errors import counted, listed
from simkit.core.formatting import percent, share
from simkit.engine.results import pooled
from simkit.report.blocks import Block, Table, Text
from simkit.studies.arrivals import UNITS
from simkit.studies.summary.coverage import SHORT_BY
from simkit.studies.summary.presentation import Presentation
from simkit.studies.summary.sections import Section, settings_text
from simkit.studies.summary.tables import cell, cells, header

_MOST_SCENARIOS = 8  # that get a table of their own
_ARRIVALS = {
    "new_clusters": "Whole clusters arrive in random order.",
    "new_prompts": "Every cluster gains the same share of its prompts between looks.",
    "these_prompts": "Every prompt gains as many generations between looks.",
}


class LooksPresentation(Presentation):
    intervals = "intervals"
    settings = ("looks", "threshold", "look")
    x_axis = "look"
    figures: ClassVar = {"errors": ("ever_missed", "width"), "decisions": ("decision_rate", "units_used")}
    glossary = (
        ("look", "One of the evenly spaced times at which every method sees all the results so far."),
        ("ever missed", "The share of replications in which some look's interval left out the truth."),
        ("decides", "A method stops at the first look whose interval leaves out the threshold."),
        ("false positive", "A decision, although the truth is the threshold itself."),
        ("power", "The share of replications that have decided for the side on which the truth lies."),
        ("units used", "The mean clusters, prompts or generations on stopping; all so far if undecided."),
        ("coverage, width", "Of that one look's interval."),
        ("failures", "Replications with no interval at that look, which neither misses nor decides."),
        *Presentation.glossary,
    )

    def title(self, section: Section) -> str:
        asked = f"{section.target}, {section.average} average"
        return f"Repeated looks at {percent(section.level)} {self.intervals} for {asked}"

    def truth(self, section: Section) -> str:
        return f"{super().truth(section)} {_ARRIVALS[section.target]}"

    def findings(self, section: Section) -> list[Block]:
        """Tabulate the last look, since a mean over looks says nothing."""
        others = [column for column in section.swept if column != "look"]
        rows = section.rows[section.rows["look"] == section.rows["looks"]]
        if rows.empty:
            return []
        names = [settings_text(row) for row in rows[others].to_dict("records")] if others else ""
        last = replace(section, rows=rows.assign(scenario=names))
        blocks: list[Block] = []
        if last.rows["scenario"].nunique() > _MOST_SCENARIOS:
            blocks += [Text("After the last look:"), _over_scenarios(last)]
        else:
            for name, own in last.rows.groupby("scenario", sort=False):
                blocks.append(Text(f"After the last look, at {name!s}:" if name else "After the last look:"))
                blocks.append(_one_scenario(replace(last, rows=own)))
        text = (
            "A method decides, and stops, at the first look whose interval leaves out the threshold. Units "
            f"used is the mean number of {UNITS[section.target]} by then, or of all if it never does."
        )
        return [Text(_verdict(last, section.rows), strong=True), *blocks, Text(text)]


class PairedLooksPresentation(LooksPresentation):
    intervals = "intervals of a difference"
    estimand = "the first model's lead over the second"


def _errs_too_often(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Say whether each row has missed more often than its level allows, beyond Monte Carlo error."""
    level = rows["confidence_level"]
    return rows["ever_missed"].gt(1 - level + SHORT_BY * np.sqrt(level * (1 - level) / rows["replications"]))


def _one_scenario(last: Section) -> Table:
    shown = last.measures_named("ever_missed", "false_positive_rate", "power", "units_used", "width")
    rows = [[row["series"], *cells(shown, row)] for row in last.rows.to_dict("records")]
    return Table(["method", *map(header, shown)], rows)


def _over_scenarios(last: Section) -> Table:
    """Tabulate how often each method errs too much, its worst case, and its means over the scenarios."""
    shown, rows = last.measures_named("ever_missed", "power", "units_used"), []
    for name, own in last.by_series():
        worst = own.iloc[own["ever_missed"].argmax()]
        rows.append(
            [
                name,
                f"{_errs_too_often(own).sum()} of {len(own)}",
                share(worst["ever_missed"], worst["ever_missed_se"]),
                *(cell(measure, *pooled(own, measure.name)) for measure in shown),
            ]
        )
    names = ["method", "errs too\noften in", "worst ever\nmissed % ± SE"]
    return Table([*names, *(f"mean {header(measure)}" for measure in shown)], rows)


def _verdict(last: Section, every_look: pd.DataFrame) -> str:
    """Say which method erred most, which kept to their level, and which at times gave no interval."""
    sentences, allowed = [], percent(1 - last.level)
    if len(erring := last.rows[_errs_too_often(last.rows)]):
        worst = erring.iloc[erring["ever_missed"].argmax()]
        where = f" at {worst['scenario']}" if worst["scenario"] else ""
        sentences.append(
            f"Over {counted(int(worst['looks']), 'look')}, {worst['series']} missed the truth at least once "
            f"{share(worst['ever_missed'], worst['ever_missed_se'])}% of the time{where}."
        )
        if others := [name for name in erring["series"].unique() if name != worst["series"]]:
            sentences.append(f"{listed(others)} also erred too often.")
    if holding := [name for name, own in last.by_series() if not _errs_too_often(own).any()]:
        rule = f"more than {SHORT_BY} Monte Carlo SEs above {allowed}"
        sentences.append(f"Not seen to err too often ({rule}): {listed(holding)}.")
    if failing := list(every_look["series"][every_look["failures"] > 0].unique()):
        sentences.append(
            f"{listed(failing)} at times gave no interval. That counts as a miss in that look's coverage, "
            "but not here."
        )
    return " ".join(sentences)
