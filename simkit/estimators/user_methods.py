"""Running a user's own estimator on a batch of benchmarks."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simkit.core.errors import InputError, describe
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.paired import check_same_design
from simkit.core.signals import watch_signals
from simkit.core.user_functions import is_batched
from simkit.estimators.declared_features import DeclaredFeatures

_LONGEST_REASON = 200  # characters; a judgement of what a table's cell can show


def checked_result(result: object, leading: tuple[int, ...]) -> Interval:
    """Return what an estimator returned, if that is one interval for each benchmark."""
    if not isinstance(result, Interval):
        raise InputError(f"the method returned a {type(result).__name__}: return a simkit.Interval")
    if np.shape(result.low) != leading:
        raise InputError(
            f"the method returned limits of shape {np.shape(result.low)} for benchmarks of shape {leading}: "
            "return one interval for each benchmark"
        )
    if result.p_value is not None and np.any((result.p_value < 0) | (result.p_value > 1)):
        raise InputError("the method returned a p_value outside 0 to 1: correct it")
    return result


def run_estimator(
    function: Callable[..., Any],
    data: Sequence[Outcomes],
    count: int | None = None,
    on_error: Callable[[BaseException], None] | None = None,
    /,
    **asked: Any,
) -> Interval:
    """Compute intervals for a batch, or for at least its first `count` replications.

    The function gets copies, so it cannot change what other methods see. An error of its own becomes the
    reason for a missing interval, and is passed to `on_error`. An interruption from outside is raised.
    """
    embeddings = np.asarray(asked.pop("embeddings")) if "embeddings" in asked else None
    shape = np.broadcast_shapes(*(each.shape[:-1] for each in data))
    declared = DeclaredFeatures.of(function, len(data))

    def attempt(parts: list[Outcomes], leading: tuple[int, ...], where: tuple[Any, ...] = ()) -> Interval:
        """Call the function once, with the embeddings at `where`, turning its error into a reason."""
        own = {} if embeddings is None else {"embeddings": embeddings[where].copy()}
        try:
            return checked_result(function(*parts, **asked, **own, **declared.arguments(parts)), leading)
        except (Exception, SystemExit) as error:
            if signals.excuses(error):
                raise
            if on_error:
                on_error(error)
            nothing = np.full(leading, np.nan)
            return Interval(nothing, nothing, nothing, reason=describe(error)[:_LONGEST_REASON])
        finally:
            signals.raise_if_interrupted()

    def run_single(index: tuple[int, ...]) -> Interval:
        """Call the function on one benchmark, without the prompts that pad it."""
        parts = [each[_broadcast_index(index, each.shape[:-1])] for each in data]
        kept = np.logical_or.reduce([part.present for part in parts])
        where = () if embeddings is None else index[: embeddings.ndim - 2]
        if kept.all() or not kept.any():
            return attempt(parts, (), where)
        return attempt([part.restricted_to(kept) for part in parts], (), (*where, kept))

    with watch_signals() as signals:
        if is_batched(function):
            return declared.warned(attempt([each[:] for each in data], shape), data)
        shape = shape if count is None else (count, *shape[1:])
        singles = [run_single(index) for index in np.ndindex(shape)]
        return declared.warned(Interval.stacked(singles, shape), data)


def _broadcast_index(index: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """Translate an index of the whole batch to one of an array that broadcasts against it."""
    own = index[len(index) - len(shape) :]
    return tuple(position if size > 1 else 0 for position, size in zip(own, shape, strict=True))


def run_outside_a_study(function: Callable[..., Any], data: Sequence[Outcomes], **asked: Any) -> Interval:
    """Call a user's estimator as a study would, but raise its error if it never works.

    An unmarked function that fails on every single benchmark may have been written for whole batches, so it
    is then given the batch.
    """
    leading = np.broadcast_shapes(*(each.shape[:-1] for each in data))
    declared = DeclaredFeatures.of(function, len(data))
    if len(data) == 2:
        check_same_design(*data)

    def run_whole() -> Interval:
        result = function(*data, **asked, **declared.arguments(data))
        return declared.warned(checked_result(result, leading), data)

    if is_batched(function) or not leading or 0 in leading:
        return run_whole()
    errors: list[BaseException] = []
    result = run_estimator(function, data, None, errors.append, **asked)
    if len(errors) < result.low.size:
        return result
    with contextlib.suppress(Exception):
        return run_whole()
    raise errors[0]
