"""Running a user's own estimator on a batch of benchmarks."""

import contextlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simkit.core.errors import InputError, describe, listed
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.paired import check_same_design
from simkit.core.signals import watch_signals
from simkit.core.units import UNIT_BOUNDS
from simkit.core.user_functions import is_batched
from simkit.estimators.usable import also_warned

_LONGEST_REASON = 200  # characters; a judgement of what a table's cell can show
_FEATURES = {
    "benchmarks": "the benchmarks",
    "crossed": "the crossed factor",
    "gold": "the gold labels",
    "bounds": "that the scores do not run from 0 to 1",
}
"""The fields of `Outcomes` that a function declares by a parameter of that name, in a warning's words."""


@dataclass(frozen=True)
class Declared:
    """The features of the data that a user's function has a parameter for."""

    names: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    """Those without a default, which are passed even if the data lack the feature."""

    @classmethod
    def of(cls, function: Callable[..., Any], models: int) -> "Declared":
        """Read the signature. A parameter that takes a model's outcomes, or a setting, declares nothing."""
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):  # compiled code may have no signature
            return cls()
        own = [
            each
            for place, each in enumerate(parameters)
            if each.name in _FEATURES
            and each.name not in getattr(function, "keywords", ())
            and (each.kind is each.KEYWORD_ONLY or place >= models)
        ]
        return cls(tuple(p.name for p in own), tuple(p.name for p in own if p.default is p.empty))

    def arguments(self, data: Sequence[Outcomes]) -> dict[str, Any]:
        """Return the keyword arguments for one model's outcomes or two. Two models' gold comes as a pair."""
        passed = [name for name in self.names if name in self.required or _has(data, name)]
        arguments = {name: getattr(data[0], name) for name in passed}
        if len(data) == 2 and arguments.get("gold") is not None:
            arguments["gold"] = data[0].gold, data[1].gold
        return arguments

    def warned(self, result: Interval, data: Sequence[Outcomes]) -> Interval:
        """Put a warning on the intervals if the data have a feature that is not declared."""
        lacking = [name for name in _FEATURES if name not in self.names and _has(data, name)]
        if not lacking:
            return result
        ignored = " and ".join(_FEATURES[name] for name in lacking)
        parameters = "a parameter" if len(lacking) == 1 else "parameters"
        mend = f"to declare that it does not, give it {parameters} named {listed(lacking)}"
        return also_warned(result, f"it may ignore {ignored}: {mend}")


def _has(data: Sequence[Outcomes], name: str) -> bool:
    """Say whether any of the models has this one of `_FEATURES`."""
    return any(each.bounds != UNIT_BOUNDS if name == "bounds" else name in each.features for each in data)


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
    declared = Declared.of(function, len(data))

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
    declared = Declared.of(function, len(data))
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
