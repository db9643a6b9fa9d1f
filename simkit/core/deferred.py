"""Outcomes whose totals by cluster are known, and whose single values are computed on first use."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from simkit.core.arrays import Array, Floats, frozen
from simkit.core.outcomes import FIELDS, Outcomes
from simkit.core.summary import ClusterSummary

Deferred = Callable[[], Floats]


class DeferredOutcomes(Outcomes):
    """One real value for each prompt of a `design`, with each cluster's total.

    An interval by cluster needs only sums, and making the values would take a third of its time. `values`
    must give 0 for an absent prompt. `squares` is a quicker way to each cluster's sum of squares, if any.
    """

    def __init__(self, design: Outcomes, totals: Floats, values: Deferred, squares: Deferred | None = None):
        for name in FIELDS.keys() - {"successes"}:
            setattr(self, f"_{name}", getattr(design, f"_{name}"))
        self.shape, self.memo, self._weighted, self._values = design.shape, {}, {}, cache(values)
        self._gold, self._variances, self._bounds = None, None, (-np.inf, np.inf)
        self._trials = np.minimum(self._trials, 1) if design.repeated else self._trials
        self.summary = _DeferredSummary(design.summary, totals, self._values, squares)

    @cached_property
    def _successes(self) -> Array:  # type: ignore[override]
        return frozen(self._values())


class _DeferredSummary(ClusterSummary):
    """A summary from totals, which can be regrouped since it can ask for the single values."""

    def __init__(self, design: ClusterSummary, totals: Floats, values: Deferred, squares: Deferred | None):
        self.present, self.layout, self._values, self._squares = (
            design.present,
            design.layout,
            values,
            squares,
        )
        self._store(design.sizes, totals)

    @property
    def scores(self) -> Array:  # type: ignore[override]
        return self._values()

    @cached_property
    def squares(self) -> Floats:
        return self._squares() if self._squares else self.layout.total_of_squares(self.scores)
