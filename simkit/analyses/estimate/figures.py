"""The figures that `simkit estimate` draws beside its forest plot."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from simkit.analyses.interval_tables import alternative_of
from simkit.analyses.phrases import with_warning_mark
from simkit.core.formatting import interval_noun
from simkit.core.short_names import short_names
from simkit.plots import style
from simkit.plots.forest import plot_forest, series_looks
from simkit.plots.posteriors import plot_count_posteriors, plot_theta_posteriors
from simkit.plots.shares import plot_shares
from simkit.report.blocks import Picture, even_parts

# These are judgements of what fits a page.
_MODELS_PER_FIGURE = 32
_PANELS_PER_LINE, _ROWS_PER_FIGURE = 4, 60
_LETTERS_PER_LINE = 72  # of all the panels' titles in a line

_CAPTION = "Each posterior is scaled to the same height. Limits for any shape trust no prior."


def _panel_picture(
    name: str,
    caption: str,
    title: str,
    panels: dict[str, pd.DataFrame],
    row_height: float,
    plot: Callable[[pd.DataFrame, list[str], Axes], object],
    add_legend: Callable[[style.Canvas], None],
) -> Picture:
    """Show a panel for each titled table, all with a row for each model of the first, over several pages.

    `plot` draws a table with the models' short names, and a model's row is `row_height` inches high.
    """
    models = next(iter(panels.values()))["model"].unique()
    names = list(short_names(models, 30 if len(panels) > 1 else 48).values())

    def draw(ax: Any = None, part: slice = slice(None)) -> Figure:
        shown = list(panels)[part]
        lines = -(-len(shown) // _PANELS_PER_LINE)
        across = -(-len(shown) // lines)
        titles = short_names(shown, 2 * _LETTERS_PER_LINE // across)
        height = 0.9 + lines * (0.65 + max(len(models) * row_height, 0.5))
        with style.canvas(ax, height, title, len(shown), lines) as canvas:
            for place, (panel, key) in enumerate(zip(canvas.axes, shown, strict=True)):
                plot(panels[key], names, panel)
                panel.set_title(textwrap.fill(titles[key], _LETTERS_PER_LINE // across), **style.LITERAL)
                if canvas.is_new:
                    panel.tick_params(labelleft=place % across == 0)
                    if place + across < len(shown):
                        panel.set_xlabel("")
            add_legend(canvas)
            return canvas.figure

    most = _PANELS_PER_LINE * max(_ROWS_PER_FIGURE // len(models), 1)
    return Picture(name, caption, draw, even_parts(len(panels), most))


def benchmark_picture(columns: dict[str, pd.DataFrame], title: str) -> Picture:
    """Show the model card as a forest plot for each of its columns."""
    first = next(iter(columns.values()))
    looks, noun = series_looks(first), interval_noun(alternative_of(first))
    caption = f"Each model's estimate and {noun}. Each panel has its own scale."
    if any(rows["among_best"].notna().any() for rows in columns.values()):
        title += (
            "\nHollow: shown to be worse than another model in that panel (paired tests, adjusted together)"
        )

    def plot(rows: pd.DataFrame, names: list[str], ax: Axes) -> None:
        plot_forest(rows, names=names, ax=ax).xaxis.set_major_locator(MaxNLocator(3))

    row_height = 0.06 + 0.075 * len(looks)
    return _panel_picture("benchmarks", caption, title, columns, row_height, plot, lambda c: c.legend(looks))


def components_picture(shares: dict[str, pd.DataFrame], title: str) -> Picture:
    """Show each source's share of the variance, from a table of models by sources for each benchmark."""
    sources = next(iter(shares.values())).columns.drop("model")

    def plot(rows: pd.DataFrame, names: list[str], ax: Axes) -> None:
        plot_shares(rows[sources], names, ax=ax).set_xlabel("share")

    def add_legend(canvas: style.Canvas) -> None:
        canvas.legend_of(canvas.axes[0], min(len(sources), 3))

    caption = "Each source's share of the variance of a model's score. With few levels the shares are rough."
    return _panel_picture("components", caption, title, shares, 0.15, plot, add_legend)


def judge_picture(judge: pd.DataFrame, title: str) -> Picture:
    """Show each model's corrected score beside that of the gold labels alone, and the judge's own."""
    corrected = judge[["model", "estimate", "low", "high"]]
    gold = judge[["model", "gold_alone", "gold_alone_low", "gold_alone_high"]].set_axis(
        corrected.columns, axis=1
    )
    own = judge[["model", *["judge_score"] * 3]].set_axis(corrected.columns, axis=1)
    series = {"corrected": corrected, "gold labels alone": gold, "the judge's own score": own}
    table = pd.concat([rows.assign(series=name) for name, rows in series.items()], ignore_index=True)
    table["method"] = table["series"].replace({"corrected": "robust"})
    table["alternative"] = np.where(
        table["series"] == "the judge's own score", "two-sided", alternative_of(judge)
    )
    looks = series_looks(table)

    def plot(rows: pd.DataFrame, names: list[str], ax: Axes) -> None:
        plot_forest(rows, names=names, ax=ax)

    caption = (
        "The corrected score, the gold labels' own, and the judge's, which is drawn without an interval."
    )
    return _panel_picture("judge", caption, title, {"": table}, 0.3, plot, lambda c: c.legend(looks))


def posterior_picture(tables: dict[str, pd.DataFrame], worst: str) -> Picture:
    """Show a threshold's posteriors side by side: the count, the mean theta and the `worst` quantity."""
    threshold, posteriors = tables["threshold"], tables["posteriors"]
    short = short_names(threshold["model"], 36)

    def draw(ax: Any = None, part: slice = slice(None)) -> Figure:
        counts = threshold.iloc[part]
        thetas = posteriors[posteriors["model"].isin(counts["model"])]
        labels = list(map(with_warning_mark, counts["model"].map(short), counts["warning"]))
        title = f"Posteriors for these_prompts (prior: {counts['prior'].iloc[0]})"
        with style.canvas(ax, 1.45 + max(0.28 * len(counts), 1.5), title, 3, sharey=True) as canvas:
            left, middle, right = canvas.axes
            plot_count_posteriors(counts, tables["threshold_counts"], ax=left)
            plot_theta_posteriors(thetas, tables["quantiles"], "mean", ax=middle)
            plot_theta_posteriors(thetas, tables["quantiles"], worst, ax=right)
            left.set_yticklabels(labels)
            canvas.legend_of(
                left, 2, title="! marks a prior in doubt" if counts["warning"].notna().any() else ""
            )
            return canvas.figure

    return Picture("posteriors", _CAPTION, draw, even_parts(len(threshold), _MODELS_PER_FIGURE))
