"""The model card's table: models by benchmarks, with intervals, the average and marks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.estimate import score_table
from simkit.analyses.estimate.analysis import Estimates, off_target
from simkit.analyses.estimate.shared_words import (
    corrects_judge,
    group_nouns,
    intervals_name,
    speaks_for,
    ungrouped_benchmarks,
)
from simkit.analyses.interval_tables import alternative_of, spans
from simkit.analyses.phrases import average_meaning, with_warning_mark
from simkit.core.errors import counted, listed
from simkit.core.formatting import limits_text, number, percent, printable
from simkit.core.glossary import explained
from simkit.core.score_format import ZERO_WIDTH
from simkit.report.blocks import Block, Heading, Table, Text

_STEPS_IN_TYPICAL_INTERVAL = 5  # of the limits' last decimal; a judgement, so that rounding adds little
_ROUNDING = 9  # decimals; a limit that is this near a round number is not moved outwards
_HOW_ROUNDED = {
    "two-sided": "with lower limits rounded down and upper limits up",
    "less": "rounded up",
    "greater": "rounded down",
}


@dataclass(frozen=True)
class CellFormat:
    """How a card writes numbers: times `factor`, a limit to `digits` decimals and an estimate to one more."""

    factor: int
    digits: int

    @classmethod
    def of(cls, estimates: Estimates, widths: "pd.Series[float]") -> "CellFormat":
        """Choose percent for proportions, and the fewest decimals that do justice to a typical interval."""
        units = estimates.units
        factor = 100 if units.is_proportion else 1
        typical = widths[np.isfinite(widths)].median()
        if not typical > ZERO_WIDTH:
            return cls(factor, 0 if units.is_proportion else max(units.digits - 1, 0))
        return cls(factor, max(math.ceil(math.log10(_STEPS_IN_TYPICAL_INTERVAL / (factor * typical))), 0))

    def _decimals(self, row: dict[Any, Any]) -> int:
        """Give a cell more decimals if its interval is too narrow for the usual ones to show it."""
        if not ZERO_WIDTH < row["span"] < math.inf:
            return self.digits
        return max(self.digits, math.ceil(-math.log10(self.factor * row["span"])))

    def estimate(self, row: dict[Any, Any]) -> str:
        """Write an estimate, after its mark if it has one."""
        if pd.isna(row["model"]):  # its method has no such column
            return ""
        mark = "*" if row["among_best"] is True else ""
        return mark + number(self.factor * row["estimate"], self._decimals(row) + 1)

    def limits(self, row: dict[Any, Any]) -> str:
        """Write an interval's limits, rounded outwards, or nothing if it has none."""
        if np.isnan(row["low"]):
            return ""
        digits = self._decimals(row) + (row["alternative"] != "two-sided")  # a bound is quoted by itself
        steps = np.round(np.array([row["low"], row["high"]]) * self.factor * 10**digits, _ROUNDING)
        low, high = (
            number(each / 10**digits + 0, digits) for each in (np.floor(steps[0]), np.ceil(steps[1]))
        )
        text = limits_text(low, high, row["alternative"], " to " if low.startswith("-") else "–")
        return with_warning_mark(text, row["warning"])


def with_average(benchmarks: pd.DataFrame, scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Map each column's title to its rows, one for each model and method. The average comes first."""
    columns = {str(name): rows for name, rows in benchmarks.groupby("benchmark", sort=False)}
    title = "average"
    while title in columns:
        title = f"suite {title}"
    return {title: scores} | columns


def card(estimates: Estimates, benchmarks: pd.DataFrame) -> Table:
    """Tabulate every model on every benchmark, with a legend that says all that a reader of it needs."""
    scores = estimates.scores
    average, *others = with_average(benchmarks, scores).items()
    averages = _average_columns(estimates, average[0])
    columns = [*averages, *others]
    form = CellFormat.of(estimates, spans(benchmarks))
    names = {"model": scores["model"].where(~scores["model"].duplicated(), "")}
    if scores["method"].nunique() > 1:
        names["method"] = scores["method"]
    lines = list(zip(*(rows.assign(span=spans(rows)).to_dict("records") for _, rows in columns), strict=True))
    words = list(zip(*names.values(), strict=True))
    return Table(
        [*names, *(printable(title) for title, _ in columns)],
        [[*own, *map(form.estimate, line)] for own, line in zip(words, lines, strict=True)],
        range(len(names)),
        name="benchmarks",
        below=[[""] * len(names) + list(map(form.limits, line)) for line in lines],
        bold={
            (row, place)
            for row, line in enumerate(lines)
            for place, cell in enumerate(line, len(names))
            if cell["among_best"] is True
        },
        legend=" ".join(_legend(estimates, benchmarks, [title for title, _ in averages])),
        caption="Each model's score on each benchmark, and on average",
    )


def _average_columns(estimates: Estimates, title: str) -> list[tuple[str, pd.DataFrame]]:
    """List the average's columns, with the rows of `scores`: that asked for, and any under another target."""
    shown, scores = score_table.side_by_side(estimates), estimates.scores
    beside = shown[shown.index.duplicated(keep=False) & (shown["target"] != scores["target"].iloc[0])]
    if beside.empty:
        return [(title, scores)]
    groups = group_nouns(estimates)
    on = {
        "new_clusters": f"other {groups}",
        "new_prompts": f"these {groups}",
        "these_prompts": "these prompts",
    }
    both = scores, beside.assign(among_best=None).reindex(scores.index)
    return [(f"{title} ({on[rows['target'].dropna().iloc[0]]})", rows) for rows in both]


def _legend(estimates: Estimates, benchmarks: pd.DataFrame, averages: list[str]) -> Iterator[str]:
    """Say what a cell and a mark mean, and why any average is missing, given the titles of the `averages`."""
    scores, is_corrected = estimates.scores, corrects_judge(estimates.scores)
    if estimates.units.is_proportion or is_corrected:
        how = [" in percent"] * estimates.units.is_proportion + [" corrected by gold labels"] * is_corrected
        yield f"Scores are{' and'.join(how)}."
    yield f"The limits are {intervals_name(scores)}, {_HOW_ROUNDED[alternative_of(scores)]}."
    yield from _scope_sentences(estimates, benchmarks, averages)
    is_micro = scores["average"].iloc[0] == "micro"
    meaning = average_meaning("macro", estimates.features, estimates.nouns)
    yield f"In the average, {'every benchmark counts the same' if is_micro else meaning}."
    if is_corrected:
        yield "The average is corrected as a whole, so it can differ a little from the mean of its row."
    if benchmarks["among_best"].notna().any():
        where = speaks_for(estimates, scores["target"].iloc[0])
        unmarked = f' The column "{averages[1]}" never gets one.' if len(averages) > 1 else ""
        yield f"A * means that the data do not rule out that the model is the best on {where}.{unmarked}"
    shown = pd.concat([score_table.side_by_side(estimates), benchmarks[["warning"]]])
    yield from score_table.cautions(estimates, shown)
    if (benchmarks[benchmarks["prompts"] > 0].groupby("benchmark")["prompts"].nunique() > 1).any():
        yield "Some models lack some prompts, so their scores are not strictly comparable."
    absent = benchmarks[benchmarks["prompts"] == 0].drop_duplicates(["model", "benchmark"])
    lacking = [
        f"{model} lacks {listed(rows['benchmark'], 3)}" for model, rows in absent.groupby("model", sort=False)
    ]
    if lacking:
        more = f"; and {counted(len(lacking) - 3, 'more model')}" if len(lacking) > 3 else ""
        yield f"A model needs every benchmark to have an average: {'; '.join(lacking[:3])}{more}."
    if "labels" in benchmarks and (benchmarks["estimate"].isna() & (benchmarks["prompts"] > 0)).any():
        yield "A benchmark without gold labels has no corrected score, and leaves no average."


def _scope_sentences(estimates: Estimates, benchmarks: pd.DataFrame, averages: list[str]) -> Iterator[str]:
    """Say what the limits speak for, with the methods and the benchmarks that are exceptions."""
    scores, elsewhere = estimates.scores, off_target(estimates)
    if len(elsewhere) < scores["method"].nunique():
        but = f', except in the column "{averages[1]}"' if len(averages) > 1 else ""
        yield f"They are for {speaks_for(estimates, scores['target'].iloc[0])}{but}."
    for name, own in elsewhere:
        yield f"Those of {explained(name)} are for {speaks_for(estimates, own)}."
    if estimates.labelled and (names := ungrouped_benchmarks(benchmarks)):
        yield f"The prompts of {listed(names, 5)} are not grouped, so they are taken to be unrelated."


def marks_section(estimates: Estimates) -> Iterator[Block]:
    """Explain the card's marks, if it has any."""
    if estimates.benchmarks is not None and estimates.benchmarks["among_best"].notna().any():
        risk = percent(round(1 - estimates.scores["confidence_level"].iloc[0], 10))
        yield Heading("What the marks show")
        yield Text(
            "In each column, every pair of models is tested on the prompts that they share, with an "
            f"adjustment for the number of pairs. A model that is truly the best lacks its * at most {risk} "
            "of the time. So a missing mark is a finding. A mark is not, because with few data even a much "
            "worse model can have one."
        )
