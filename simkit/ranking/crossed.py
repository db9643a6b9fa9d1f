"""How a ranking moves between the values of a crossed factor, and how far noise alone would move it."""

from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Array, Floats, ratio, slices
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.ranking.ranks import TIE, beats

_COMPARISONS = 2**22
"""The most comparisons of two scores that are held at once. It bounds memory, and changes no result."""


@dataclass(frozen=True)
class CrossedMoves:
    """The ranking under each crossed value alone, against that under all of them together.

    In the last three arrays, row 0 is for the real results and each other row for a shuffle.
    """

    values: Array
    """The numbers of the crossed values."""
    reference: Floats
    """(models,): the scores under all the values together."""
    scores: Floats
    """(values, models): the scores under each value."""
    flip_rates: Floats
    """(1 + shuffles, values): the share of the reference's untied pairs that are reversed."""
    flip_sizes: Floats
    """(1 + shuffles, values): the mean over those pairs of the gap by which each is reversed, or 0 if not.

    The test rests on this. The rate also rises where a value is so easy or hard that all gaps shrink.
    """
    leader_changes: Floats
    """(1 + shuffles, values): 1 if no model that is first in the reference is first, and else 0."""


def crossed_moves(
    outcomes: Outcomes, average: Average, shuffles: int, rng: np.random.Generator
) -> dict[int | None, CrossedMoves]:
    """Rank the models under each crossed value, in complete (models, cells) outcomes and in shuffles of them.

    If every benchmark has every value, or there is no suite, the result has the one key None. Otherwise no
    value has a suite's average, so each benchmark is ranked alone, and its number is the key.

    A shuffle deals each cluster's results to its crossed values at random, for all the models together. That
    keeps every model's score on every cluster, and takes away any strength of a model by crossed value. The
    shuffles are left out if no cluster has two values to exchange.
    """
    parts = [
        _ClustersByValue(part, values, average)
        for part, values in zip(outcomes.by_benchmark, _values_by_benchmark(outcomes), strict=True)
    ]
    if all(np.array_equal(part.values, parts[0].values) for part in parts):
        return {None: _moves(parts, shuffles, rng)}
    return {number: _moves([part], shuffles, rng) for number, part in enumerate(parts)}


def _values_by_benchmark(outcomes: Outcomes) -> list[Array]:
    """List the crossed values that each benchmark has, by their numbers in the whole suite."""
    crossed = np.asarray(outcomes.crossed)[0]
    if outcomes.benchmarks is None:
        return [np.unique(crossed)]
    return [np.unique(crossed[outcomes.benchmarks[0] == each]) for each in range(len(outcomes.by_benchmark))]


class _ClustersByValue:
    """One benchmark's results, summed for each cluster under each crossed value that it has."""

    def __init__(self, part: Outcomes, values: Array, average: Average) -> None:
        self.values, self.reference = values, part.mean(average)
        cell_values = np.unique(np.asarray(part.crossed)[0], return_inverse=True)[1]  # numbers may be skipped
        keys, group = np.unique(part.clusters[0] * len(values) + cell_values, return_inverse=True)
        self._clusters, self._places = np.divmod(keys, len(values))  # in the order of the clusters
        sizes = np.bincount(group)
        self._weights = sizes if average == "micro" else np.ones(len(keys))
        self._totals = Layout(group, len(keys)).total(part.scores) / sizes * self._weights
        self.can_shuffle = len(np.unique(self._clusters)) < len(keys)

    def scores(self, rng: np.random.Generator | None) -> Floats:
        """Score the models under each value, as (values, models). With `rng`, shuffle the values first."""
        places = self._places
        if rng:
            places = places[np.argsort(self._clusters + rng.random(len(places)))]
        by_value = Layout(places, len(self.values))
        return np.asarray(by_value.total(self._totals) / by_value.total(self._weights)).T


def _moves(parts: list[_ClustersByValue], shuffles: int, rng: np.random.Generator) -> CrossedMoves:
    """Measure how the average of these benchmarks, which have the same values, ranks under each value."""

    def scores(shuffling: np.random.Generator | None) -> Floats:
        return np.asarray(np.mean([part.scores(shuffling) for part in parts], axis=0))

    def measures(by_value: Floats) -> Floats:
        flips, sizes, changes = np.empty((3, len(by_value)))
        for rows in slices(len(by_value), _COMPARISONS // ahead.size):
            own = by_value[rows]
            deficits = own[:, second] - own[:, first]
            flips[rows] = np.count_nonzero(deficits > TIE, axis=1)
            sizes[rows] = deficits.sum(axis=1, where=deficits > TIE)
            changes[rows] = own.max(axis=1) > own[:, leaders].max(axis=1) + TIE
        return np.array([ratio(flips, len(first), np.nan), ratio(sizes, len(first), np.nan), changes])

    reference, real = np.mean([part.reference for part in parts], axis=0), scores(None)
    ahead = beats(reference)
    (first, second), leaders = np.nonzero(ahead), ~ahead.any(axis=0)
    shuffled = (scores(rng) for _ in range(shuffles if any(part.can_shuffle for part in parts) else 0))
    found = np.stack([measures(real), *map(measures, shuffled)], axis=1)
    return CrossedMoves(parts[0].values, reference, real, *found)


def net_overtaken(reference: Floats, scores: Floats) -> Array:
    """Count the rivals that each model passes from `reference` to `scores`, less those that pass it.

    A tie is no pass, whereas the ranks of tied models all move towards first place.
    """
    passes = beats(scores) & beats(reference).T
    return np.asarray(passes.sum(axis=1) - passes.sum(axis=0))
