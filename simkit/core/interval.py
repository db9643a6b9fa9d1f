"""What an estimator returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simkit.core.errors import InputError
from simkit.core.targets import Alternative, Average, Target

_REQUIRED = ("estimate", "low", "high")
_OPTIONAL = ("se", "df", "p_value")
_TEXTS = ("reason", "warning")
_PER_BENCHMARK = (*_REQUIRED, *_OPTIONAL, *_TEXTS)


@dataclass(frozen=True, eq=False)
class Interval:
    """An estimate with its confidence limits, for one benchmark or for each of a batch.

    `simkit.interval` and `simkit.difference` return one, and so does an estimator of your own. The fields
    from `estimate` to `warning`, and `p_value`, are broadcast to one shape: that of the data's leading axes.
    For one benchmark they are scalars.

    Attributes
    ----------
    estimate : float or array
        The point estimate.
    low, high : float or array
        The limits. They are NaN where there is no interval. The open end of a one-sided interval is the least
        or the greatest possible value, which may be infinite.
    se, df : float or array, optional
        The standard error and degrees of freedom, for methods that have them.
    reason : str or array of str
        Why there is no interval, and "" where there is one.
    warning : str or array of str
        Why an interval that is given should not be trusted, and "" elsewhere.
    target, average, confidence_level, alternative : optional
        What was asked. `simkit.interval` and `simkit.difference` fill these in.
    p_value : float or array, optional
        For a difference, the p-value against a difference of 0. It is one-sided if `alternative` is.
    width : float or array
        ``high - low``.

    Examples
    --------
    >>> import simkit
    >>> result = simkit.Interval(estimate=[0.5, 0.75], low=0.25, high=[0.75, 1.0])
    >>> result.width.tolist()
    [0.5, 0.75]
    """

    estimate: Any
    low: Any
    high: Any
    se: Any = None
    df: Any = None
    reason: Any = ""
    warning: Any = ""
    target: Target | None = None
    average: Average | None = None
    confidence_level: float | None = None
    p_value: Any = None
    alternative: Alternative | None = None

    def __post_init__(self) -> None:
        try:
            shape = np.broadcast_shapes(np.shape(self.estimate), np.shape(self.low), np.shape(self.high))
            for name in _PER_BENCHMARK:
                value = getattr(self, name)
                if value is not None or name in _REQUIRED:
                    array = np.asarray(value, dtype=object if name in _TEXTS else float)
                    array = array if array.shape == shape else np.broadcast_to(array, shape)
                    object.__setattr__(self, name, array[()])
        except (TypeError, ValueError):
            raise InputError("an Interval needs estimate, low and high as numbers of one shape") from None

    @classmethod
    def stacked(cls, singles: Sequence["Interval"], shape: tuple[int, ...]) -> "Interval":
        """Combine the intervals of single benchmarks into that of a batch.

        Parameters
        ----------
        singles : sequence of Interval
            One for each benchmark, in row-major order.
        shape : tuple of int
            The batch's shape.

        Returns
        -------
        Interval
            With fields of that shape. What was asked, such as `target`, is not carried over.

        Examples
        --------
        >>> import simkit
        >>> singles = [simkit.Interval(0.5, 0.4, 0.6), simkit.Interval(0.8, 0.7, 0.9)]
        >>> simkit.Interval.stacked(singles, (2,)).low.tolist()
        [0.4, 0.7]
        """
        columns = {name: [getattr(each, name) for each in singles] for name in _PER_BENCHMARK}
        fields: dict[str, Any] = {
            name: np.array(values, dtype=object).reshape(shape)
            for name, values in columns.items()
            if not singles or any(value is not None for value in values)
        }
        return cls(**fields)

    @property
    def width(self) -> Any:
        """The upper limit less the lower."""
        return self.high - self.low

    def withheld(self, where: ArrayLike, reason: str) -> "Interval":
        """Remove the interval from some benchmarks, and record why.

        Parameters
        ----------
        where : bool or array of bool
            The benchmarks that get no interval.
        reason : str
            Why they get none.

        Returns
        -------
        Interval
            In those benchmarks the estimate stays, the other numbers are NaN, and any warning is cleared.

        Examples
        --------
        >>> import simkit
        >>> result = simkit.Interval([0.5, 0.8], 0.4, 0.9).withheld([False, True], "too few prompts")
        >>> result.low.tolist(), result.reason.tolist()
        ([0.4, nan], ['', 'too few prompts'])
        """
        if not np.any(where):
            return self
        blanked = {
            name: np.where(where, np.nan, value)
            for name in ("low", "high", *_OPTIONAL)
            if (value := getattr(self, name)) is not None
        }
        reasons, warnings = _set_text(self.reason, where, reason), _set_text(self.warning, where, "")
        return replace(self, reason=reasons, warning=warnings, **blanked)  # type: ignore[arg-type]

    def warned(self, where: ArrayLike, warning: str) -> "Interval":
        """Attach a warning to the intervals of some benchmarks.

        Parameters
        ----------
        where : bool or array of bool
            The benchmarks to warn about. Those without an interval are skipped.
        warning : str
            Why their intervals should not be trusted. It replaces any earlier warning.

        Returns
        -------
        Interval
            With the same numbers.

        Examples
        --------
        >>> import simkit
        >>> result = simkit.Interval([0.5, 1.0], [0.4, 1.0], [0.6, 1.0])
        >>> result.warned(result.width == 0, "no spread").warning.tolist()
        ['', 'no spread']
        """
        if not np.any(where):
            return self
        return replace(self, warning=_set_text(self.warning, where & ~np.isnan(self.low), warning))


def _set_text(texts: Any, where: Any, text: str) -> Any:
    """Copy an array of messages, putting `text` wherever the condition holds."""
    changed = np.array(texts, dtype=object)
    changed[np.broadcast_to(where, changed.shape)] = text
    return changed
