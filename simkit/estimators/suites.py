"""The interval for a suite's average, from the intervals of its benchmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average, Target
from simkit.estimators import limits
from simkit.estimators.spread import levels


@dataclass(frozen=True)
class Stratum:
    """One benchmark's interval, and what the suite's needs to know of it."""

    interval: Interval
    variance: Floats
    df: Array
    """The degrees of freedom of the t quantile that the interval is built on."""
    values: Outcomes
    """The values whose mean is the estimate: scores, corrected scores or differences."""


@dataclass(frozen=True)
class SuiteAverage:
    """The mean of the benchmarks' estimates, with a standard error for each side of it.

    Each side's comes from the benchmarks' own limits on that side, as (distance to the limit)/t, so that
    their skew and their floors carry over (the method of variance estimates recovery; Zou and Donner 2008).
    Neither is less than the average's own SE: a bound holds one benchmark's limit in, but not the average's.
    """

    mean: Floats
    se: Floats
    se_below: Floats
    se_above: Floats
    df: Floats

    @classmethod
    def of(
        cls, suite: Outcomes, strata: Sequence[Stratum], target: Target, average: Average, level: float
    ) -> "SuiteAverage":
        """Add the variances of benchmarks whose intervals are at `level`, with Satterthwaite's df."""

        def stacked(values: list[Array]) -> Floats:
            return np.stack(np.broadcast_arrays(*values), axis=-1)

        means, lows, highs = (
            stacked([getattr(each.interval, name) for each in strata]) for name in ("estimate", "low", "high")
        )
        df, variance = stacked([each.df for each in strata]), sum(each.variance for each in strata)
        quantiles = stacked([limits.t_quantile(level, each.df) for each in strata])
        below, above = (np.square(side / quantiles) for side in (means - lows, highs - means))
        inflation = 1.0 + ratio(
            _covariance(suite, strata, average) if target == "new_clusters" else 0, variance
        )
        both = below + above
        joint_df = ratio(both.sum(axis=-1) ** 2, (both**2 / df).sum(axis=-1), np.inf) / inflation
        joint_df = np.maximum(joint_df, df.min(axis=-1))
        se, se_below, se_above = (
            np.sqrt(inflation * each) / len(strata)
            for each in (variance, np.maximum(below.sum(-1), variance), np.maximum(above.sum(-1), variance))
        )
        return cls(means.mean(axis=-1), se, se_below, se_above, joint_df)

    def interval(self, strata: Sequence[Stratum], level: float, tested: bool = False) -> Interval:
        """Build the interval, and if `tested` its p-value against 0.

        Where a benchmark has no interval, the suite has none, for the same reason.
        """
        quantile = limits.t_quantile(level, self.df)
        low, high = self.mean - quantile * self.se_below, self.mean + quantile * self.se_above
        result = Interval(self.mean, low, high, self.se, np.where(np.isinf(self.df), np.nan, self.df))
        if tested:
            towards_zero = np.where(self.mean > 0, self.se_below, self.se_above)
            result = replace(
                result, p_value=2 * special.stdtr(self.df, -ratio(np.abs(self.mean), towards_zero))
            )
        for each in strata:
            if np.isnan(each.interval.low).any():
                reasons = np.asarray(each.interval.reason, dtype=object)
                for reason in sorted(set(reasons[reasons != ""].ravel())):
                    result = result.withheld(reasons == reason, reason)
        return result


def _covariance(suite: Outcomes, strata: Sequence[Stratum], average: Average) -> Floats | float:
    """Sum the covariances between benchmarks that share clusters or crossed values, if that is positive."""
    total: Floats | float = 0.0
    for layout in (suite.layout, suite.crossed_layout):
        if layout is None:
            continue
        own = [Layout(layout.codes[..., columns], layout.count) for columns in suite.benchmark_columns]
        if not _may_overlap(own):
            continue
        residuals = [
            _residuals(each.values, groups, average) for each, groups in zip(strata, own, strict=True)
        ]
        summed = np.sum(residuals, axis=0)
        total = total + np.maximum(dot(summed, summed) - sum(dot(each, each) for each in residuals), 0)
    return total


def _may_overlap(layouts: Sequence[Layout]) -> bool:
    """Say whether any group occurs in two of the layouts."""
    ranges = sorted((each.codes.min(initial=each.count), each.codes.max(initial=-1)) for each in layouts)
    if all(earlier[1] < later[0] for earlier, later in pairwise(ranges)):
        return False
    occurs = [np.bincount(each.codes.ravel(), minlength=each.count) > 0 for each in layouts]
    return bool(np.sum(occurs, axis=0).max() > 1)


def _residuals(values: Outcomes, groups: Layout, average: Average) -> Floats:
    """Return what each group adds to the error of one benchmark's mean, scaled as cr2 scales it."""
    shares, residuals = levels(values, groups.broadcast_to(values.shape), average)
    return residuals * np.sqrt(ratio(1, 1 - shares - 1e-12))
