"""Plots of an audit: coverage under each population, and the real benchmark beside simulated ones."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from simkit.core.short_names import short_names
from simkit.plots import style

_BORROWED_LOOKS = {
    "best_fit": "robust",
    "beta": "cr2",
    "logit_normal": "cr1",
    "rare_failures": "clt",
    "rare_successes": "korn_graubard",
    "resample": "hierarchical",
    "fitted_effects": "robust",
}
LINE_LOOKS: dict[str, style.Look] = {
    "nominal level": {"color": "#555555", "linestyle": "--", "linewidth": 0.8},
    "least that qualifies": {"color": "#555555", "linestyle": ":", "linewidth": 0.8},
}
_BAND_COLOUR = "#b9d3e8"


def shape_looks(scenarios: pd.DataFrame) -> dict[str, style.Look]:
    """Give each shape in the column `scenario` the colour and marker of some method, with no line."""
    looks = style.looks((shape, _BORROWED_LOOKS[shape]) for shape in scenarios["scenario"].unique())
    return {shape: look | {"linestyle": "none"} for shape, look in looks.items()}


def plot_coverage_by_shape(
    scenarios: pd.DataFrame, required: float, left: float = 0, *, ax: Axes | None = None
) -> Axes:
    """Draw each method's coverage under each shape of population, with 95% Monte Carlo bars.

    `scenarios` has one model's rows of `Audit.scenarios`. A dashed line marks the confidence level, and a
    dotted one the `required` coverage. The axis starts at `left`; an arrowhead stands for any lower value.
    """
    ax = style.new_axes() if ax is None else ax
    methods, looks, margin = scenarios["method"].unique(), shape_looks(scenarios), 0.02 * (1 - left)
    for index, (shape, look) in enumerate(looks.items()):
        coverage, mcse = scenarios.loc[scenarios["scenario"] == shape, ["coverage", "coverage_mcse"]].T.values
        heights = np.arange(len(methods)) + 0.7 * ((index + 0.5) / len(looks) - 0.5)
        ax.errorbar(coverage, heights, xerr=np.minimum(1.96 * mcse, [coverage, 1 - coverage]), **look)
        off_scale = heights[coverage < left - margin]
        ax.plot([left - margin / 2] * len(off_scale), off_scale, "3", color=look["color"], markersize=5)
    ax.locator_params(axis="x", nbins=5)
    for row in range(1, len(methods), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
    for place, look in zip(
        (scenarios["confidence_level"].iloc[0], required), LINE_LOOKS.values(), strict=True
    ):
        ax.axvline(place, **look)
    ax.set(xlim=(left - margin, 1 + margin), xlabel="coverage, enlarged" if left else "coverage")
    style.name_rows(ax, list(short_names(methods, 30).values()))
    return ax


def plot_score_quantiles(profile: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the quantiles of the real clusters' scores, over the band of those of simulated benchmarks.

    `profile` has one model's rows of `Audit.profiles`.
    """
    ax = style.new_axes() if ax is None else ax
    quantiles = profile["quantile"]
    ax.fill_between(quantiles, profile["low"], profile["high"], color=_BAND_COLOUR, label="95% of simulated")
    ax.plot(quantiles, profile["median"], color="#0072B2", label="their median")
    ax.plot(quantiles, profile["observed"], color="black", linewidth=1.5, label="real")
    ax.set(xlabel="clusters, from lowest to highest (quantile)", ylabel="cluster's score")
    ax.legend()
    return ax


def plot_predictive_checks(checks: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Mark each statistic of the real benchmark, on a scale set by the central 95% of its simulated values.

    `checks` has one scenario's rows of `Audit.checks`. A statistic that does not vary in simulation is left
    out, unless the real one differs from it.
    """
    ax = style.new_axes() if ax is None else ax
    shown = checks[(checks["high"] - checks["low"] > 1e-9) | (checks["p_value"] < 0.05)]
    positions = (shown["observed"] - shown["low"]) / np.maximum(shown["high"] - shown["low"], 1e-9)
    ax.axvspan(0, 1, color=_BAND_COLOUR, linewidth=0)
    ax.plot(np.clip(positions, -0.5, 1.5), range(len(shown)), "ko")
    style.name_rows(ax, list(shown["statistic"]) or [""])
    ax.set_xticks([0, 1], ["2.5%", "97.5%"])
    ax.set(xlim=(-0.6, 1.6), xlabel="among the simulated")
    return ax
