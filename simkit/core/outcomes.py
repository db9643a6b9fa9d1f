"""The one data shape: scores of shape (..., prompts), with the design that they were collected under."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from simkit.core.arrays import Array, Floats, frozen, ratio
from simkit.core.errors import InputError
from simkit.core.layout import Layout
from simkit.core.outcome_checks import checked_batches, checked_fields, checked_selection, fitted_to
from simkit.core.summary import ClusterSummary, Weighted
from simkit.core.targets import Average, check_average
from simkit.core.units import UNIT_BOUNDS, Bounds

Feature = Literal["crossed", "benchmarks", "gold", "unbounded"]
"""What outcomes may have beyond one level of clusters, a trusted judge and a finite range."""

FIELDS: dict[str, float | None] = {
    "successes": 0,
    "trials": 0,
    "clusters": 0,
    "crossed": 0,
    "benchmarks": 0,
    "prompts": 0,
    "gold": np.nan,
    "variances": np.nan,
    "bounds": None,
}
"""Every field of `Outcomes`, with the value that pads it where a prompt is absent.

Field `name` is stored in the attribute `_name`. An array has one value for each prompt, and need not be
broadcast yet. A `Layout` has one label for each prompt. Anything else, such as None for a field that was not
given, describes the whole batch. Every method that derives new outcomes carries all of these fields.
"""

_ALL = slice(None)


class Outcomes:
    """Scored generations of one evaluation, or of a batch of them along the leading axes.

    The arrays are checked, copied and read-only. Indexing, as in ``data[0]``, selects along the leading axes;
    `take` selects prompts.

    Parameters
    ----------
    successes : array of shape (..., prompts)
        Each prompt's score, summed over its generations. Scores may be fractional.
    trials : int or array that broadcasts against `successes`, default 1
        Each prompt's number of generations; 0 marks an absent prompt.
    clusters : array that broadcasts against `successes`, optional
        Labels of any kind, which may differ along the leading axes. Without them each prompt is its own
        cluster.
    crossed : array that broadcasts against `successes`, optional
        Labels of a second drawn factor that cuts across the clusters, such as a template, an attack or a
        seed. The last axis then runs over cells: a prompt under one of these values. Cells may be missing.
    benchmarks : array that broadcasts against `successes`, optional
        Labels of the fixed parts of a suite, each of which counts the same in the score. A benchmark with
        one cluster label has its prompts as clusters. A cluster or crossed value that occurs in several
        benchmarks is taken to be the same one in each.
    gold : array that broadcasts against `successes`, optional
        A trusted label for a random sample of the prompts or of whole clusters, and NaN for the others. It
        is a mean over generations, as `scores` is. `successes` are then a judge's scores.
    bounds : (float, float), default (0, 1)
        The lowest and the highest score that one generation can have. Either may be infinite.
    variances : array that broadcasts against `successes`, optional
        The sample variance (ddof=1) of each prompt's generations, or NaN where it is not known. Without it,
        generations are taken to vary as much as the bounds allow, which is exact for passes and failures.
    prompts : array that broadcasts against `successes`, optional
        With `crossed`, labels that say which cells of a cluster are the same prompt. Without them, the k-th
        cell of a cluster under each crossed value is taken to be its k-th prompt.

    Attributes
    ----------
    shape : tuple of int
        (..., prompts), which is the shape of each array below.
    successes, trials : array
        As given, broadcast.
    clusters : array of int
        Each prompt's cluster, numbered from 0.
    scores : array
        Each prompt's mean over its generations, and 0 for an absent prompt.
    crossed, benchmarks, prompts : array of int, or None
        The labels, numbered from 0. `prompts` is None without `crossed`.
    gold, variances : array or None
        As given, broadcast, with NaN for an absent prompt.
    bounds : (float, float)
        As given.

    Examples
    --------
    >>> import simkit
    >>> data = simkit.Outcomes([4, 2, 0], trials=4, clusters=["law", "law", "maths"])
    >>> data
    Outcomes(shape=(3,), clusters=2)
    >>> data.scores.tolist()
    [1.0, 0.5, 0.0]

    Each benchmark of a suite counts the same, whatever its size. These are graded from 1 to 10.

    >>> suite = simkit.Outcomes([8, 9, 10, 3], benchmarks=["chat", "chat", "chat", "code"], bounds=(1, 10))
    >>> float(suite.mean())
    6.0
    """

    _successes: Array  # bool where that is enough, since it sums fastest
    _trials: Array
    _clusters: Layout
    _crossed: Layout | None
    _benchmarks: Layout | None
    _prompts: Layout | None
    _gold: Floats | None
    _variances: Floats | None
    _bounds: Bounds | None

    def __init__(
        self,
        successes: ArrayLike,
        trials: ArrayLike = 1,
        clusters: ArrayLike | None = None,
        *,
        crossed: ArrayLike | None = None,
        benchmarks: ArrayLike | None = None,
        gold: ArrayLike | None = None,
        bounds: Sequence[float] = (0, 1),
        variances: ArrayLike | None = None,
        prompts: ArrayLike | None = None,
    ):
        scores = {"successes": successes, "trials": trials, "gold": gold, "variances": variances}
        labels = {"clusters": clusters, "crossed": crossed, "benchmarks": benchmarks, "prompts": prompts}
        self._store(checked_fields({**scores, **labels, "bounds": bounds}, {}))

    @staticmethod
    def trusted(successes: Array, trials: Array, layout: Layout, **more: Any) -> "Outcomes":
        """Wrap arrays that are valid by construction, without checking or copying them. For internal use.

        `more` holds any other fields, in the form that `FIELDS` describes. `crossed` needs `prompts`.
        """
        return _from_fields({"successes": successes, "trials": trials, "clusters": layout, **more})

    def replace_trusted(self, **changes: Any) -> "Outcomes":
        """Change fields without checking them, in the form that `FIELDS` describes. For internal use."""
        fields = {**self._fields(), **changes}
        return _from_fields(fitted_to(fields, fields["successes"].shape))

    def _store(self, fields: dict[str, Any]) -> None:
        """Keep the fields as read-only attributes, and start with empty caches."""
        for name in FIELDS:
            value = fields.get(name)
            setattr(self, f"_{name}", frozen(value) if isinstance(value, np.ndarray) else value)
        self._bounds = None if self._bounds == UNIT_BOUNDS else self._bounds
        self._weighted: dict[Average, Weighted] = {}
        self.memo: dict[Any, Any] = {}  # costly fits that several methods share
        self.shape: tuple[int, ...] = self._successes.shape

    def _fields(self) -> dict[str, Any]:
        """Return every field by name, as it is stored."""
        return {name: getattr(self, f"_{name}") for name in FIELDS}

    @property
    def layout(self) -> Layout:
        """The clusters, in the form that sums values over them."""
        return self._clusters

    @cached_property
    def successes(self) -> Floats:
        """Each prompt's summed score."""
        return frozen(self._successes.astype(float, copy=False))

    @property
    def trials(self) -> Array:
        """Each prompt's number of generations."""
        return np.broadcast_to(self._trials, self.shape)

    @property
    def clusters(self) -> Array:
        """Each prompt's cluster, numbered from 0."""
        return np.broadcast_to(self.layout.codes, self.shape)

    @property
    def crossed_layout(self) -> Layout | None:
        """The crossed factor, if any, in the form that sums values over it. For internal use."""
        return self._crossed

    @property
    def benchmark_layout(self) -> Layout | None:
        """The benchmarks, if any, in the form that sums values over them. For internal use."""
        return self._benchmarks

    @property
    def prompt_layout(self) -> Layout | None:
        """With a crossed factor, the cells' prompts, each of which lies in one cluster. For internal use."""
        return self._prompts

    @property
    def crossed(self) -> Array | None:
        """Each cell's value of the crossed factor, numbered from 0."""
        return self._codes(self._crossed)

    @property
    def benchmarks(self) -> Array | None:
        """Each prompt's benchmark, numbered from 0."""
        return self._codes(self._benchmarks)

    @property
    def prompts(self) -> Array | None:
        """With a crossed factor, each cell's prompt, numbered from 0."""
        return self._codes(self._prompts)

    def _codes(self, layout: Layout | None) -> Array | None:
        return None if layout is None else np.broadcast_to(layout.codes, self.shape)

    @cached_property
    def gold(self) -> Floats | None:
        """Each prompt's gold score; NaN if it has none, or is absent."""
        return self._where_present(self._gold)

    @cached_property
    def variances(self) -> Floats | None:
        """The sample variance of each prompt's generations; NaN if it is not known."""
        return self._where_present(self._variances)

    def _where_present(self, values: Floats | None) -> Floats | None:
        if values is None:
            return None
        present = self._trials > 0
        return np.broadcast_to(values if present.all() else np.where(present, values, np.nan), self.shape)

    @property
    def bounds(self) -> Bounds:
        """The lowest and the highest score that a generation can have."""
        return self._bounds or UNIT_BOUNDS

    @property
    def features(self) -> frozenset[Feature]:
        """Which of "crossed", "benchmarks", "gold" and "unbounded" these outcomes have."""
        has: dict[Feature, bool] = {
            "crossed": self._crossed is not None,
            "benchmarks": self._benchmarks is not None,
            "gold": self._gold is not None,
            "unbounded": self._bounds is not None and not np.isfinite(self._bounds).all(),
        }
        return frozenset(name for name, present in has.items() if present)

    @cached_property
    def repeated(self) -> bool:
        """Whether any prompt has more than one generation."""
        return bool((self._trials > 1).any())

    @cached_property
    def scores(self) -> Floats:
        """Each prompt's mean over its generations; 0 for an absent prompt."""
        return frozen(ratio(self._successes, self._trials)) if self.repeated else self.successes

    @property
    def stored_scores(self) -> Array:
        """The scores, which may be bools if they are single passes and failures. For internal use."""
        return self.scores if self.repeated else self._successes

    @cached_property
    def summary(self) -> ClusterSummary:
        """Each cluster's size, total and spread, which the estimators share."""
        present = self._trials > 0
        present = np.broadcast_to(present, self.shape if present.ndim > 1 else self.shape[-1:])
        return ClusterSummary(self.stored_scores, present, self.layout)

    def weighted(self, average: Average) -> Weighted:
        """Return the cluster summary under an average, with any benchmarks pooled. For internal use."""
        if average not in self._weighted:
            self._weighted[average] = Weighted(self.summary, check_average(average))
        return self._weighted[average]

    @property
    def by_benchmark(self) -> tuple["Outcomes", ...]:
        """The outcomes of each benchmark of a suite, in the order of their numbers; or these, if no suite.

        A benchmark with one cluster label has its prompts as clusters.
        """
        return (self,) if self._benchmarks is None else self._parts  # caching self would make a cycle

    @cached_property
    def _parts(self) -> tuple["Outcomes", ...]:
        assert self._benchmarks is not None
        pooled, codes = self.replace_trusted(benchmarks=None), self._benchmarks.codes
        parts = (
            pooled.masked(codes == at) if own is _ALL else pooled._selected(own, Layout.take_quickly)
            for at, own in enumerate(self.benchmark_columns)
        )
        return tuple(part._with_lone_cluster_split() for part in parts)

    @cached_property
    def benchmark_columns(self) -> tuple[Array | slice, ...]:
        """The positions of the prompts of each of `by_benchmark`. For internal use.

        A benchmark that has no positions of its own has all, with the others' prompts marked as absent.
        """
        if self._benchmarks is None:
            return (_ALL,)
        if self._benchmarks.codes.ndim > 1:
            return (_ALL,) * self._benchmarks.count
        return tuple(
            own if isinstance(own, slice) or own.size else _ALL for own in self._benchmarks.positions()
        )

    def _with_lone_cluster_split(self) -> "Outcomes":
        """Make each prompt a cluster, wherever all the results lie in one cluster."""
        lone = self.summary.clusters == 1
        if not lone.any():
            return self
        prompts = self._prompts or Layout(np.arange(self.shape[-1]), self.shape[-1])
        if (self.summary.clusters <= 1).all():
            return self.replace_trusted(clusters=prompts)
        codes = np.where(lone[..., None], prompts.codes, self.layout.codes)
        return self.replace_trusted(clusters=Layout(codes, max(prompts.count, self.layout.count)))

    def mean(self, average: Average = "micro") -> Floats:
        """Compute the observed score, which for a suite is the mean of its benchmarks' scores.

        Gold labels do not enter it.

        Parameters
        ----------
        average : {"micro", "macro"}, default "micro"
            Whether every prompt or every cluster counts the same. A prompt's generations are averaged first.

        Returns
        -------
        float or array
            One value for each leading index, and NaN where there is no result, or none in some benchmark.

        Examples
        --------
        >>> import simkit
        >>> data = simkit.Outcomes([1, 1, 1, 0], clusters=["law", "law", "law", "maths"])
        >>> float(data.mean()), float(data.mean("macro"))
        (0.75, 0.5)
        """
        if self._benchmarks is None:
            return self.weighted(average).mean.copy()[()]
        return np.asarray(np.mean([part.weighted(average).mean for part in self.by_benchmark], axis=0))[()]

    def weights(self, average: Average = "micro") -> Floats:
        """Compute each prompt's weight in the observed score.

        Parameters
        ----------
        average : {"micro", "macro"}, default "micro"
            Whether every prompt or every cluster counts the same.

        Returns
        -------
        array of shape (..., prompts)
            Weights that sum to 1 for each leading index that has a score. An absent prompt has 0.

        Examples
        --------
        >>> import simkit
        >>> simkit.Outcomes([1, 1, 0], clusters=["law", "law", "maths"]).weights("macro").tolist()
        [0.25, 0.25, 0.5]
        """
        if self._benchmarks is not None:
            pooled, codes = self.replace_trusted(benchmarks=None), self._benchmarks.codes
            parts = (pooled.masked(codes == each) for each in range(self._benchmarks.count))
            total = sum(part._with_lone_cluster_split().weights(average) for part in parts)
            return np.asarray(total * ~np.isnan(self.mean(average))[..., None] / self._benchmarks.count)
        weights = self.layout.spread(self.weighted(average).weights) * (self._trials > 0)
        return np.broadcast_to(weights, self.shape)

    def __getitem__(self, index: Any) -> "Outcomes":
        """Select evaluations along the leading axes. A part is copied, so that the whole can be freed."""
        where = (*(index if isinstance(index, tuple) else (index,)), ..., slice(None))

        def select(field: Any) -> Any:
            if isinstance(field, Layout):
                return Layout(select(field.codes), field.count)
            if not isinstance(field, np.ndarray) or (field.ndim < 2 and field is not self._successes):
                return field
            part = np.broadcast_to(field, self.shape)[where]
            return np.ascontiguousarray(part) if part.size == field.size else part.copy()

        return _from_fields(
            {name: select(field) for name, field in self._fields().items() if field is not None}
        )

    def replace(self, **changes: ArrayLike | None) -> "Outcomes":
        """Return outcomes with the named fields changed and all others kept.

        Parameters
        ----------
        **changes
            Any arguments of `Outcomes`, for the same prompts. They are checked as the constructor checks
            them. ``clusters=None`` drops the labels, so that each prompt is its own cluster, and None drops
            any other optional field. New `successes` or `trials` drop the old `variances`.

        Returns
        -------
        Outcomes
            A new object. This one is unchanged.

        Examples
        --------
        >>> import simkit
        >>> data = simkit.Outcomes([1, 1, 0], clusters=["law", "law", "maths"])
        >>> data.replace(successes=[0, 0, 1]).clusters.tolist()
        [0, 0, 1]
        >>> data.replace(clusters=None).clusters.tolist()
        [0, 1, 2]
        """
        if unknown := sorted(changes.keys() - FIELDS.keys()):
            raise InputError(f"Outcomes has no field {unknown[0]!r}: choose from {', '.join(FIELDS)}")
        return _from_fields(checked_fields(changes, self._fields()))

    def take(self, prompts: ArrayLike) -> "Outcomes":
        """Select prompts, in every evaluation of the batch.

        Parameters
        ----------
        prompts : 1-D array of int or bool
            The prompts' positions, in the order wanted and with any repeats, or a mask over all prompts.

        Returns
        -------
        Outcomes
            Of shape (..., selected prompts). The clusters, crossed values and benchmarks that remain are
            numbered from 0, in their old order. A suite's average is then over those benchmarks.

        Examples
        --------
        >>> import simkit
        >>> data = simkit.Outcomes([1, 1, 0, 1], clusters=["art", "law", "law", "maths"])
        >>> part = data.take([2, 3])
        >>> part.successes.tolist(), part.clusters.tolist()
        ([0.0, 1.0], [0, 1])
        """
        return self._selected(checked_selection(prompts, self.shape[-1]), Layout.take)

    def _selected(self, index: Array | slice, take_labels: Callable[[Layout, Any], Layout]) -> "Outcomes":
        """Keep the prompts at these positions. An array that is not broadcast yet stays so."""

        def select(field: Any) -> Any:
            if isinstance(field, Layout):
                return take_labels(field, index)
            varies = isinstance(field, np.ndarray) and field.shape[-1:] == self.shape[-1:]
            if not varies:
                return field
            return field[..., index] if isinstance(index, slice) else field.take(index, axis=-1)

        return _from_fields(
            {name: select(field) for name, field in self._fields().items() if field is not None}
        )

    @staticmethod
    def concat(parts: Iterable["Outcomes"]) -> "Outcomes":
        """Join batches along the first axis, padding the shorter ones with absent prompts.

        Parameters
        ----------
        parts : iterable of Outcomes
            Batches of shape (evaluations, ..., prompts), which may differ only in the first and last axes.
            ``data[None]`` makes a batch of one.

        Returns
        -------
        Outcomes
            With as many prompts as the widest part. The padding is on the right, and has ``trials=0``.

        Examples
        --------
        >>> import simkit
        >>> short, long = simkit.Outcomes([[1, 0]]), simkit.Outcomes([[1, 1, 1]])
        >>> both = simkit.Outcomes.concat([short, long])
        >>> both.trials.tolist()
        [[1, 1, 0], [1, 1, 1]]
        >>> both.mean().tolist()
        [0.5, 1.0]
        """
        batches = checked_batches(parts, Outcomes)
        fields, shapes = [batch._fields() for batch in batches], [batch.shape for batch in batches]
        return _from_fields(
            {name: _concat_field(name, [each[name] for each in fields], shapes) for name in FIELDS}
        )

    def gathered(self, prompts: Array, present: Array, clusters: Layout, /, **labels: Layout) -> "Outcomes":
        """Stack one selection of prompts for each row of `prompts`, without checks. For internal use.

        `prompts` and `present` are (selections, prompts), and `clusters` gives the selections new clusters.
        `labels` does the same for other fields, as it must for `prompts` if a cluster is selected twice.
        `take` for each row, then `concat`, took 11 times as long at 12,000 prompts and 70 times at 200.
        """

        def select(name: str, field: Any) -> Any:
            if isinstance(field, Layout):
                return Layout(select(name, field.codes), field.count)
            if not isinstance(field, np.ndarray):
                return field
            padding: Any = FIELDS[name]
            selected = np.broadcast_to(field, self.shape)[..., prompts]
            np.copyto(selected, padding, where=~present)
            return np.moveaxis(selected, -2, 0)

        kept = {**self._fields(), "successes": self.successes}
        labels["clusters"] = clusters
        fields = {name: select(name, field) for name, field in kept.items() if name not in labels}
        between = tuple(range(1, len(self.shape)))
        for name, new in labels.items():
            fields[name] = (
                Layout(np.expand_dims(new.codes, between), new.count) if new.codes.ndim > 1 else new
            )
        return _from_fields(fitted_to(fields, fields["successes"].shape))

    def masked(self, kept: Array) -> "Outcomes":
        """Mark as absent the prompts where `kept` is false, without checking it. For internal use."""
        return self.replace_trusted(successes=self.successes * kept, trials=self.trials * kept)

    def without_absent(self) -> "Outcomes":
        """Drop the prompts that are absent from every evaluation of the batch.

        Returns
        -------
        Outcomes
            On the remaining prompts. If no prompt has a result, none is dropped. A suite keeps all its
            benchmarks and their numbers, so that one without results still leaves it without an average.

        Examples
        --------
        >>> import simkit
        >>> simkit.Outcomes([1, 0, 0], trials=[1, 0, 1]).without_absent().shape
        (2,)
        """
        return self.restricted_to(self.present)

    def restricted_to(self, kept: Array) -> "Outcomes":
        """Drop the prompts outside a mask, unless it is empty, but keep every benchmark. For internal use."""
        if kept.all() or not kept.any():
            return self
        part, suite = self.take(kept), self._benchmarks
        if suite is None:
            return part
        return part.replace_trusted(benchmarks=Layout(suite.codes[..., kept], suite.count))

    @property
    def present(self) -> Array:
        """For each prompt, whether any evaluation of the batch has a result for it."""
        return np.asarray((self.trials > 0).reshape(-1, self.shape[-1]).any(axis=0))

    def result_counts(self, axis: int) -> Array:
        """Count the cells that have a result, in outcomes of shape (models, prompts).

        Parameters
        ----------
        axis : {0, 1}
            0 counts the models that have each prompt, and 1 the prompts that each model has.

        Returns
        -------
        array of int
            One count for each prompt, or for each model.

        Examples
        --------
        >>> import simkit
        >>> simkit.Outcomes([[1, 0], [1, 0]], trials=[[1, 1], [1, 0]]).result_counts(axis=1).tolist()
        [2, 1]
        """
        return np.asarray(np.count_nonzero(self.trials, axis=axis))

    def __repr__(self) -> str:
        shown = {
            "shape": self.shape,
            "clusters": int(self.summary.clusters.max(initial=0)),
            "crossed": self._crossed and self._crossed.count,
            "benchmarks": self._benchmarks and self._benchmarks.count,
            "gold": None if self.gold is None else int(np.isfinite(self.gold).sum()),
            "bounds": self._bounds,
        }
        return f"Outcomes({', '.join(f'{key}={value}' for key, value in shown.items() if value is not None)})"


def _from_fields(fields: dict[str, Any]) -> Outcomes:
    """Build outcomes from valid fields, in the form that `FIELDS` describes."""
    outcomes = Outcomes.__new__(Outcomes)
    outcomes._store(fields)
    return outcomes


def _concat_field(name: str, values: Sequence[Any], shapes: Sequence[tuple[int, ...]]) -> Any:
    """Join one field of several batches, which have the given shapes."""
    first = values[0]
    if all(isinstance(value, Layout) for value in values):
        codes = [layout.codes for layout in values]
        if first.codes.ndim == 1 and all(np.array_equal(each, first.codes) for each in codes):
            return first
        return Layout(_concat_field(name, codes, shapes), max(layout.count for layout in values))
    if not all(isinstance(value, np.ndarray) for value in values):
        if any(type(value) is not type(first) for value in values) or len(set(values)) > 1:
            raise InputError(f"the parts differ in {name}: give all of them the same, or none")
        return first
    size = sum(shape[0] for shape in shapes), *shapes[0][1:-1], max(shape[-1] for shape in shapes)
    joined = np.full(size, FIELDS[name], np.result_type(*{value.dtype for value in values}))
    start = 0
    for value, shape in zip(values, shapes, strict=True):
        joined[start : start + shape[0], ..., : shape[-1]] = value
        start += shape[0]
    return joined
