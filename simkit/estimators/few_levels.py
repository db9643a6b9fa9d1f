"""Keep a test honest where part of its variance rests on a few levels of some factor.

With a suite or a crossed factor, the default test adds several variances and takes Satterthwaite's degrees
of freedom. If one of them comes from a few clusters or crossed values and is small by chance, those degrees
of freedom are far too many. That matters most in the far tail, which Holm's method reads.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.estimators import limits

Component = tuple[Floats, Array]
"""A part of an estimate's variance, with its degrees of freedom."""

# The first two are judgements.
_MANY_DF = 30  # a variance with this many degrees of freedom is left to Satterthwaite's
_FAR = 3.5  # the distance, in SEs, at which the components' tails are compared
_NODES = np.arange(-4.2, 1.9, 0.15)  # log(χ²/df) is integrated over √(2/df) times the sinh of these
_NEWTON_STEPS = 6


class BehrensFisher:
    """The distribution of √share·t + √(1 - share)·z, for Student's t with `df` and a standard normal z.

    It is a mixture of normal distributions, one for each value of the χ² in t's denominator.
    """

    def __init__(self, share: Floats, df: Floats) -> None:
        self._share, self._df = share, df
        log_ratios = np.sqrt(2 / df)[..., None] * np.sinh(_NODES)
        ratios = np.exp(log_ratios)
        weights = np.cosh(_NODES) * np.exp(df[..., None] / 2 * (1 + log_ratios - ratios))
        self._weights = weights / weights.sum(axis=-1, keepdims=True)
        self._precisions = 1 / np.sqrt(share[..., None] / ratios + 1 - share[..., None])

    def p_value(self, statistic: Floats) -> Floats:
        """Compute the chance of a value further from 0 than the statistic."""
        return 2 * dot(self._weights, special.ndtr(-statistic[..., None] * self._precisions))

    def quantile(self, level: float) -> Floats:
        """Find the statistic whose p-value is 1 - level, by Newton's method on the logarithms of both."""
        own, normal = limits.t_quantile(level, self._df), limits.z_quantile(level)
        found = np.sqrt(self._share * own**2 + (1 - self._share) * normal**2)
        for _ in range(_NEWTON_STEPS):
            scaled, p_value = found[..., None] * self._precisions, self.p_value(found)
            slope = np.sqrt(2 / np.pi) * dot(self._weights, scaled * np.exp(-(scaled**2) / 2)) / p_value
            step = np.log(p_value / (1 - level)) / slope
            found = found * np.exp(np.clip(step, -1, 1))
            if not (np.abs(step) > 1e-5).any():
                break
        return found


def allowing_for_few_levels(result: Interval, components: Sequence[Component], level: float) -> Interval:
    """Widen a test to Behrens and Fisher's, where that is the more cautious.

    One component is taken to be Student's and the rest of the variance normal: that with the heaviest tail.
    """
    shape, total = np.shape(result.se), np.square(result.se)
    shares = np.array([np.broadcast_to(np.minimum(ratio(each, total), 1), shape) for each, _ in components])
    dfs = np.array([np.broadcast_to(np.fmax(df, 1), shape) for _, df in components], dtype=float)
    few = (dfs < _MANY_DF) & (shares > 0) & (result.se > limits.NO_SPREAD)
    if not (applies := few.any(axis=0)).any():
        return result
    tails = np.where(few, special.stdtr(dfs, -_FAR / np.sqrt(shares)), -1)
    heaviest = tails.argmax(axis=0)[None]
    share, df = (np.take_along_axis(each, heaviest, axis=0)[0] for each in (shares, dfs))
    test = BehrensFisher(np.where(applies, share, 0), np.where(applies, df, _MANY_DF))
    half = np.where(applies, test.quantile(level) * result.se, 0)
    p_value = np.where(applies, test.p_value(np.abs(result.estimate) / result.se), 0)
    return replace(
        result,
        low=np.minimum(result.low, result.estimate - half),
        high=np.maximum(result.high, result.estimate + half),
        p_value=np.maximum(result.p_value, np.minimum(p_value, 1)),
    )
