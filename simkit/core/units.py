"""The units of a score: its range, which way is better, and how many decimals show it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from simkit.core.arrays import Floats
from simkit.core.errors import InputError

Bounds = tuple[float, float]
UNIT_BOUNDS: Bounds = (0.0, 1.0)

_SIGNIFICANT_DIGITS = 4  # of the scores' SD; a judgement, which shows 309.9 tokens and a grade of 7.173


def check_bounds(bounds: Any, name: str = "bounds") -> Bounds:
    """Return the lowest and the highest possible score as floats, or refuse the argument called `name`."""
    try:
        low, high = (math.nan, math.nan) if isinstance(bounds, str) else map(float, bounds)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high:
        raise InputError(
            f"{name} is {bounds!r}: give the lowest possible score and then a higher one, "
            "such as 1 and 10, or 0 and inf"
        )
    return low, high


@dataclass(frozen=True)
class Units:
    """What a report needs to know to show scores, and to say which of two is better."""

    bounds: Bounds = UNIT_BOUNDS
    lower_is_better: bool = False
    digits: int = 3
    """The decimals of a score. A difference or an SE is shown with one more."""

    @classmethod
    def of(cls, scores: Floats, bounds: Bounds, lower_is_better: bool) -> "Units":
        """Choose the decimals from the spread of some scores, or from their size if they are all equal."""
        size = float(np.std(scores) if np.ptp(scores) else abs(scores[0])) if scores.size else 0.0
        digits = _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(size or 1))
        return cls(bounds, lower_is_better, max(digits, 0))

    @property
    def is_proportion(self) -> bool:
        """Whether scores run from 0 to 1, and so may be spoken of in percent or points."""
        return self.bounds == UNIT_BOUNDS

    @property
    def sign(self) -> int:
        """The factor, 1 or -1, that makes the better of two scores the larger."""
        return -1 if self.lower_is_better else 1
