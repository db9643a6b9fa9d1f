"""The model card's table: models by benchmarks, with intervals, the average and marks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.estimate.analysis import Estimates, off_target
from simkit.analyses.estimate.shared_words import (
    ZERO_WIDTH,
    biased_label_sentences,
    ignored_sentences,
    intervals_name,
    narrowest,
    range_text,
)
from simkit.analyses.interval_tables import alternative_of, spans
from simkit.analyses.phrases import average_meaning, direction_note
from simkit.core.errors import counted, listed
from simkit.core.formatting import limits_text, number, percent, printable
from simkit.report.blocks import Table

_STEPS_IN_TYPICAL_INTERVAL = 5  # of the limits' last decimal; a judgement, so that rounding adds little
_ROUNDING = 9  # decimals; a limit that is this near a round number is not moved outwards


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
        typical = narrowest(pd.Series([widths[np.isfinite(widths)].median()]))
        if typical is None:
            return cls(factor, 0 if units.is_proportion else max(units.digits - 1, 0))
        return cls(factor, max(math.ceil(math.log10(_STEPS_IN_TYPICAL_INTERVAL / (factor * typical))), 0))

    def _decimals(self, row: dict[Any, Any]) -> int:
        """Give a cell more decimals if its interval is too narrow for the usual ones to show it."""
        if not ZERO_WIDTH < row["span"] < math.inf:
            return self.digits
        return max(self.digits, math.ceil(-math.log10(self.factor * row["span"])))

    def estimate(self, row: dict[Any, Any]) -> str:
        """Write an estimate, after its mark if it has one."""
        mark = "*" if row["among_best"] is True else ""
        return mark + number(self.factor * row["estimate"], self._decimals(row) + 1)

    def limits(self, row: dict[Any, Any]) -> str:
        """Write an interval's limits, rounded outwards, or nothing if it has none."""
        if np.isnan(row["low"]):
            return ""
        digits = self._decimals(row)
        steps = np.round(np.array([row["low"], row["high"]]) * self.factor * 10**digits, _ROUNDING)
        low, high = (
            number(each / 10**digits + 0, digits) for each in (np.floor(steps[0]), np.ceil(steps[1]))
        )
        return limits_text(low, high, row["alternative"], " to " if low.startswith("-") else "–")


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
    columns = with_average(benchmarks, scores)
    form = CellFormat.of(estimates, spans(benchmarks))
    names = {"model": scores["model"].where(~scores["model"].duplicated(), "")}
    if scores["method"].nunique() > 1:
        names["method"] = scores["method"]
    lines = list(
        zip(*(rows.assign(span=spans(rows)).to_dict("records") for rows in columns.values()), strict=True)
    )
    words = list(zip(*names.values(), strict=True))
    return Table(
        [*names, *map(printable, columns)],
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
        legend=" ".join(_legend(estimates, benchmarks)),
    )


def _legend(estimates: Estimates, benchmarks: pd.DataFrame) -> Iterator[str]:
    """Say what a cell and a mark mean, and why any average is missing."""
    scores, units = estimates.scores, estimates.units
    level = scores["confidence_level"].iloc[0]
    limits = f"{percent(level)} limits" if alternative_of(scores) == "two-sided" else intervals_name(scores)
    corrected = ", corrected by gold labels" if "gold" in estimates.features else ""
    built_for = dict(off_target(estimates))
    methods = (
        f"{name} for {built_for.get(name, scores['target'].iloc[0])}" for name in scores["method"].unique()
    )
    yield from biased_label_sentences(estimates)
    yield (
        f"Scores{' in percent' if units.is_proportion else ''}{corrected}, with {limits} "
        f"({listed(methods)}) rounded outwards.{direction_note(units, estimates.features)}"
    )
    yield f"In the average {average_meaning(scores['average'].iloc[0], estimates.features)}."
    if corrected:
        yield "The average is corrected as a whole, so it can differ a little from the mean of its row."
    yield from ignored_sentences(scores)
    if benchmarks["among_best"].notna().any():
        yield (
            "* means that no model in the column is shown to be better (paired robust tests, adjusted "
            f"together). The true best lacks it at most {percent(round(1 - level, 10))} of the time, but "
            "with few data even a far worse model keeps it."
        )
    absent = benchmarks[benchmarks["prompts"] == 0].drop_duplicates(["model", "benchmark"])
    lacking = [
        f"{model} lacks {listed(rows['benchmark'], 3)}" for model, rows in absent.groupby("model", sort=False)
    ]
    if lacking:
        more = f"; and {counted(len(lacking) - 3, 'more model')}" if len(lacking) > 3 else ""
        yield f"A model needs every benchmark to have an average: {'; '.join(lacking[:3])}{more}."
    if "labels" in benchmarks and (benchmarks["estimate"].isna() & (benchmarks["prompts"] > 0)).any():
        yield "A benchmark without gold labels has no corrected score, and leaves no average."


def cluster_sentence(benchmarks: pd.DataFrame) -> str:
    """Give a sentence to append that counts each benchmark's clusters, and names those that have none."""
    cells = benchmarks[benchmarks["prompts"] > 0]
    is_clustered = (cells["clusters"] < cells["prompts"]).groupby(cells["benchmark"], sort=False).any()
    clustered = cells[cells["benchmark"].map(is_clustered).astype(bool)]
    text = f" Clusters in a benchmark: {range_text(clustered['clusters'], ',')}." if len(clustered) else ""
    if not is_clustered.all():
        text += f" In {listed(is_clustered.index[~is_clustered], 5)}, each prompt is its own cluster."
    return text
