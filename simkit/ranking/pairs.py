"""Tests of all pairs of models, and Holm's adjustment of their p-values."""

from collections.abc import Callable

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes


def all_pairs(outcomes: Outcomes, compare: Callable[[Outcomes, Outcomes], Interval]) -> Interval:
    """Compare every pair of models in (..., models, prompts) outcomes.

    The intervals have shape (..., pairs), in the order of `np.triu_indices(models, 1)`.
    """
    *leading, models, _ = outcomes.shape
    batch, parts, outcomes = (slice(None),) * len(leading), [], _compact(outcomes)
    for first in range(models - 1):
        repeated = np.full(models - first - 1, first)
        parts.append(compare(outcomes[*batch, repeated], outcomes[*batch, first + 1 :]))
    names = "estimate", "low", "high", "se", "df", "p_value", "reason", "warning"
    fields = {name: np.concatenate([_field(part, name) for part in parts], axis=-1) for name in names}
    return Interval(**fields)  # type: ignore[arg-type]


def _compact(outcomes: Outcomes) -> Outcomes:
    """Store single generations in the form that is quickest to copy and sum. No value changes."""
    if not (outcomes.trials == 1).all():
        return outcomes
    passes = outcomes.successes == 1
    is_binary = (passes == outcomes.successes).all()
    return outcomes.replace_trusted(trials=np.array(1), successes=passes if is_binary else outcomes.successes)


def _field(interval: Interval, name: str) -> Array:
    """Return a field of an interval in the shape of its limits, with NaN if the method left it out."""
    values = getattr(interval, name)
    return np.broadcast_to(np.nan if values is None else values, interval.low.shape)


def holm(p_values: Floats) -> Floats:
    """Adjust p-values along the last axis by Holm's (1979) method. A NaN is no test, and stays NaN."""
    order = np.argsort(p_values, axis=-1)
    tests = np.isfinite(p_values).sum(axis=-1, keepdims=True)
    scaled = np.take_along_axis(p_values, order, axis=-1) * (tests - np.arange(p_values.shape[-1]))
    adjusted = np.empty_like(p_values)
    np.put_along_axis(adjusted, order, np.minimum(np.maximum.accumulate(scaled, axis=-1), 1), axis=-1)
    return adjusted
