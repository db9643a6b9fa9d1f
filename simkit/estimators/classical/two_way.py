"""The two-way clustered standard error of Cameron, Gelbach and Miller (2011), for a crossed factor."""

import numpy as np

from simkit.core.arrays import Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.summary import Weighted
from simkit.estimators import limits
from simkit.estimators.base import Estimator, Request
from simkit.estimators.classical.clustered import cr1_variance

NEGATIVE_VARIANCE = (
    "the two-way variance is negative, as it can be with few clusters or few values of the crossed column. "
    "Use the default method, 'robust'"
)
ONE_CROSSED_VALUE = (
    "the method needs at least 2 values in the crossed column, such as 2 templates. To describe this one "
    "value alone, do not name a crossed column"
)
_ROUNDING = 1e-16  # a variance nearer to 0 than this is 0


def two_way_variance(values: Floats, scores: Weighted, design: Outcomes) -> tuple[Floats, Floats]:
    """Estimate the variance of the mean of `values`, and give its degrees of freedom.

    `scores` summarises them by cluster, and `design` has their labels. The variance is cr1's by cluster, plus
    cr1's by crossed value, less cr1's by pairs of the two: statsmodels' `cov_cluster_2groups`. It may be
    negative. As in statsmodels, the degrees of freedom are the lesser count of levels, less 1.

    Without a crossed factor each prompt has a value of its own, so the last two terms cancel.
    """
    variance, df = cr1_variance(scores), scores.summary.clusters - 1.0
    if design.crossed_layout is None:
        return variance, df
    present = design.trials > 0
    residuals = design.layout.spread(scores.weights) * present * (values - scores.mean[..., None])
    for sign, layout in (1, design.crossed_layout), (-1, Layout.joint(design.layout, design.crossed_layout)):
        totals, levels = layout.total(residuals), np.count_nonzero(layout.total(present), axis=-1)
        variance = variance + sign * dot(totals, totals) * ratio(levels, levels - 1, np.nan)
        df = np.minimum(df, levels - 1)
    return np.where(np.abs(variance) < _ROUNDING, 0, variance), df


def withheld_without_variance(result: Interval, variance: Floats, df: Floats) -> Interval:
    """Give the reason wherever `two_way_variance` has no square root, or no degrees of freedom."""
    return result.withheld(variance < 0, NEGATIVE_VARIANCE).withheld(df < 1, ONE_CROSSED_VALUE)


class TwoWay(Estimator):
    """An SE that is clustered both by cluster and by the crossed factor; cr1 if there is no such factor."""

    name = "two_way"
    built_for = "new_clusters"
    uses = frozenset({"crossed", "unbounded"})

    def compute(self, data: Outcomes, request: Request) -> Interval:
        scores = data.weighted(request.average)
        variance, df = two_way_variance(data.scores, scores, data)
        se = np.sqrt(variance)
        low, high = limits.wald(scores.mean, limits.t_quantile(request.level, df) * se, data.bounds)
        return withheld_without_variance(Interval(scores.mean, low, high, se, df), variance, df)
