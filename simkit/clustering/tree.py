"""The tree of partitions: one for each count of clusters, from 1 to the number of prompts."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from simkit.clustering.linkage import check_tree_fits, merges
from simkit.clustering.vectors import UnitVectors, check_count, cosines, row_blocks
from simkit.core.arrays import Array, Floats
from simkit.core.progress import Progress

LINKAGES = ("average", "ward")
_ROUNDING = 1e-6
"""A cosine distance below this is taken for rounding error, as between 32-bit copies of one vector."""


class Tree:
    """A hierarchical clustering of the prompts, which can be cut into any number of clusters.

    Nodes 0..n-1 are the prompts, and node n+j is merge j, as in scipy's linkage matrix. Arrays over counts
    have the partition into S clusters at index S-1, and a `span` is a slice of those indices.
    """

    def __init__(self, children: Array, heights: Floats) -> None:
        self.children, self.heights = children.astype(np.intp).reshape(-1, 2), heights
        self.prompts = n = len(heights) + 1
        pairs = self.children.tolist()
        sizes, starts = [1] * n, [0] * (2 * n - 1)
        for left, right in pairs:
            sizes.append(sizes[left] + sizes[right])
        for node, (left, right) in zip(range(2 * n - 2, n - 1, -1), reversed(pairs), strict=True):
            starts[left], starts[right] = starts[node], starts[node] + sizes[left]
        # In this order of the prompts, every node is one run of them.
        self.order = np.argsort(starts[:n])
        self.starts, self.ends = np.array(starts), np.add(starts, sizes)
        # A node is a cluster of the partitions at indices first to last.
        self._last = np.r_[np.full(n, n - 1), np.arange(n - 2, -1, -1)]
        self._first = np.zeros(2 * n - 1, dtype=np.intp)
        self._first[self.children] = self._last[n:, None] + 1

    @classmethod
    def growing(cls, units: UnitVectors, linkage: str, progress: Progress | None = None) -> "Tree":
        """Cluster unit vectors agglomeratively, by average linkage or by Ward's.

        Average linkage uses the cosine distance. Ward's uses the Euclidean one, whose square is twice that.
        """
        n = units.shape[0]
        check_count(n)
        if n == 1:
            return cls(np.zeros((0, 2)), np.zeros(0))
        check_tree_fits(n)
        distances, filled = np.empty(n * (n - 1) // 2), 0
        for rows in row_blocks(n, n):
            block = 1 - cosines(units[rows], units[rows.start :])
            upper = np.concatenate([row[place + 1 :] for place, row in enumerate(block)])
            upper[upper < _ROUNDING] = 0
            distances[filled : filled + len(upper)] = np.sqrt(2 * upper) if linkage == "ward" else upper
            filled += len(upper)
            if progress:
                progress(len(upper) / len(distances))
        return cls(*merges(distances, n, linkage))

    @classmethod
    def through(cls, labels: Array) -> "Tree":
        """Build a tree that has the partition with these labels as one of its cuts."""
        n, order = len(labels), np.argsort(labels, kind="stable")
        children, tops = list[tuple[int, int]](), []
        for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            tops.append(_merge_in_turn(members.tolist(), children, n))
        _merge_in_turn(tops, children, n)
        return cls(np.array(children), (np.arange(n - 1) >= n - len(tops)).astype(float))

    @property
    def distinct(self) -> int:
        """The number of prompts, with identical ones counted once."""
        return int(np.count_nonzero(self.heights)) + 1

    def cut(self, count: int) -> Array:
        """Cut the tree into `count` clusters, and return each prompt's label. The largest cluster is 0."""
        nodes = self.nodes_within(slice(count - 1, count))
        nodes = nodes[np.argsort(self.starts[nodes])]
        sizes = self.ends[nodes] - self.starts[nodes]
        labels = np.empty(self.prompts, dtype=np.intp)
        labels[self.order] = np.repeat(np.argsort(np.argsort(-sizes, kind="stable")), sizes)
        return labels

    @cached_property
    def lifetimes(self) -> Floats:
        """The range of heights at which a cut gives each count. It is 0 amid tied merges, and for 1."""
        gaps = np.diff(self.heights, prepend=0)[::-1]
        return np.append(0.0, np.where(gaps > 1e-9, gaps, 0))

    def node_totals(self, values: Array, nodes: Array | slice = slice(None)) -> Array:
        """Sum (prompts, ...) values over the prompts of each node, into an array of shape (nodes, ...)."""
        running = np.zeros((self.prompts + 1, *values.shape[1:]), dtype=values.dtype)
        np.cumsum(values[self.order], axis=0, out=running[1:])
        return np.asarray(running[self.ends[nodes]] - running[self.starts[nodes]])

    def nodes_within(self, span: slice) -> Array:
        """List the nodes that are a cluster of some partition in a span of counts."""
        return np.flatnonzero((self._first < span.stop) & (span.start <= self._last))

    def splits_within(self, span: slice) -> Any:
        """Build a sparse (counts, nodes) matrix with +1 where a node becomes a cluster, -1 where it splits.

        The cumulative sum of `splits @ values` thus sums the nodes' values over each partition's clusters.
        """
        nodes = self.nodes_within(span)
        gone = nodes[self._last[nodes] + 1 < span.stop]
        rows = np.r_[np.maximum(self._first[nodes], span.start), self._last[gone] + 1] - span.start
        signs = np.repeat([1.0, -1.0], [len(nodes), len(gone)])
        shape = (span.stop - span.start, len(self._last))
        return sparse.csr_array((signs, (rows, np.r_[nodes, gone])), shape)

    @cached_property
    def splits(self) -> Any:
        """The matrix of `splits_within` for every count."""
        return self.splits_within(slice(0, self.prompts))

    def node_chances(self, span: slice, chances: Floats, nodes: Array) -> Floats:
        """Sum a span's (counts, ...) chances over the partitions that have each node as a cluster."""
        running = np.concatenate([np.zeros((1, *chances.shape[1:])), np.cumsum(chances, axis=0)])
        first, end = np.clip([self._first[nodes], self._last[nodes] + 1], span.start, span.stop) - span.start
        return np.asarray(running[end] - running[first])

    def sum_over_ancestors(self, values: Floats) -> Floats:
        """Sum (nodes, ...) values over the nodes that hold each prompt. This overwrites `values`."""
        for node, children in reversed(list(enumerate(self.children.tolist(), self.prompts))):
            for child in children:
                values[child] += values[node]
        return values[: self.prompts]


def _merge_in_turn(nodes: list[int], children: list[tuple[int, int]], prompts: int) -> int:
    """Merge the nodes one after another, and return the node that holds them all."""
    top = nodes[0]
    for node in nodes[1:]:
        children.append((top, node))
        top = prompts + len(children) - 1
    return top
