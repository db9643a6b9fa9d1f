"""The figures of `simkit rank`: their layout and captions."""

import textwrap
from typing import Any

from matplotlib.figure import Figure

from simkit.analyses.rank.analysis import Ranking
from simkit.analyses.rank.part_words import describe_crossed, most_reversed, reweighted_models, value_names
from simkit.analyses.rank.parts import NOISE_RANGE
from simkit.analyses.rank.rank_words import has_few_results
from simkit.core.errors import listed
from simkit.core.formatting import percent
from simkit.plots import style
from simkit.plots.ranks import (
    plot_crossed_flips,
    plot_crossed_ranks,
    plot_rank_bumps,
    plot_rank_chances,
    plot_rank_intervals,
)
from simkit.report.blocks import Picture

_MAX_NEW_TIE_RATE = 0.15
"""A scheme that ties this share more of the pairs than the observed average does is left off the bump chart,
where its lines would merge. The value is a judgement."""
_TITLE_LETTERS = 90  # in a line across a figure; chosen by eye
_MAX_DRAWN_VALUES = 40  # of a crossed factor; a judgement of what fits across a page


def intervals_picture(ranking: Ranking, title: str) -> Picture:
    """Show each model's rank intervals, beside the ranks that reweighting can give it.

    Those are left out unless the complete table is the whole leaderboard, since they are of another ranking.
    """
    title, models = textwrap.fill(title, _TITLE_LETTERS), ranking.models
    if not ranking.complete.is_whole:
        models = models.drop(columns=["best_rank", "worst_rank"])
    few = has_few_results(ranking)
    models = models.assign(model=models["model"].mask(few, models["model"] + " †"))

    def draw(ax: Any = None) -> Figure:
        with style.canvas(ax, style.height_for(ranking.models, above=1.4), title) as canvas:
            canvas.legend_of(plot_rank_intervals(models, ax=canvas.axes[0]), 2)
            if few.any():
                canvas.axes[0].set_xlabel(f"rank († ran under half of the {ranking.complete.noun}s)")
            return canvas.figure

    caption = (
        "Lines show sampling uncertainty: the thin ones hold for all the models at once, and a thick one for "
        "a model that you chose beforehand."
    )
    if ranking.complete.is_whole:
        caption += " Bands show what reweighting the observed scores can do."
        if not models[["best_proved", "worst_proved"]].all(axis=None):
            caption += " Some bands were not proved in the time limit, and may be too wide."
    return Picture("rank-intervals", caption, draw)


def _scoped(ranking: Ranking, title: str) -> str:
    """End a title with the complete table that its figure is of, unless that is the whole leaderboard."""
    return textwrap.fill(title + ranking.complete.scope, _TITLE_LETTERS)


def bumps_picture(ranking: Ranking) -> Picture:
    """Show the observed ranks, and then each model's mean rank under every other weighting scheme."""
    models, average = reweighted_models(ranking), ranking.models["average"].iloc[0]
    ties = ranking.schemes.set_index("scheme")["tie_rate"]
    left_out = list(ties.index[ties > ties.get(average, ties["micro"]) + _MAX_NEW_TIE_RATE])
    schemes = [average, *(scheme for scheme in ties.index if scheme not in (average, *left_out))]
    ranks = ranking.shifts.pivot(index="model", columns="scheme", values="rank").reindex(models["model"])
    ranks[average] = models["rank"].to_numpy()
    title = _scoped(ranking, f"Ranks under other weights, from today's {average} average")

    def draw(ax: Any = None) -> Figure:
        with style.canvas(ax, style.height_for(models, above=1.9), title) as canvas:
            plot_rank_bumps(ranks[schemes], ax=canvas.axes[0])
            return canvas.figure

    caption = (
        "Each model's rank under each scheme; for a scheme of many weightings, its mean rank. "
        "The first three models and those that move most are coloured."
    )
    if models["rank"].duplicated().any():
        caption += " Tied models share a line."
    if left_out:
        caption += f" Left out, as they tie many models: {listed(left_out)}."
    return Picture("rank-bumps", caption, draw)


def chances_picture(ranking: Ranking) -> Picture:
    """Show each model's chance of each rank under random weights."""
    models, noise = reweighted_models(ranking)["model"], ranking.noise.iloc[0]
    scheme, weightings = noise["scheme"], noise["weightings"]
    rows = ranking.rank_chances[ranking.rank_chances["scheme"] == scheme]
    chances = rows.pivot(index="model", columns="rank", values="probability")
    chances = chances.reindex(index=models, columns=range(1, len(models) + 1)).fillna(0)
    title = _scoped(ranking, f"The chance of each rank under {scheme}")

    def draw(ax: Any = None) -> Figure:
        with style.canvas(ax, style.height_for(models, above=1.2), title) as canvas:
            plot_rank_chances(chances, ax=canvas.axes[0])
            return canvas.figure

    caption = (
        f"From {weightings:,} random weightings around today's, so each chance has a Monte "
        f"Carlo SE of at most {0.5 / weightings**0.5:.3f}."
    )
    return Picture("rank-chances", caption, draw)


def crossed_pictures(ranking: Ranking) -> list[Picture]:
    """Show the ranks under each crossed value, and the pairs that each value reverses beside noise."""
    if ranking.crossed is None or ranking.crossed_flips is None:
        return []
    flips, models = (
        most_reversed(ranking.crossed_flips, _MAX_DRAWN_VALUES),
        reweighted_models(ranking)["model"],
    )
    flips = flips.assign(value=value_names(flips))
    ranks = ranking.crossed.merge(flips[["benchmark", "crossed", "value"]])

    def draw_ranks(ax: Any = None) -> Figure:
        with style.canvas(
            ax, style.height_for(models, above=1.9), _scoped(ranking, "Ranks under each crossed value")
        ) as canvas:
            plot_crossed_ranks(ranks, ax=canvas.axes[0])
            return canvas.figure

    def draw_flips(ax: Any = None) -> Figure:
        with style.canvas(
            ax, style.height_for(flips, above=1.4), _scoped(ranking, "Pairs that each value reverses")
        ) as canvas:
            canvas.legend_of(plot_crossed_flips(flips, percent(NOISE_RANGE), ax=canvas.axes[0]), 3)
            return canvas.figure

    cut = (
        f" These are the {len(flips)} values that reverse most."
        if len(flips) < len(ranking.crossed_flips)
        else ""
    )
    whole = "its benchmark's values" if flips["benchmark"].notna().any() else "the values"
    ranks_caption = (
        "Each model's rank under one value alone; tied models share the better rank. The colour counts the "
        f"rivals that it passes, less those that pass it, from the order under all {whole} together.{cut}"
    )
    flips_caption = (
        f"{describe_crossed(ranking)} A value that is very easy or very hard narrows every gap, and can lie "
        f"above its band by noise alone.{cut}"
    )
    return [
        Picture("rank-crossed", ranks_caption, draw_ranks),
        Picture("rank-crossed-noise", flips_caption, draw_flips),
    ]
