"""The figures of `simkit compare`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from simkit.analyses.compare.analysis import Comparison
from simkit.analyses.phrases import ADJUSTMENT_NAMES
from simkit.core.errors import counted
from simkit.core.short_names import short_names
from simkit.core.targets import LIMIT_COLUMNS
from simkit.plots import style
from simkit.plots.differences import VERDICT_COLOURS, plot_differences, plot_verdicts
from simkit.report.blocks import Picture, even_parts

# All are judgements of what reads well.
_PAIRS_PER_FIGURE = 70
_MIN_MODELS_FOR_MATRIX = 4
_MAX_ROWS_BY_BENCHMARK = 140


def difference_pictures(comparison: Comparison, shown: pd.DataFrame, title: str) -> Iterator[Picture]:
    """Show the matrix of verdicts if there are enough models, then the intervals of the `shown` pairs."""
    if len(comparison.models) >= _MIN_MODELS_FOR_MATRIX and not comparison.has_baseline:
        caption = f"The verdict for every pair, after {ADJUSTMENT_NAMES[shown['adjustment'].iloc[0]]}."
        yield Picture("verdicts", caption, partial(_verdict_figure, comparison, title))
    yield _intervals_picture("differences", "Each pair's difference", comparison, shown, title)


def benchmark_picture(comparison: Comparison, shown: pd.DataFrame, title: str) -> Picture:
    """Show the differences in each benchmark, for as many of the `shown` pairs as read well."""
    table = comparison.benchmarks
    assert table is not None
    pairs = shown[["a", "b"]].head(max(_MAX_ROWS_BY_BENCHMARK // table["benchmark"].nunique(), 1))
    subject = (
        "Each pair's" if len(pairs) == len(shown) else f"For the first {counted(len(pairs), 'pair')}, the"
    )
    rows = pairs.merge(table, on=["a", "b"])
    rows["benchmark"] = rows["benchmark"].map(short_names(list(table["benchmark"].unique()), 24))
    return _intervals_picture(
        "benchmarks", f"{subject} difference in each benchmark", comparison, rows, title
    )


def _intervals_picture(
    name: str, subject: str, comparison: Comparison, shown: pd.DataFrame, title: str
) -> Picture:
    """Draw the rows of a table of pairs, on several pages if there are many."""
    short, judged = short_names(comparison.models, 30), "judge_difference" in shown
    shown = shown.assign(a=shown["a"].map(short), b=shown["b"].map(short))
    more_lines = judged + comparison.units.lower_is_better  # in the label of the axis
    ends = LIMIT_COLUMNS[shown["alternative"].iloc[0]]
    values = np.append(shown.filter(["difference", *ends, "judge_difference", "fail_limit"]), 0)
    corners = [(np.nanmin(values), 0), (np.nanmax(values), 0)]

    def draw(ax: Any = None, part: slice = slice(None)) -> Figure:
        with style.canvas(ax, 1.2 + 0.17 * (len(shown.iloc[part]) + more_lines), title) as canvas:
            canvas.axes[0].update_datalim(corners)  # so that all pages have one scale
            plot_differences(
                shown.iloc[part], lower_is_better=comparison.units.lower_is_better, ax=canvas.axes[0]
            )
            return canvas.figure

    caption = f"{subject} and its own interval. "
    if comparison.gate is None:
        caption += f"A filled point differs after {ADJUSTMENT_NAMES[shown['adjustment'].iloc[0]]}."
    else:
        caption += "Losses beyond the margin are shaded, and a tick marks the limit that decides a fail."
    if judged:
        caption += " A cross is the difference by the judge alone."
    return Picture(name, caption, draw, even_parts(len(shown), _PAIRS_PER_FIGURE))


def _verdict_figure(comparison: Comparison, title: str, ax: Any = None) -> Figure:
    """Draw the matrix of verdicts, with a legend of those that occur."""
    found, swatch = (
        set(comparison.differences["verdict"]),
        {"marker": "s", "markersize": 8, "linestyle": "none"},
    )
    with style.canvas(ax, style.height_for(comparison.models, above=1.5), title) as canvas:
        plot_verdicts(comparison.differences, comparison.models, ax=canvas.axes[0])
        canvas.legend(
            {name: swatch | {"color": each} for name, each in VERDICT_COLOURS.items() if name in found}
        )
        return canvas.figure
