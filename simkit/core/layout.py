"""Which cluster each prompt belongs to, and the quickest way to sum over clusters."""

from functools import cached_property
from typing import Any

import numpy as np

from simkit.core.arrays import Array, Floats, frozen
from simkit.core.errors import InputError


class Layout:
    """An assignment of prompts to clusters, which are numbered 0 to `count` - 1 and may be empty.

    It serves any other grouping of prompts too, such as by benchmark or by a crossed factor.

    `codes` has the shape (prompts,) when all benchmarks share it, and otherwise (..., prompts).
    """

    def __init__(self, codes: Array, count: int) -> None:
        self.codes = frozen(codes)
        self.count = count

    @classmethod
    def from_labels(cls, labels: Array) -> "Layout":
        """Number labels of any kind, using no more codes than there are prompts."""
        prompts = labels.shape[-1]
        if labels.size == 0:
            return cls(np.zeros(labels.shape, dtype=np.intp), 1)
        if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < prompts:
            return cls(labels.astype(np.intp), int(labels.max()) + 1)
        codes = _number_labels(labels)
        if codes.max() >= prompts:
            codes = _renumber_each_row(codes)
        return cls(codes, int(codes.max()) + 1)

    def take(self, prompts: Array | slice) -> "Layout":
        """Keep the prompts at these positions, and number the remaining clusters from 0 in the same order."""
        codes = self.codes[..., prompts]
        rows = codes.reshape(-1, codes.shape[-1])
        shared = len(rows) > 0 and (rows == rows[0]).all()
        return Layout.from_labels(_number_labels(rows[0] if shared else codes))

    def take_quickly(self, prompts: Array | slice) -> "Layout":
        """Keep the prompts at these positions, as `take` does, but perhaps with numbers that none has."""
        codes = self.codes[..., prompts]
        if not codes.size:
            return Layout(codes, 1)
        least, most = int(codes.min()), int(codes.max())
        if codes.ndim == 1 and most - least >= codes.size:
            return Layout.from_labels(codes)
        return Layout(codes - least, most - least + 1)

    @staticmethod
    def joint(*layouts: "Layout") -> "Layout":
        """Group the prompts that are together in every one of these layouts."""
        joined = layouts[0]
        for other in layouts[1:]:
            joined = Layout.from_labels(joined.codes * other.count + other.codes)
        return joined

    def crossed_with(self, other: "Layout") -> "Layout | None":
        """Group the prompts by both layouts, or return None if no two prompts are together in both."""
        if self.codes.ndim > 1 or other.codes.ndim > 1:
            codes, count = self.codes * other.count + other.codes, self.count * other.count
            return Layout(codes, count) if count <= 4 * codes.shape[-1] else Layout.from_labels(codes)
        codes = self.codes * other.count + other.codes
        if (codes[1:] > codes[:-1]).all():
            return None
        cells = Layout.from_labels(codes)
        return cells if cells._sizes.max() > 1 else None

    def positions(self) -> list[Array | slice]:
        """List each cluster's positions, as a slice where that serves. The codes must be 1-D."""
        order, filled, starts = self._sort_plan
        found: list[Array | slice] = [np.zeros(0, np.intp)] * self.count
        for cluster, start, stop in zip(filled, starts, [*starts[1:], self.codes.size], strict=True):
            found[cluster] = slice(start, stop) if order is None else order[start:stop]
        return found

    def occurrences(self) -> "Layout":
        """Group the first prompts of all clusters, then the second prompts, and so on."""
        order = np.argsort(self.codes, axis=-1, kind="stable")
        places = np.arange(order.shape[-1])
        opens = np.diff(np.take_along_axis(self.codes, order, axis=-1), axis=-1, prepend=-1) != 0
        ranks = np.empty_like(order)
        np.put_along_axis(ranks, order, places - np.maximum.accumulate(places * opens, axis=-1), axis=-1)
        return Layout.from_labels(ranks)

    def broadcast_to(self, shape: tuple[int, ...]) -> "Layout":
        """Fit the layout to a batch of this shape. One that all benchmarks share fits any."""
        if self.codes.ndim == 1 or self.codes.shape == shape:
            return self
        return Layout(np.broadcast_to(self.codes, shape), self.count)

    def total(self, values: Array) -> Floats:
        """Sum (..., prompts) values into (..., clusters)."""
        if self.codes.ndim > 1:
            return self._total_by_row(values)
        if self._common_size:
            return _sum_short_axis(values.reshape(*values.shape[:-1], self.count, self._common_size))
        if values.dtype == bool and values.all():  # as when no prompt is absent
            return np.broadcast_to(self._sizes, (*values.shape[:-1], self.count)).copy()
        if values.size == self.codes.size:  # one benchmark is not worth a sort
            weights = values.ravel().astype(float, copy=False)
            return self._total_of_one(weights).reshape(*values.shape[:-1], self.count)
        order, filled, starts = self._sort_plan
        totals = np.zeros((*values.shape[:-1], self.count))
        if values.size:
            ordered = values if order is None else values.take(order, axis=-1)
            totals[..., filled] = np.add.reduceat(ordered, starts, axis=-1, dtype=float)
        return totals

    def total_of_squares(self, values: Array) -> Floats:
        """Sum the squares of (..., prompts) values into (..., clusters)."""
        if self.codes.ndim == 1 and self._common_size > 1 and values.dtype == np.float64:
            runs = values.reshape(*values.shape[:-1], self.count, self._common_size)
            return np.asarray(np.einsum("...i,...i->...", runs, runs))
        return self.total(np.square(values, dtype=float))

    def sum_of_cubes(self, values: Array) -> Floats:
        """Sum the cubes of (..., prompts) values over all clusters."""
        return np.asarray(np.einsum("...i,...i,...i->...", values, values, values))

    def spread(self, values: Array) -> Array:
        """Give each prompt its cluster's value: (..., clusters) to (..., prompts)."""
        if self.codes.ndim == 1 or values.ndim == 1:
            return values[..., self.codes]
        codes = np.broadcast_to(self.codes, (*values.shape[:-1], self.codes.shape[-1]))
        return np.take_along_axis(values, codes, axis=-1)

    @cached_property
    def _sizes(self) -> Floats:
        """Count the prompts in each cluster."""
        return self._total_of_one(1.0)

    @cached_property
    def _common_size(self) -> int:
        """Return the clusters' size if all are equal and the prompts are in cluster order, or else 0."""
        length, rest = divmod(self.codes.size, self.count)
        in_order = (
            not rest
            and self.codes[length - 1] == 0
            and np.array_equal(self.codes, np.repeat(np.arange(self.count), length))
        )
        return length if in_order else 0

    @cached_property
    def _sort_plan(self) -> tuple[Array | None, Array, Array]:
        """Return the order that sorts prompts by cluster, the non-empty clusters, and where each starts.

        The order is None if the prompts are sorted already.
        """
        in_order = bool((self.codes[1:] >= self.codes[:-1]).all())
        order = None if in_order else np.argsort(self.codes, kind="stable")
        ordered = self.codes if order is None else self.codes[order]
        starts = np.r_[0, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1]
        return order, ordered[starts], starts

    @cached_property
    def _flat_codes(self) -> Array:
        """Give every pair of benchmark and cluster a code of its own, in one flat array."""
        rows = self.codes.reshape(-1, self.codes.shape[-1])
        return np.ravel(rows + self.count * np.arange(len(rows))[:, None])

    def _total_of_one(self, weights: Floats | float) -> Floats:
        """Sum one benchmark's values by cluster. `np.bincount` would first copy a read-only array."""
        totals = np.zeros(self.count)
        np.add.at(totals, self.codes, weights)
        return totals

    def _total_by_row(self, values: Array) -> Floats:
        """Sum values by cluster when each benchmark has its own clusters."""
        shape = (*self.codes.shape[:-1], self.count)
        weights = np.broadcast_to(values, self.codes.shape).ravel()
        totals = np.bincount(self._flat_codes, weights, minlength=int(np.prod(shape)))
        return totals.astype(float, copy=False).reshape(shape)


def _sum_short_axis(runs: Array) -> Floats:
    """Sum over a short last axis, where `sum` is several times slower than `einsum`."""
    if runs.dtype == bool and runs.shape[-1] < 256:
        runs = runs.view(np.uint8)
    elif runs.dtype not in (np.int64, np.float64):
        runs = runs.astype(float)
    return np.asarray(np.einsum("...i->...", runs), dtype=float)


def _number_labels(labels: Array) -> Array:
    """Number the distinct labels from 0: in sorted order, or for Python objects as they first appear."""
    if labels.dtype.kind != "O":
        return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
    seen: dict[Any, int] = {}
    try:
        codes = [seen.setdefault(label, len(seen)) for label in labels.ravel()]
    except TypeError:
        raise InputError("the labels hold lists: give one label for each prompt") from None
    return np.reshape(codes, labels.shape)


def _renumber_each_row(codes: Array) -> Array:
    """Replace each row's codes by their dense ranks within that row."""
    order = np.argsort(codes, axis=-1)
    ranked = np.take_along_axis(codes, order, axis=-1)
    dense = np.cumsum(np.diff(ranked, axis=-1, prepend=ranked[..., :1]) > 0, axis=-1)
    renumbered = np.empty_like(dense)
    np.put_along_axis(renumbered, order, dense, axis=-1)
    return renumbered
