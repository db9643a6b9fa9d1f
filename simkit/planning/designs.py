"""The counts that make up a planned design, and their prices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simkit.core.arrays import Array


class Counts(NamedTuple):
    """The size of a planned benchmark. In a suite, all but `gold_labels` are for each benchmark."""

    clusters: int
    prompts: int
    """In each cluster. A benchmark without clusters has clusters × prompts."""
    generations: int
    crossed_values: int = 1
    gold_labels: int = 0
    """The cells that get a label, for each model, in the whole suite. Each benchmark has the same share."""

    def arrays(self) -> list[Array]:
        """Return the counts as float arrays, which is how the formulas take them."""
        return [np.array(count, dtype=float) for count in self]


MAX_COUNTS = Counts(10_000_000, 1_000_000, 1000, crossed_values=1_000_000, gold_labels=10**9)
"""The limits of the search. They are judgements, meant to lie beyond any real benchmark."""


class Prices(NamedTuple):
    """The cost of one more cluster, prompt, generation, crossed value and gold label, for all the models."""

    cluster: float
    prompt: float
    generation: float
    crossed: float = 0
    gold: float = 0


def sizes_like(sizes: Sequence[int] | Array, clusters: int) -> Array:
    """Give so many clusters the distribution of a pilot's cluster sizes, by its evenly spaced quantiles."""
    if clusters == len(sizes):
        return np.asarray(sizes)
    return np.sort(sizes)[(2 * np.arange(clusters) + 1) * len(sizes) // (2 * clusters)]
