"""One-sided limits and p-values, from any method's two-sided ones.

If at most a share s of an interval's misses fall on one side, then each end of the interval at the level
1 - α/s is a one-sided limit at the level 1 - α. The textbooks' equal-tailed intervals have s = 1/2.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simkit.core.errors import InputError
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Alternative
from simkit.core.units import Bounds

EQUAL_TAILS = 0.5


def two_sided_level(level: float, tail_share: float) -> float:
    """Return the level of the two-sided interval whose ends are one-sided limits at this level."""
    if level <= 0.5:
        raise InputError(f"a one-sided confidence_level of {level:g} sets no limit: give one above 0.5")
    return round(1 - (1 - level) / tail_share, 15)


def with_one_sided_p_value(result: Interval, alternative: Alternative, tail_share: float) -> Interval:
    """Convert a two-sided p-value p, so that the test rejects when the one-sided limit leaves out 0.

    It becomes s·p if the estimate lies on the alternative's side of 0, and else 1 - (1 - s)·p.
    """
    if result.p_value is None:
        return result
    agrees = result.estimate > 0 if alternative == "greater" else result.estimate < 0
    p = result.p_value
    return replace(result, p_value=np.where(agrees, tail_share * p, 1 - (1 - tail_share) * p))


def with_open_end(result: Interval, alternative: Alternative, data: Sequence[Outcomes]) -> Interval:
    """Move the limit that was not asked for to the bound of one model's score, or of two models' difference.

    A missing interval stays missing, and a limit that lies past that bound, as `ppi`'s can, is not crossed.
    """
    least, most = _bounds(data)
    if alternative == "less":
        return replace(result, low=np.minimum(least, result.high))
    return replace(result, high=np.maximum(most, result.low))


def _bounds(data: Sequence[Outcomes]) -> Bounds:
    """Return the least and the greatest possible value of a score, or of a difference between two."""
    low, high = data[0].bounds
    return (low, high) if len(data) == 1 else (low - high, high - low)
