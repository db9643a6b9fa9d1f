"""Student's interval and test, stretched on the side that the data are skewed to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.estimators import limits
from simkit.estimators.classical.independent import clt_variance
from simkit.estimators.evidence import Evidence
from simkit.estimators.limits import REFERENCE_LEVEL, Limits
from simkit.estimators.spread import SamplingSpread

# These were chosen on simulated scores and on half of the models of two real files; see docs/methods.md.
_SKEW_FACTOR = 1.5  # a sample that misses part of a long tail understates the skew
_LOGNORMAL_SLOPE = 3.0  # in V/m: the least slope of a lognormal distribution, and so of positive scores
_TAIL_SKEWNESS = 0.45  # the least skewness of a mean of positive scores, for rare and far larger ones
_FEW_UNITS_SKEWNESS = 0.5  # over √df: the least skewness to either side, since few units hardly show it
_LEAST_ICC = 0.01  # a few clusters of unbounded scores can agree by chance


@dataclass(frozen=True)
class SkewedT:
    """The test of a mean m that takes its variance to be V + b·|μ - m| if the true mean is μ.

    A long tail makes a sample's mean and variance rise and fall together, and b is the slope of that line:
    the mean's third cumulant over its variance. Wilson's interval treats a proportion in the same way.
    """

    mean: Floats
    variance: Floats
    df: Floats
    slope_below: Floats
    slope_above: Floats
    curvature: Floats | float = 0.0
    """The variance also loses this times (μ - m)², as a proportion's does on its way to the far bound."""

    @classmethod
    def of(cls, mean: Floats, spread: SamplingSpread) -> "SkewedT":
        """Stretch the side of the observed skew."""
        return cls.with_slope(mean, spread.variance, spread.df, _SKEW_FACTOR * spread.slope)

    @classmethod
    def with_slope(cls, mean: Floats, variance: Floats, df: Array, slope: Floats) -> "SkewedT":
        """Stretch the upper side if the slope is positive, and the lower side if it is negative."""
        return cls(mean, variance, df, np.maximum(-slope, 0), np.maximum(slope, 0))

    @classmethod
    def for_unbounded(cls, evidence: Evidence, positive: bool = False) -> "SkewedT":
        """Also allow for skew that the sample does not show, most of all above if scores are `positive`."""
        observed, spread = cls.of(evidence.mean, evidence.spread), evidence.spread
        variance = spread.variance
        if evidence.target == "new_clusters":
            scores = evidence.values.weighted(evidence.average)
            together = scores.effective_prompts * dot(scores.shares, scores.shares)
            variance = np.maximum(variance, clt_variance(scores) * (1 + _LEAST_ICC * (together - 1)))
        se = np.sqrt(variance)
        below = above = _FEW_UNITS_SKEWNESS * se / np.sqrt(spread.df)
        if positive:
            above = np.maximum(
                above, np.maximum(_TAIL_SKEWNESS * se, _LOGNORMAL_SLOPE * ratio(variance, observed.mean))
            )
        slopes = np.maximum(observed.slope_below, below), np.maximum(observed.slope_above, above)
        return cls(observed.mean, variance, spread.df, *slopes)

    def allowing_for(self, first: "SkewedT", second: "SkewedT") -> "SkewedT":
        """Widen the test of a difference to allow for the tails that the two scores' own tests allow for.

        Each side reaches at least as far as Zou and Donner's (2008) limit, at REFERENCE_LEVEL: the root of
        u² + l² - 2·r·u·l, for one score's distance u to its upper limit, the other's l to its lower one, and
        their correlation r. Distances are counted in each test's own t.
        """
        spread = 2 * np.sqrt(first.variance * second.variance)
        correlation = np.clip(ratio(first.variance + second.variance - self.variance, spread), -1, 1)
        (down, up), (other_down, other_up) = (
            np.divide(each._reaches(REFERENCE_LEVEL), limits.t_quantile(REFERENCE_LEVEL, each.df))
            for each in (first, second)
        )
        quantile = limits.t_quantile(REFERENCE_LEVEL, self.df)

        def slope(own: Floats, one: Floats, other: Floats) -> Floats:
            squared = np.maximum(one**2 + other**2 - 2 * correlation * one * other, 0)
            return np.maximum(own, ratio(squared - self.variance, quantile * np.sqrt(squared)))

        return replace(
            self,
            slope_below=slope(self.slope_below, down, other_up),
            slope_above=slope(self.slope_above, up, other_down),
        )

    def limits(self, level: float) -> Limits:
        """Return the means at which the test starts to reject."""
        below, above = self._reaches(level)
        return self.mean - below, self.mean + above

    def _reaches(self, level: float) -> Limits:
        """Solve (μ - m)² = t²·(V + b·|μ - m| - curvature·(μ - m)²) for the distance on each side."""
        squared = limits.t_quantile(level, self.df) ** 2
        squared = squared / (1 + squared * self.curvature)
        below, above = (
            (pull := squared * slope / 2) + np.sqrt(squared * self.variance + pull**2)
            for slope in (self.slope_below, self.slope_above)
        )
        return below, above

    @property
    def p_value(self) -> Floats:
        """The two-sided p-value against a true mean of 0."""
        distance, slope = np.abs(self.mean), np.where(self.mean > 0, self.slope_below, self.slope_above)
        variance = np.maximum(self.variance + (slope - self.curvature * distance) * distance, 0)
        statistic = ratio(distance, np.sqrt(variance), np.inf)
        return np.where(distance > 0, 2 * special.stdtr(self.df, -statistic), 1.0)


def outer_test(tests: Sequence[SkewedT], level: float, se: Floats, df: Array) -> Interval:
    """Return the outer limits of several tests of one mean, and their largest p-value, which agrees."""
    lows, highs = zip(*(each.limits(level) for each in tests), strict=True)
    p_value = reduce(np.maximum, (each.p_value for each in tests))
    low, high = reduce(np.minimum, lows), reduce(np.maximum, highs)
    return Interval(tests[0].mean, low, high, se, np.where(np.isinf(df), np.nan, df), p_value=p_value)
