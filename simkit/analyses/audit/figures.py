"""The figures of `simkit audit`: their layout and captions."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from simkit.analyses.audit.auditor import least_coverage
from simkit.analyses.audit.fit_checks import simulated_ones, statistic_names
from simkit.core.formatting import percent
from simkit.core.short_names import shortened
from simkit.core.units import Bounds
from simkit.plots import audits, style
from simkit.report.blocks import Picture

_ZOOMED_MISS_RATIO = 3.5  # the enlarged panel spans this many times the nominal miss rate; a judgement


def coverage_picture(scenarios: pd.DataFrame, suffix: str) -> Picture:
    """Show one model's coverage under each plausible shape: on the whole scale, and enlarged near its top."""
    rows, first = scenarios[scenarios["plausible"]], scenarios.iloc[0]
    level = first["confidence_level"]
    title = f"{shortened(first['model'])}: {first['target']}, {first['average']} average"

    def draw(ax: Any = None) -> Figure:
        with style.canvas(ax, 1.4 + 0.28 * max(rows["method"].nunique(), 4), title, 2, sharey=True) as canvas:
            starts = 0, max(1 - _ZOOMED_MISS_RATIO * (1 - level), 0)
            for panel, left in zip(canvas.axes, starts, strict=True):
                audits.plot_coverage_by_shape(rows, least_coverage(level), left, ax=panel)
            canvas.legend(audits.shape_looks(rows) | audits.LINE_LOOKS)
            return canvas.figure

    caption = (
        "Each method under each shape of population that the data allow, with 95% Monte Carlo bars. "
        f"The dashed line is the promised {percent(level)}; a method qualifies with every mark right "
        "of the dotted one. An arrowhead is a mark off the scale."
    )
    return Picture(f"coverage{suffix}", caption, draw)


def likeness_picture(checks: pd.DataFrame, profile: pd.DataFrame, bounds: Bounds, suffix: str) -> Picture:
    """Show one model's real benchmark beside those simulated in the scenario whose `checks` these are."""
    title = f"{shortened(checks['model'].iloc[0])}: the real benchmark and {simulated_ones(checks)}"

    def draw(ax: Any = None) -> Figure:
        with style.canvas(ax, 3.0, title, 2, width_ratios=(3, 2)) as canvas:
            left, right = canvas.axes
            audits.plot_score_quantiles(profile, ax=left)
            audits.plot_predictive_checks(
                checks.assign(statistic=checks["statistic"].map(statistic_names(bounds))), ax=right
            )
            return canvas.figure

    caption = "The fit is like the real benchmark if the real line and marks lie mostly within the bands."
    return Picture(f"likeness{suffix}", caption, draw)
