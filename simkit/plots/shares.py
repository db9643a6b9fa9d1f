"""Stacked bars of shares: a row for each model."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from simkit.plots import style

_HATCHES = ("", "////", "....")  # so that colour is not the only cue


def plot_shares(shares: pd.DataFrame, names: list[str], *, ax: Axes | None = None) -> Axes:
    """Draw each row's shares as one bar, with the first at the top.

    `shares` has a column for each part, and a row for each of `names`. A row of NaN is marked as unknown.
    """
    ax = style.new_axes() if ax is None else ax
    places, starts = np.arange(len(shares)), np.zeros(len(shares))
    looks = zip(itertools.cycle((*style.OKABE_ITO, "#777777")), itertools.cycle(_HATCHES))
    for (part, values), (colour, hatch) in zip(shares.fillna(0).items(), looks, strict=False):
        ax.barh(
            places, values, left=starts, color=colour, hatch=hatch, edgecolor="white", linewidth=0, label=part
        )
        starts = starts + values.to_numpy()
    for place in places[shares.isna().all(axis=1)]:
        ax.text(0, place, " unknown", size=6.5, va="center")
    style.name_rows(ax, names)
    ax.set(xlim=(0, 1), xticks=(0, 0.5, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.tick_params(axis="y", length=0)
    return ax
