"""Real results as a population, whose clusters, crossed values and prompts are drawn with replacement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simkit.core.arrays import Array, Floats, ratio
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.simulators.batches import packed, side_by_side


@dataclass(frozen=True, eq=False)
class RealBenchmark:
    """One benchmark of the results, as a table of its prompts by the crossed values.

    Benchmarks that share any clusters draw them from one pool, and likewise their crossed values. A pool is
    numbered by its first benchmark. Without a crossed factor there is one value.
    """

    cells: Array
    """(prompts, the pool's values): each cell's column in the results, or -1. Rows are in cluster order."""
    sizes: Array
    """The number of its prompts in each of the pool's clusters, which may be 0."""
    cluster_pool: int
    value_pool: int
    is_unclustered: bool
    """Whether it is a suite's benchmark with one cluster label, whose prompts are drawn in their place."""

    @cached_property
    def clusters(self) -> Layout:
        """Each prompt's place in the pool of clusters."""
        return packed(self.sizes)[0]

    def by_cluster(self, values: Array) -> Floats:
        """Sum (..., columns of the results) values into (..., crossed values, clusters)."""
        cells = values[..., self.cells.T] * (self.cells.T >= 0)
        return cells.astype(float) if self.is_unclustered else self.clusters.total(cells)

    def cells_at(self, rows: Array, values: Array, present: Array) -> Array:
        """Look up the cells of (replications, prompts) rows under (replications, values), row by row."""
        width = self.cells.shape[1]
        places = rows[..., None] * width + values[:, None] if width * values.shape[1] > 1 else rows[..., None]
        table = self.cells.take(places)
        if not present.all():
            table[~present] = -1
        return table.reshape(len(rows), -1)

    def draw_prompts(
        self, clusters: Array, counts: Array | None, rng: np.random.Generator
    ) -> tuple[Array, Array, Layout]:
        """Take the prompts of the (replications, drawn) clusters: all, or `counts` from each at random.

        Return their rows in `cells`, a mask of those that are no padding, and the layout of the clusters.
        """
        sizes, starts = self.sizes[clusters], (np.cumsum(self.sizes) - self.sizes)[clusters]
        if counts is not None:
            layout = packed(counts)[0]
            starts, available = starts * (sizes > 0), layout.spread(np.maximum(sizes, 1))
            return layout.spread(starts) + rng.integers(available), layout.spread(sizes > 0), layout
        layout, present = packed(sizes if np.ptp(self.sizes) else sizes[0])
        rows = layout.spread(starts - (np.cumsum(sizes, axis=1) - sizes))
        rows += np.arange(rows.shape[1])
        rows *= present
        return rows, np.broadcast_to(present, rows.shape), layout


Drawn = dict[int, Array]
"""For each pool, the places in it that were drawn, of shape (replications, drawn)."""


class RealPopulation:
    """Results of shape (..., prompts), whose labels all models share, arranged for resampling."""

    def __init__(self, data: Outcomes) -> None:
        self.data = data
        columns = np.arange(data.shape[-1])
        nothing = Layout(np.zeros_like(columns), 1)
        suite, crossed = data.benchmark_layout or nothing, data.crossed_layout or nothing
        prompts = data.prompt_layout or Layout(columns, len(columns))
        if data.prompt_layout:  # A prompt that has two cells under one value counts as two prompts.
            prompts = Layout.joint(prompts, Layout.joint(suite, prompts, crossed).occurrences())
        has_cluster, has_value = _incidence(suite, data.layout), _incidence(suite, crossed)
        unclustered = (has_cluster.sum(axis=1) == 1) & (data.benchmark_layout is not None)
        cluster_pools, value_pools = _pools(has_cluster & ~unclustered[:, None]), _pools(has_value)
        self.benchmarks: list[RealBenchmark] = []
        for benchmark, (cluster_pool, value_pool) in enumerate(zip(cluster_pools, value_pools, strict=True)):
            own = np.flatnonzero(suite.codes == benchmark)
            clusters = np.flatnonzero(has_cluster[cluster_pools == cluster_pool].any(axis=0))
            values = np.flatnonzero(has_value[value_pools == value_pool].any(axis=0))
            places = np.searchsorted(clusters, data.layout.codes[own])
            distinct, rows = np.unique(places * prompts.count + prompts.codes[own], return_inverse=True)
            cells = np.full((len(distinct), len(values)), -1)
            cells[rows, np.searchsorted(values, crossed.codes[own])] = own
            sizes = np.bincount(distinct // prompts.count, minlength=len(clusters))
            self.benchmarks.append(
                RealBenchmark(cells, sizes, int(cluster_pool), int(value_pool), bool(unclustered[benchmark]))
            )

    @cached_property
    def true_scores(self) -> Outcomes:
        """The results, with any gold labels in place of the judge's scores. Every prompt must have one."""
        if (gold := self.data.gold) is None:
            return self.data
        return self.data.replace_trusted(successes=np.nan_to_num(gold) * self.data.trials, gold=None)

    def every_level(self, replications: int) -> tuple[Drawn, Drawn]:
        """Keep the real clusters and crossed values in every replication."""
        return self._levels(lambda count, _: np.tile(np.arange(count), (replications, 1)), None, None)

    def draw_levels(
        self, replications: int, clusters: int | None, values: int | None, rng: np.random.Generator
    ) -> tuple[Drawn, Drawn]:
        """Draw so many clusters and crossed values from each pool, or as many as it has.

        A replication that leaves a benchmark without any result is drawn again.
        """

        def draw(count: int, wanted: int) -> Array:
            if count == 1:  # No random number is spent where there is no choice.
                return np.zeros((replications, wanted), dtype=np.int64)
            return rng.integers(count, size=(replications, wanted))

        drawn = self._levels(draw, clusters, values)
        while (empty := self._lacks_a_benchmark(*drawn)).any():
            for old, new in zip(drawn, self._levels(draw, clusters, values), strict=True):
                for pool in old:
                    old[pool][empty] = new[pool][empty]
        return drawn

    def _levels(
        self, choose: Callable[[int, int], Array], clusters: int | None, values: int | None
    ) -> tuple[Drawn, Drawn]:
        """Call `choose` once for each pool, with its number of levels and the number that is wanted."""
        of_clusters, of_values = {}, {}
        for number, each in enumerate(self.benchmarks):
            if each.cluster_pool == number:
                wanted = 1 if each.is_unclustered else clusters or len(each.sizes)
                of_clusters[number] = choose(len(each.sizes), wanted)
            if each.value_pool == number:
                of_values[number] = choose(each.cells.shape[1], values or each.cells.shape[1])
        return of_clusters, of_values

    @cached_property
    def _incomplete(self) -> list[tuple[RealBenchmark, Array]]:
        """The benchmarks in which a cluster lacks a value, with the (values, clusters) that occur."""
        occurring = ((each, each.clusters.total(each.cells.T >= 0) > 0) for each in self.benchmarks)
        return [(each, occurs) for each, occurs in occurring if not occurs.all()]

    def _lacks_a_benchmark(self, clusters: Drawn, values: Drawn) -> Array:
        """Say, for each replication, whether some benchmark has no cell among the drawn levels."""
        lacks = np.zeros(len(clusters[0]), dtype=bool)
        for each, occurs in self._incomplete:
            drawn = occurs[values[each.value_pool][:, :, None], clusters[each.cluster_pool][:, None]]
            lacks |= ~drawn.any(axis=(1, 2))
        return lacks

    def gather(
        self, clusters: Drawn, values: Drawn, counts: Sequence[Array | None], rng: np.random.Generator
    ) -> Outcomes:
        """Build a batch from the drawn levels, with a block of columns for each benchmark.

        `counts` has, for each benchmark, the prompts to draw from each cluster, or None for whole clusters.
        A cluster, value or prompt that was drawn twice gets two labels.
        """
        first_cluster, first_value = _first_labels(clusters), _first_labels(values)
        cells, prompts = [], 0
        labels: dict[str, list[Array]] = {"clusters": [], "crossed": [], "prompts": [], "benchmarks": []}
        for number, (each, count) in enumerate(zip(self.benchmarks, counts, strict=True)):
            rows, present, layout = each.draw_prompts(clusters[each.cluster_pool], count, rng)
            drawn = values[each.value_pool]
            cells.append(each.cells_at(rows, drawn, present))
            prompt, value = np.divmod(np.arange(cells[-1].shape[1]), drawn.shape[1])
            codes = np.repeat(layout.codes, drawn.shape[1], axis=-1) if drawn.shape[1] > 1 else layout.codes
            labels["clusters"].append(codes + first_cluster[each.cluster_pool] if number else codes)
            labels["crossed"].append(first_value[each.value_pool] + value)
            labels["prompts"].append(prompts + prompt)
            labels["benchmarks"].append(np.full(len(prompt), number))
            prompts += rows.shape[1]
        columns, has = side_by_side(cells), [name for name in labels if getattr(self.data, name) is not None]
        layouts = {name: Layout(codes := side_by_side(labels[name]), int(codes.max()) + 1) for name in has}
        layout = Layout(layouts.pop("clusters").codes, sum(each.shape[1] for each in clusters.values()))
        return self.data.gathered(columns, columns >= 0, layout, **layouts)

    def score_with_equal_clusters(self, clusters: Drawn, values: Drawn, average: Average) -> Floats:
        """Compute the true score of the drawn levels, if each cluster gives the same number of prompts.

        The result has the shape (replications, ...). An unclustered benchmark counts all its prompts.
        """
        data, scores = self.true_scores, []
        for each in self.benchmarks:
            drawn = values[each.value_pool][:, :, None]
            prompts = np.ones(len(each.cells)) if each.is_unclustered else each.sizes
            rows = np.arange(len(prompts)) if each.is_unclustered else clusters[each.cluster_pool][:, None]
            totals, counts = (
                ratio(each.by_cluster(part), prompts)[..., drawn, rows].sum(axis=-2)
                for part in (data.scores, data.trials > 0)
            )
            if average == "macro":
                totals, counts = ratio(totals, counts), counts > 0
            scores.append(ratio(totals.sum(axis=-1), counts.sum(axis=-1), np.nan))
        return np.asarray(np.moveaxis(np.mean(scores, axis=0), -1, 0))


def _incidence(suite: Layout, factor: Layout) -> Array:
    """Say whether each benchmark has each level of a factor, in an array of (benchmarks, levels)."""
    has = np.zeros((suite.count, factor.count), dtype=bool)
    has[suite.codes, factor.codes] = True
    return has


def _pools(has: Array) -> Array:
    """For each benchmark, find the first one that it is linked to by a chain of shared levels."""
    linked = has @ has.T | np.eye(len(has), dtype=bool)
    return np.asarray(np.linalg.matrix_power(linked, len(has)).argmax(axis=1))


def _first_labels(drawn: Drawn) -> dict[int, int]:
    """Number the drawn levels of one pool after another, and return each pool's first number."""
    counts = [each.shape[1] for each in drawn.values()]
    return dict(zip(drawn, (np.cumsum(counts) - counts).tolist(), strict=True))
