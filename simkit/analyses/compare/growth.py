"""How much more data would settle a row that the gate leaves unclear."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from simkit.analyses.compare.gate import Gate


def headroom(row: Mapping[Any, Any], gate: Gate) -> float:
    """Measure how far a row's difference is on the passing side of the margin. It is negative beyond it."""
    return float(gate.units.sign * row["difference"] + gate.margin)


def growth_to_decide(row: Mapping[Any, Any], gate: Gate, tests: int) -> float:
    """Estimate the factor f by which the data must grow for one of so many `tests` to pass or fail.

    The difference is taken to stay where it is. Of its distance to the deciding limit, z·SE shrinks as 1/√f.
    The rest of `robust`'s allows for what a small sample misses, and shrinks as 1/f. Any other method's
    distance is taken to shrink as 1/√f, unless the SE is 0. So f solves slow/√f + fast/f = |headroom|.
    """
    room = headroom(row, gate)
    limit = row["fail_limit"] if room < 0 else row["low" if gate.units.sign > 0 else "high"]
    distance = abs(limit - row["difference"])
    if not (room and np.isfinite(distance)):
        return np.inf
    tail = (1 - gate.level) / (2 if gate.alternative == "two-sided" else 1)
    z = -special.ndtri(tail / (tests if room < 0 else 1))
    slow = np.fmin(z * row["se"], distance) if row["method"] == "robust" or not row["se"] else distance
    fast = distance - slow
    root = (slow + np.sqrt(slow**2 + 4 * abs(room) * fast)) / (2 * abs(room))
    return float(root**2)
