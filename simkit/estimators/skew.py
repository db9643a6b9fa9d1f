"""Student's interval and test, stretched on the side that the data are skewed to."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from simkit.core.arrays import Floats, ratio
from simkit.estimators import limits
from simkit.estimators.limits import Limits
from simkit.estimators.spread import Spread

# Both were chosen on simulated scores and on half of the models of two real files; see docs/methods.md.
_SKEW_FACTOR = 2.0  # a sample that misses part of a long tail understates the skew
_LEAST_SKEW = 2.0  # the slope of scores that are bounded on one side, in V/m; a gamma distribution's is 2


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

    @classmethod
    def of(cls, mean: Floats, spread: Spread, positive: bool = False) -> "SkewedT":
        """Stretch the side of the observed skew, and always the upper side if scores are `positive`."""
        slope = _SKEW_FACTOR * spread.slope
        least = _LEAST_SKEW * ratio(spread.variance, mean) if positive else 0
        return cls(mean, spread.variance, spread.df, np.maximum(-slope, 0), np.maximum(slope, least))

    def limits(self, level: float) -> Limits:
        """Solve (μ - m)² = t²·(V + b·|μ - m|) on each side."""
        squared = limits.t_quantile(level, self.df) ** 2
        below, above = (
            (pull := squared * slope / 2) + np.sqrt(squared * self.variance + pull**2)
            for slope in (self.slope_below, self.slope_above)
        )
        return self.mean - below, self.mean + above

    @property
    def p_value(self) -> Floats:
        """The two-sided p-value against a true mean of 0."""
        distance, slope = np.abs(self.mean), np.where(self.mean > 0, self.slope_below, self.slope_above)
        return np.asarray(
            2 * special.stdtr(self.df, -ratio(distance, np.sqrt(self.variance + slope * distance)))
        )
