"""Checks on the arrays that a user gives to `Outcomes`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simkit.core.arrays import Array
from simkit.core.errors import InputError
from simkit.core.layout import Layout
from simkit.core.units import UNIT_BOUNDS, Bounds, check_bounds

_NUMBERS = ("successes", "trials", "gold", "variances")
_LABELS = ("clusters", "crossed", "benchmarks", "prompts")
_ROUNDING = 1e-12  # a sum of scores may pass the sum of their bounds by this share


def checked_fields(given: dict[str, Any], kept: dict[str, Any]) -> dict[str, Any]:
    """Check the fields that a caller gave, and combine them with valid ones that are kept."""
    if {"successes", "trials"} & given.keys():
        given = {"variances": None, **given}
    if given.get("crossed", True) is None:
        given = {"prompts": None, **given}
    fields = {**kept, **given}
    optional = [name for name in _NUMBERS[2:] if fields[name] is not None]
    numbers = {name: _as_numbers(name, fields[name]) for name in (*_NUMBERS[:2], *optional)}
    labels = {name: _as_labels(name, fields[name]) for name in _LABELS if fields[name] is not None}
    shape = _common_shape({**numbers, **labels})
    if kept and shape[-1] != (prompts := kept["successes"].shape[-1]):
        raise InputError(f"successes has {shape[-1]} prompts, not {prompts}: select prompts with take")
    numbers["successes"] = np.broadcast_to(numbers["successes"], shape)
    fields["bounds"] = check_bounds(UNIT_BOUNDS if fields["bounds"] is None else fields["bounds"])
    fields |= _checked_numbers(numbers, fields["bounds"], given)
    for name, each in labels.items():
        if not isinstance(fields[name], Layout):
            _check_labels(name, each, fields["trials"])
            fields[name] = Layout.from_labels(np.broadcast_to(each, shape if each.ndim > 1 else shape[-1:]))
    if given.keys() & set(_LABELS):
        fields |= _with_default_labels(fields)
    return fitted_to(fields, shape)


def fitted_to(fields: dict[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    """Fit the fields that hold labels to a batch whose leading axes may have grown."""
    return {
        name: each.broadcast_to(shape) if isinstance(each, Layout) else each for name, each in fields.items()
    }


def _checked_numbers(numbers: dict[str, Array], bounds: Bounds, given: dict[str, Any]) -> dict[str, Array]:
    """Check and copy those of the numeric fields that the `given` ones could have made invalid."""
    checked = dict(numbers)
    if "trials" in given:
        checked["trials"] = _checked_trials(numbers["trials"])
    if given.keys() & {"successes", "trials", "bounds"}:
        checked["successes"] = _checked_successes(numbers["successes"], checked["trials"], bounds)
    for name, limits in (("gold", bounds), ("variances", (0.0, np.inf))):
        if name in numbers and given.keys() & {name, "bounds"}:
            checked[name] = _checked_or_unknown(name, numbers[name], limits)
    return checked


def _with_default_labels(fields: dict[str, Any]) -> dict[str, Layout | None]:
    """Fill in the prompts of a crossed design, and make each prompt a cluster if there are no clusters."""
    clusters, crossed, prompts = fields["clusters"], fields["crossed"], fields["prompts"]
    if crossed is None:
        if prompts is not None:
            raise InputError("prompts says which cells share a prompt: give crossed too, or leave it out")
        count = fields["successes"].shape[-1]
        return {"clusters": clusters or Layout(np.arange(count), count)}
    groups = [each for each in (fields["benchmarks"], clusters) if each is not None]
    if prompts is None:
        prompts = Layout.joint(*groups, Layout.joint(*groups, crossed).occurrences())
    elif clusters is not None:
        prompts = Layout.joint(clusters, prompts)
    return {"clusters": clusters or prompts, "prompts": prompts}


def _as_numbers(name: str, values: ArrayLike) -> Array:
    """Convert the argument `name` to a numeric array, or refuse it."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values: fill them, and mark absent prompts with trials=0")
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "biuf" else array.astype(float)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is not a rectangular array of numbers: pad short benchmarks with trials=0"
        ) from None


def _as_labels(name: str, given: ArrayLike | Layout) -> Array:
    """Convert the labels called `name` to an array in which missing ones can still be recognised."""
    if isinstance(given, Layout):
        return given.codes
    try:
        labels = np.asarray(given)
    except ValueError:
        raise InputError(f"{name} is not a rectangular array: give one label for each prompt") from None
    # numpy would turn a NaN among strings into the label "nan".
    became_text = labels.dtype.kind == "U" and not isinstance(given, np.ndarray)
    return np.asarray(given, dtype=object) if became_text else labels


def _common_shape(arrays: dict[str, Array]) -> tuple[int, ...]:
    """Return the shape that the arguments broadcast to, or refuse them."""
    successes = arrays["successes"]
    if successes.ndim == 0 or successes.shape[-1] == 0:
        raise InputError("successes has no prompts: give one value for each prompt, such as [1, 0, 1]")
    shapes = {name: each.shape for name, each in arrays.items()}
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        shape = (0,)
    if shape[-1] != successes.shape[-1]:
        found = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise InputError(f"the shapes do not match ({found}): the last axis of each runs over prompts")
    return shape


def _first_index(bad: Array) -> tuple[int, ...]:
    """Return the index of the first true element, for a message."""
    return tuple(int(i) for i in np.argwhere(bad)[0])


def _checked_trials(trials: Array) -> Array:
    """Copy the trials as integers, refusing any that is not a whole number of at least 0."""
    bad = ~np.isfinite(trials) | (trials < 0) | (trials > 2**53 if trials.dtype.itemsize > 4 else False)
    if trials.dtype.kind == "f":
        bad |= trials != np.floor(trials)
    if bad.any():
        raise InputError(f"trials holds {trials[bad].flat[0]}: give whole numbers of at least 0")
    return trials.astype(np.int64)


def _checked_successes(successes: Array, trials: Array, bounds: Bounds) -> Array:
    """Copy the successes, refusing any out of range. Single 0/1 outcomes given as integers become bool."""
    if successes.size == 0:
        return successes.astype(float)
    if bounds == UNIT_BOUNDS and successes.dtype.kind in "biu" and trials.min() >= 1:
        # One pass: a negative value or one above 1 sets a higher bit.
        bits = 1 if successes.dtype == bool else np.bitwise_or.reduce(successes, axis=None)
        if 0 <= bits <= 1:
            return successes.astype(bool)
    values = successes.astype(float)
    least, most, fewest = values.min(), values.max(), trials.min()
    if bounds == UNIT_BOUNDS:
        within = least >= 0 and most <= fewest
    else:
        alike = 0 < fewest == trials.max() and np.isfinite(most - least)
        within = alike and least >= bounds[0] * fewest and most <= bounds[1] * fewest
    if not within:
        values[np.isnan(values) & (trials == 0)] = 0
        _check_range(values, trials, bounds)
    return values


def _check_range(successes: Array, trials: Array, bounds: Bounds) -> None:
    """Refuse successes that their trials could not add up to within the bounds, naming the first."""
    with np.errstate(invalid="ignore"):  # an infinite bound times no trials
        least, most = (np.where(trials > 0, bound * trials, 0) for bound in bounds)
    slack = 0 if bounds == UNIT_BOUNDS else _ROUNDING * np.abs(successes)
    bad = ~(np.isfinite(successes) & (successes >= least - slack) & (successes <= most + slack))
    if not bad.any():
        return
    at = _first_index(bad)
    mend = "give a number from 0 to trials"
    if bounds != UNIT_BOUNDS:
        mend = f"give the sum of that many scores from {bounds[0]:g} to {bounds[1]:g}"
    raise InputError(
        f"successes{list(at)} is {successes[at]:g} of {np.broadcast_to(trials, bad.shape)[at]} trials: "
        f"{mend}, and mark an absent prompt with successes=0, trials=0; bounds sets the range of a score"
    )


def _checked_or_unknown(name: str, values: Array, bounds: Bounds) -> Array:
    """Copy the field `name`, refusing any value that is neither NaN nor a finite number within the bounds."""
    values = values.astype(float)
    extremes = np.array([pick.reduce(values, axis=None, initial=np.nan) for pick in (np.fmin, np.fmax)])
    if (bad := np.isinf(extremes) | (extremes < bounds[0]) | (extremes > bounds[1])).any():
        raise InputError(
            f"{name} holds {extremes[bad][0]:g}: give a number from {bounds[0]:g} to {bounds[1]:g} "
            "for each prompt, or NaN where there is none"
        )
    return values


def _is_missing(label: Any) -> bool:
    """Say whether a label is None, NaN or pandas.NA."""
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA has no truth value
        return True


def _check_labels(name: str, labels: Array, trials: Array) -> None:
    """Refuse a missing label on a prompt that has a result."""
    if labels.dtype.kind not in "fO":
        return
    missing = np.isnan(labels) if labels.dtype.kind == "f" else np.vectorize(_is_missing, [bool])(labels)
    bad = np.atleast_1d(missing & (trials > 0))
    if bad.any():
        raise InputError(f"{name}{list(_first_index(bad))} is missing: give every prompt a label")


def checked_batches(parts: Iterable[Any], kind: type[Any]) -> list[Any]:
    """List the parts for `concat`, refusing any that cannot be joined."""
    batches = list(parts) if isinstance(parts, Iterable) else []
    if not batches or not all(isinstance(batch, kind) for batch in batches):
        raise InputError("parts is not a list of Outcomes: give at least one, as in Outcomes.concat([a, b])")
    for batch in batches:
        if len(batch.shape) < 2:
            raise InputError(f"a part has shape {batch.shape}: give it a first axis, as in data[None]")
        if batch.shape[1:-1] != batches[0].shape[1:-1]:
            raise InputError(
                f"the parts have shapes {batches[0].shape} and {batch.shape}: "
                "only the first and last axes may differ"
            )
    return batches


def checked_selection(prompts: ArrayLike, count: int) -> Array:
    """Return the positions that an index or mask selects among `count` prompts."""
    try:
        positions = np.arange(count)[prompts]  # type: ignore[index]
    except (IndexError, TypeError, ValueError):
        positions = None
    if positions is None or positions.ndim != 1:
        raise InputError(
            f"prompts does not select from {count} prompts: "
            f"give a list of positions below {count}, or a mask of that length"
        )
    if positions.size == 0:
        raise InputError("prompts selects nothing: keep at least one prompt")
    return np.asarray(positions)
