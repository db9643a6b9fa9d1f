"""Limits from an estimate and its spread. Counts need not be whole numbers."""

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats
from simkit.core.units import UNIT_BOUNDS, Bounds

Limits = tuple[Floats, Floats]

NO_SPREAD = 1e-8  # an SE below this is the square root of rounding error

REFERENCE_LEVEL = 0.95
"""The level at which a limit is converted to a variance, whatever level is asked."""

UNSEEN_OUTCOMES = 2.0
"""The variance added to what the data show, counted in single outcomes that differ from the rest.

A few such outcomes can be missed altogether, and an SE of 0 must not give an interval without width. The
value is a judgement, whose coverage is measured with the rest of `robust` (docs/methods.md).
"""


def z_quantile(level: float) -> float:
    """Return the normal quantile for a two-sided interval: 1.96 at a level of 0.95."""
    return float(special.ndtri((1 + level) / 2))


def t_quantile(level: float, df: Array) -> Floats:
    """Return Student's quantile for a two-sided interval, or NaN where `df` is not positive.

    It is slow to compute, so each distinct `df` is computed once.
    """
    distinct, where = np.unique(df, return_inverse=True)
    return np.asarray(special.stdtrit(distinct, (1 + level) / 2)[where]).reshape(np.shape(df))


def wald(mean: Floats, half_width: Floats, bounds: Bounds = UNIT_BOUNDS) -> Limits:
    """Return mean ± half_width, clipped to the bounds."""
    return np.maximum(mean - half_width, bounds[0]), np.minimum(mean + half_width, bounds[1])


def wilson(mean: Array, n: Array, quantile: Floats | float) -> Limits:
    """Return Wilson's (1927) score interval for a proportion of `n` trials.

    This form gives exactly 0 at a mean of 0, and exactly 1 at a mean of 1.
    """
    pull = quantile**2 / (2 * n)
    reach = pull + np.sqrt(pull * (2 * mean * (1 - mean) + pull))
    return mean**2 / (mean + reach), 1 - (1 - mean) ** 2 / (1 - mean + reach)


def stabilised_n(
    mean: Floats, variance: Floats, binomial_n: Floats, dispersion: Floats | float = 1
) -> Floats:
    """Convert the variance of a mean m to an effective sample size that stays finite at a variance of 0.

    With u = UNSEEN_OUTCOMES, it is (m(1-m) + u/n₀) / (variance + u/n₀²). That pulls m(1-m)/variance towards
    n₀ = `binomial_n`, the effective size if all prompts shared one theta. Graded scores differ less from
    each other than passes and failures do, so u is scaled by their `dispersion`.
    """
    unseen = UNSEEN_OUTCOMES * dispersion / binomial_n
    return (mean * (1 - mean) + unseen) / (variance + unseen / binomial_n)


def clopper_pearson(mean: Floats, n: Floats, level: float) -> Limits:
    """Return Clopper and Pearson's (1934) exact interval for a proportion of `n` trials."""
    tail, right, wrong = (1 - level) / 2, mean * n, (1 - mean) * n
    low = np.where(right == 0, 0, special.betaincinv(right, wrong + 1, tail))
    high = np.where(wrong == 0, 1, 1 - special.betaincinv(wrong, right + 1, tail))
    return low, high


def beta(a: Floats, b: Floats, level: float) -> Limits:
    """Return the equal-tailed interval of Beta(a, b)."""
    tail = (1 - level) / 2
    return special.betaincinv(a, b, tail), 1 - special.betaincinv(b, a, tail)


def matched_beta(mean: Floats, variance: Floats, level: float) -> Limits:
    """Return the equal-tailed interval of the Beta that has this mean and variance."""
    concentration = mean * (1 - mean) / variance - 1
    return beta(mean * concentration, (1 - mean) * concentration, level)
