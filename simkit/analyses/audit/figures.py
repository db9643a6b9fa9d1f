"""The figures of `simkit audit`: their layout and captions."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from simkit.analyses.audit.fit_checks import simulated_ones, statistic_names
from simkit.analyses.audit.verdicts import least_coverage
from simkit.core.formatting import percent
from simkit.core.short_names import short_names, shortened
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


def difference_picture(scenarios: pd.DataFrame, suffix: str) -> Picture:
    """Show one pair's coverage in each scenario, beside the false positives in those with equal models."""
    first, has_equal = scenarios.iloc[0], scenarios["false_positive_rate"].notna().any()
    level, pair = first["confidence_level"], short_names([first["a"], first["b"]], 28).values()
    title = f"{' less '.join(pair)}: {first['target']}, {first['average']} average"

    def draw(ax: Any = None) -> Figure:
        height = 1.4 + 0.28 * max(scenarios["method"].nunique(), 4)
        with style.canvas(ax, height, title, 2, sharey=True) as canvas:
            left, right = canvas.axes
            zoomed = max(1 - _ZOOMED_MISS_RATIO * (1 - level), 0)
            audits.plot_coverage_by_shape(
                scenarios, least_coverage(level), zoomed if has_equal else 0, ax=left
            )
            if has_equal:
                audits.plot_false_positives(scenarios, least_coverage(level), ax=right)
            else:
                audits.plot_coverage_by_shape(scenarios, least_coverage(level), zoomed, ax=right)
            canvas.legend(audits.shape_looks(scenarios) | audits.LINE_LOOKS)
            return canvas.figure

    caption = (
        "Each method for the difference in each population, with 95% Monte Carlo bars. A dashed line is what "
        f"a {percent(level)} interval promises; a method qualifies if no mark is on the wrong side of a "
        "dotted one. An arrowhead is a mark off the scale."
    )
    return Picture(f"differences{suffix}", caption, draw)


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
