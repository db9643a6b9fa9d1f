"""The (..., clusters) summary that cluster-level methods share.

Prompt i has score s_i and weight w_i, m = Σw·s and u_i = s_i - m. Arrays that depend on the design
alone keep the shape (clusters,) when all benchmarks share it, and broadcast against the others.
"""

from functools import cached_property

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.layout import Layout
from simkit.core.targets import Average


class ClusterSummary:
    """Sizes, totals and spread of per-prompt scores in each cluster. Absent prompts must score 0."""

    def __init__(self, scores: Array, present: Array, layout: Layout) -> None:
        self.scores, self.present = scores, present
        self.layout = layout
        self._store(layout.total(present), layout.total(scores))

    @classmethod
    def from_sums(cls, sizes: Floats, totals: Floats, squares: Floats) -> "ClusterSummary":
        """Make a summary from each cluster's sums. It has no single scores, so it cannot be regrouped."""
        summary = cls.__new__(cls)
        summary._store(sizes, totals)
        summary.squares = squares
        return summary

    def _store(self, sizes: Floats, totals: Floats) -> None:
        self.sizes, self.totals = sizes, totals
        self.prompts: Floats = self.sizes.sum(axis=-1)
        self.clusters: Array = np.asarray(np.count_nonzero(self.sizes, axis=-1))

    def regrouped(self, layout: Layout) -> "ClusterSummary":
        """Summarise the same scores in other groups, such as the values of a crossed factor."""
        return ClusterSummary(self.scores, self.present, layout)

    @cached_property
    def means(self) -> Floats:
        """Each cluster's mean score; 0 for an empty one."""
        return ratio(self.totals, self.sizes)

    @cached_property
    def squares(self) -> Floats:
        """Each cluster's sum of squared scores, Σs²."""
        if self.scores.dtype == bool:
            return self.totals
        return self.layout.total_of_squares(self.scores)

    @cached_property
    def within(self) -> Floats:
        """Each cluster's sum of squared deviations from its own mean."""
        return np.maximum(self.squares - self.totals * self.means, 0)


class Weighted:
    """A cluster summary with the weights of one average, micro or macro.

    `shares` holds each cluster's share h of the total weight, and `mean` the weighted mean score m.
    """

    def __init__(self, summary: ClusterSummary, average: Average) -> None:
        self.summary = summary
        self.average = average
        sizes = summary.sizes
        if average == "micro":
            self.shares = ratio(sizes, summary.prompts[..., None])
            self.mean = ratio(np.einsum("...i->...", summary.totals), summary.prompts, np.nan)
        else:
            self.shares = ratio(sizes > 0, summary.clusters[..., None])
            self.mean = ratio(np.einsum("...i->...", summary.means), summary.clusters, np.nan)

    @cached_property
    def weights(self) -> Floats:
        """For each cluster, the weight w of one of its prompts."""
        return ratio(self.shares, self.summary.sizes)

    @cached_property
    def effective_prompts(self) -> Floats:
        """Kish's effective sample size 1/Σw², which is the number of prompts if their weights are equal."""
        if self.average == "micro":
            return self.summary.prompts
        return ratio(1, dot(self.shares, self.weights), np.nan)

    @cached_property
    def squared_gaps(self) -> Floats:
        """Each cluster mean's squared deviation from the overall mean m."""
        gaps = self.summary.means - self.mean[..., None]
        return np.square(gaps, out=gaps)
