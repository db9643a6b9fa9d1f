"""Array types and small array helpers."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simkit.core.errors import InputError

Array = NDArray[Any]
Floats = NDArray[np.float64]
Seed = int | np.random.SeedSequence | np.random.Generator | None

_Array = TypeVar("_Array", bound=Array)


def frozen(array: _Array) -> _Array:
    """Return a read-only view, for an array that several methods share."""
    view = array.view()
    view.flags.writeable = False
    return view


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = 0.0) -> Floats:
    """Divide `top` by `bottom`, giving `otherwise` wherever `bottom` is not positive."""
    positive = np.greater(bottom, 0)
    if np.count_nonzero(positive) == positive.size:  # quicker than `all` on one small benchmark
        return np.asarray(np.divide(top, bottom))
    return np.where(positive, np.divide(top, np.where(positive, bottom, 1)), otherwise)


def dot(a: Array, b: Array) -> Floats:
    """Sum a·b over the last axis."""
    return np.asarray(np.einsum("...i,...i->...", a, b))


def count_true(flags: Array, axis: int) -> Array:
    """Count along an axis in the smallest type that can hold the count, which is several times quicker."""
    smallest = np.min_scalar_type(flags.shape[axis])
    return np.asarray(flags.view(np.uint8).sum(axis=axis, dtype=smallest), dtype=np.intp)


def slices(count: int, step: int) -> Iterator[slice]:
    """Split `count` rows into consecutive slices of `step` rows. A step below 1 counts as 1."""
    step = max(1, step)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def generator(rng: Seed) -> np.random.Generator:
    """Make a random generator from a user's seed, or refuse the seed."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"the seed is {rng!r}: give a whole number of at least 0") from None
