"""The interval for a suite's average, from the intervals of its benchmarks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.estimators import limits
from simkit.estimators.evidence import Evidence
from simkit.estimators.few_levels import Component
from simkit.estimators.limits import REFERENCE_LEVEL
from simkit.estimators.spread import levels

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Stratum:
    """One benchmark's interval, and what the suite's needs to know of it."""

    interval: Interval
    variance: Floats
    df: Array
    """The degrees of freedom of the t quantile that the interval is built on."""
    evidence: Evidence

    @property
    def components(self) -> Sequence[Component]:
        """The variance by each drawn factor."""
        return self.evidence.spread.by_factor if self.evidence.draws_crossed else [(self.variance, self.df)]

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
    components: Sequence[Component]
    """The average's variance by each factor of each benchmark, and by each factor that they share."""

    @classmethod
    def of(cls, suite: Outcomes, strata: Sequence[Stratum]) -> "SuiteAverage":
        """Add the benchmarks' variances and any covariance, with Satterthwaite's degrees of freedom.

        A factor that the benchmarks share has no more of those than it has levels, for its share of the sum.
        """
        variance = _stacked(each.variance for each in strata).sum(axis=-1)
        shared = list(_shared_factors(suite, [each.evidence for each in strata]))
        inflation = 1 + ratio(sum(each.covariance for each in shared), variance)
        df, recovered = _stacked(each.df for each in strata), np.add(*_recovered_variances(strata))
        joint_df = recovered.sum(axis=-1) ** 2 / (recovered**2 / df).sum(axis=-1) / inflation
        joint_df = np.fmax(joint_df, df.min(axis=-1))
        for factor in shared:
            share = np.minimum(ratio(factor.variance, inflation * variance), 1)
            joint_df = np.minimum(joint_df, ratio(factor.df, share**2, np.inf))
        mean = _stacked(each.interval.estimate for each in strata).mean(axis=-1)
        se = np.sqrt(inflation * variance) / len(strata)
        of_sum = [*(own for each in strata for own in each.components), *((f.variance, f.df) for f in shared)]
        return cls(strata, mean, se, joint_df, inflation, [(v / len(strata) ** 2, df) for v, df in of_sum])

    def _sides(self, strata: Sequence[Stratum]) -> list[Floats]:
        """Return the average's SE below and above, as the limits of these benchmarks imply them."""
        return [
            np.sqrt(self.inflation * each.sum(axis=-1)) / len(strata) for each in _recovered_variances(strata)
        ]

    def interval(self, strata: Sequence[Stratum], level: float) -> Interval:
        """Build the interval for a score, from the benchmarks' intervals at this level."""
        reference = limits.t_quantile(REFERENCE_LEVEL, self.df)
        own = reference if level == REFERENCE_LEVEL else limits.t_quantile(level, self.df)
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


@dataclass(frozen=True)
class _SharedFactor:
    """What clusters or crossed values that occur in several benchmarks do to the sum of their estimates."""

    variance: Floats
    """The sum's variance, clustered by this factor across all the benchmarks."""
    covariance: Floats
    """The part of that which lies between benchmarks, or 0 if it is negative."""
    df: Array


def _shared_factors(suite: Outcomes, parts: Sequence[Evidence]) -> Iterator[_SharedFactor]:
    """Yield each factor that benchmarks share, counting it only where the target draws it again."""
    first = parts[0]
    only_generations = first.target == "these_prompts" and not first.corrections
    for layout, drawn in (
        (suite.layout, [each.draws_clusters & (not only_generations) for each in parts]),
        (suite.crossed_layout, [np.array(each.draws_crossed) for each in parts]),
    ):
        if layout is None or not any(each.any() for each in drawn):
            continue
        own = [Layout(layout.codes[..., columns], layout.count) for columns in suite.benchmark_columns]
        if not _may_overlap(own):
            continue
        shares, residuals = np.stack(
            [
                _levels(part.values, groups, first.average) * counts[..., None]
                for part, groups, counts in zip(parts, own, drawn, strict=True)
            ],
            axis=1,
        )
        summed, apart = residuals.sum(axis=0), dot(residuals, residuals).sum(axis=0)
        occurs = np.count_nonzero(shares, axis=0)
        variance = dot(summed, summed) * (occurs > 1).any(axis=-1)
        yield _SharedFactor(variance, np.maximum(variance - apart, 0), np.count_nonzero(occurs, axis=-1) - 1)


def _may_overlap(layouts: Sequence[Layout]) -> bool:
    """Say whether any group occurs in two of the layouts."""
    ranges = sorted((each.codes.min(initial=each.count), each.codes.max(initial=-1)) for each in layouts)
    if all(earlier[1] < later[0] for earlier, later in pairwise(ranges)):
        return False
    occurs = [np.bincount(each.codes.ravel(), minlength=each.count) > 0 for each in layouts]
    return bool(np.sum(occurs, axis=0).max() > 1)


def _levels(values: Outcomes, groups: Layout, average: Average) -> Floats:
    """Stack each group's share of one benchmark, and what it adds to the error as cr2 scales that.

    A group that is the whole benchmark only names it, and counts for nothing.
    """
    shares, residuals = levels(values, groups.broadcast_to(values.shape), average)
    rest = np.where(1 - shares > _ROUNDING, 1 - shares, 0)
    return np.stack(np.broadcast_arrays(shares * (rest > 0), ratio(residuals, np.sqrt(rest))))
