"""The interval for a suite's average, from the intervals of its benchmarks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average, Target
from simkit.estimators import limits
from simkit.estimators.limits import REFERENCE_LEVEL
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

    @cached_property
    def quantile(self) -> Floats:
        """Student's quantile for REFERENCE_LEVEL."""
        return limits.t_quantile(REFERENCE_LEVEL, self.df)


@dataclass(frozen=True)
class SuiteAverage:
    """The mean of the benchmarks' estimates, with its SE and degrees of freedom.

    Its limits come from the benchmarks' own, so that their skew and their floors carry over (the method of
    variance estimates recovery; Zou and Donner 2008). A bound holds one benchmark's limit in, but not the
    average's, so they also hold Student's interval.
    """

    strata: Sequence[Stratum]
    """The benchmarks, with intervals at REFERENCE_LEVEL, so that a higher level is never narrower."""
    mean: Floats
    se: Floats
    df: Floats
    inflation: Floats
    """The average's variance, over what it would be if the benchmarks shared no cluster or crossed value."""

    @classmethod
    def of(
        cls, suite: Outcomes, strata: Sequence[Stratum], target: Target, average: Average
    ) -> "SuiteAverage":
        """Add the benchmarks' variances and any covariance, with Satterthwaite's degrees of freedom."""
        variance = _stacked(each.variance for each in strata).sum(axis=-1)
        inflation = 1 + ratio(
            _covariance(suite, strata, average) if target == "new_clusters" else 0, variance
        )
        df, recovered = _stacked(each.df for each in strata), np.add(*_recovered_variances(strata))
        joint_df = recovered.sum(axis=-1) ** 2 / (recovered**2 / df).sum(axis=-1) / inflation
        mean = _stacked(each.interval.estimate for each in strata).mean(axis=-1)
        se = np.sqrt(inflation * variance) / len(strata)
        return cls(strata, mean, se, np.fmax(joint_df, df.min(axis=-1)), inflation)

    def _sides(self, strata: Sequence[Stratum]) -> list[Floats]:
        """Return the average's SE below and above, as the limits of these benchmarks imply them."""
        return [
            np.sqrt(self.inflation * each.sum(axis=-1)) / len(strata) for each in _recovered_variances(strata)
        ]

    def interval(self, strata: Sequence[Stratum], level: float) -> Interval:
        """Build the interval for a score, from the benchmarks' intervals at this level."""
        reference, own = (limits.t_quantile(each, self.df) for each in (REFERENCE_LEVEL, level))
        return self._built(*(np.maximum(reference * side, own * self.se) for side in self._sides(strata)))

    def test(self, level: float) -> Interval:
        """Build the interval and the p-value for a difference."""
        below, above = (np.maximum(side, self.se) for side in self._sides(self.strata))
        statistic = ratio(np.abs(self.mean), np.where(self.mean > 0, below, above))
        quantile = limits.t_quantile(level, self.df)
        return self._built(quantile * below, quantile * above, 2 * special.stdtr(self.df, -statistic))

    def _built(self, below: Floats, above: Floats, p_value: Floats | None = None) -> Interval:
        """Put limits at these distances. A benchmark without limits passes its reason on to the suite."""
        df = np.where(np.isinf(self.df), np.nan, self.df)
        result = Interval(self.mean, self.mean - below, self.mean + above, self.se, df, p_value=p_value)
        for each in self.strata:
            if np.isnan(each.interval.low).any():
                reasons = np.asarray(each.interval.reason, dtype=object)
                for reason in sorted(set(reasons[reasons != ""].ravel())):
                    result = result.withheld(reasons == reason, reason)
        return result


def _stacked(values: Iterable[Array]) -> Floats:
    """Put one array for each benchmark along a last axis."""
    return np.stack(np.broadcast_arrays(*values), axis=-1)


def _recovered_variances(strata: Sequence[Stratum]) -> tuple[Floats, Floats]:
    """Return (distance to the limit / t)² below and above each benchmark's estimate, t at REFERENCE_LEVEL."""
    means, lows, highs = (
        _stacked(getattr(each.interval, name) for each in strata) for name in ("estimate", "low", "high")
    )
    quantiles = _stacked(each.quantile for each in strata)
    return np.square((means - lows) / quantiles), np.square((highs - means) / quantiles)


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
