"""Where the variance of each model's score comes from, in a crossed design."""

from collections.abc import Sequence

import pandas as pd

from simkit.core.leaderboard import Leaderboard
from simkit.core.targets import Average
from simkit.estimators.variance_components import variance_components

JOINER = " + "
"""What stands between the sources of one component, which the design cannot tell apart."""


def components_table(board: Leaderboard, order: Sequence[int], average: Average) -> pd.DataFrame | None:
    """Split the variance for each model in `order`, and for each benchmark that it has results in."""
    rows = []
    for index in order:
        parts = board.outcomes[index].without_absent().by_benchmark
        for benchmark, part in zip(board.benchmarks or [None], parts, strict=True):
            if not part.summary.prompts:
                continue
            split = variance_components(part, average)
            for component, share in zip(split.components, split.shares(), strict=True):
                row = {
                    "model": board.models[index],
                    **({} if benchmark is None else {"benchmark": benchmark}),
                    "source": JOINER.join(component.sources),
                    "variance": component.variance,
                    "df": component.df,
                    "variance_of_mean": component.of_mean,
                    "share": share,
                }
                rows.append(row)
    return pd.DataFrame(rows) if rows else None


def pooled_shares(components: pd.DataFrame) -> "pd.Series[float]":
    """Compute each source's share of the variance summed over the models, on one benchmark.

    Models whose shares are unknown are left out, and if all are the result is empty. Negative estimates
    are summed as they are, since setting each to 0 would inflate the small sources.
    """
    known = components[components["share"].notna()]
    totals = known.groupby("source", sort=False)["variance_of_mean"].sum().clip(lower=0)
    return totals.div(totals.sum()).dropna()
