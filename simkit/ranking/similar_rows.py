"""The weighting schemes of Siska et al. (2024), which group prompts by their rows of scores.

Arrays are (leaderboards, prompts, models), and `present` is (leaderboards, prompts).
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio

MOST_GROUPS = 12
"""The largest k that k-means tries. A judgement."""
_STARTS = 2
"""The random starts of k-means for each k, of which the best is kept. A judgement, for speed."""
_ITERATIONS = 25
"""The most steps of k-means from one start. A judgement, for speed."""
_SHORTLIST_CELLS = 2**17
"""The most values in a shortlist of rows, so that it stays in the processor's cache. It changes no result."""
_ROUNDING = 1e-9
"""A cosine distance below this is taken for rounding error."""


class RowGroups:
    """Groups of prompts with similar rows, by spherical k-means with k chosen by the cosine silhouette.

    A row of zeros has no direction. Such rows form one more group, at distance 0 from each other and 1 from
    every other row.
    """

    def __init__(self, rows: Floats, present: Array, rng: np.random.Generator) -> None:
        norms = np.sqrt(dot(rows, rows))
        self.present = present
        nonzero = present & (norms > 0)
        units = ratio(rows, norms[..., None]) * nonzero[..., None]
        self.units: Floats = np.concatenate([units, (present & ~nonzero)[..., None]], axis=-1)
        labels, best = np.zeros(present.shape, dtype=np.intp), np.full(len(rows), -np.inf)
        for groups in range(2, MOST_GROUPS + 1):
            found = _spherical_kmeans(units, nonzero, groups, rng)
            score = silhouette(units, nonzero, found, groups)
            better = score > best + _ROUNDING
            labels[better], best[better] = found[better], score[better]
        self.labels = np.where(nonzero, labels, MOST_GROUPS)
        self._members = _one_hot(self.labels, present, MOST_GROUPS + 1)

    @cached_property
    def medoids(self) -> Array:
        """The member of each group with the least total distance to the others: (leaderboards, groups)."""
        closeness = self.units @ _group_sums(self.units, self._members).swapaxes(1, 2)
        return np.asarray(np.where(self._members > 0, np.round(closeness, 9), -np.inf).argmax(axis=1))

    @cached_property
    def distances(self) -> Floats:
        """The cosine distance of each prompt's row from its group's medoid."""
        own = np.take_along_axis(self.medoids, self.labels, axis=1)
        distances = 1 - dot(self.units, np.take_along_axis(self.units, own[..., None], axis=1))
        return np.where(distances > _ROUNDING, distances, 0) * self.present

    def medoid_weights(self) -> Floats:
        """Weight the medoids equally, and give the other prompts no weight."""
        chosen = np.take_along_axis(self.medoids, self.labels, axis=1) == np.arange(self.labels.shape[1])
        return _normalised(chosen & self.present)

    def distance_weights(self) -> Floats:
        """Weight a group's prompts by their distance from its medoid, or equally if all distances are 0."""
        alike = self._group_statistic(self.distances[..., None] * self._members, np.sum) == 0
        return self._share_within_groups(np.where(alike, 1, self.distances))

    def inverse_distance_weights(self) -> Floats:
        """Weight a group's prompts by 1/distance from its medoid. A 0 counts as the group's least above 0."""
        apart = (self._members > 0) & (self.distances[..., None] > 0)
        nearest = self._group_statistic(np.where(apart, self.distances[..., None], 2), np.min)
        return self._share_within_groups(1 / np.maximum(self.distances, nearest))

    def distant_weights(self, share: float) -> Floats:
        """Weight equally the medoids and the most distant prompts, up to this share of all prompts."""
        wanted = np.ceil(share * self.present.sum(axis=1, keepdims=True))
        return _normalised((self._join_sizes == 0) | (self._join_sizes <= wanted))

    @cached_property
    def _join_sizes(self) -> Floats:
        """The size of a growing subset when each prompt joins it: 0 for medoids, and inf if it never does.

        The subset starts as the medoids. The row furthest from it joins next, up to half of the prompts or
        until only copies are left.
        """
        chosen, batch = self.medoid_weights() > 0, np.arange(len(self.units))
        joined, size = np.where(chosen, 0, np.inf), chosen.sum(axis=1)
        filled: Array = self._members.sum(axis=1) > 0
        medoids = np.take_along_axis(self.units, self.medoids[..., None], axis=1) * filled[..., None]
        closeness = np.where(self.present, (self.units @ medoids.swapaxes(1, 2)).max(axis=2), 1)
        joining = _furthest_first(self.units, closeness)
        for step, (furthest, new) in zip(range(1, -(-self.units.shape[1] // 2)), joining, strict=False):
            joined[batch[new], furthest[new]] = size[new] + step
        return joined

    def _group_statistic(self, values: Floats, reduce: Callable[..., Floats]) -> Floats:
        """Reduce (leaderboards, prompts, groups) values over prompts, and give each its group's result."""
        return np.take_along_axis(reduce(values, axis=1), self.labels, axis=1)

    def _share_within_groups(self, values: Floats) -> Floats:
        """Turn values into weights, such that each group's total weight is its share of the prompts."""
        values = values * self.present
        totals = self._group_statistic(values[..., None] * self._members, np.sum)
        return _normalised(ratio(values, totals) * self._group_statistic(self._members, np.sum))


def _furthest_first(units: Floats, closeness: Floats) -> Iterator[tuple[Array, Array]]:
    """Yield each leaderboard's row that is furthest from a growing subset, and whether it is no mere copy.

    `closeness` is each row's greatest cosine with the subset at the start. It can only rise, so a shortlist
    of the furthest rows serves until its best is no further than the first row that was left off. Only then
    are all the rows brought up to date, in one product.
    """
    batch, length = np.arange(len(units)), max(_SHORTLIST_CELLS // units.shape[2], 1)
    while True:
        rounded = np.round(closeness, 9)
        order = np.argsort(rounded, axis=1, kind="stable")
        listed = np.sort(order[:, :length], axis=1)
        joined: list[Floats] = []
        left_off = np.take_along_axis(rounded, order[:, length : length + 1], axis=1)
        rows, own = units[batch[:, None], listed], closeness[batch[:, None], listed]
        while True:
            rounded = np.round(own, 9)
            furthest = rounded.argmin(axis=1)
            if joined and (rounded[batch, furthest, None] >= left_off).any():
                break
            if not (new := own[batch, furthest] < 1 - _ROUNDING).any():
                return
            yield listed[batch, furthest], new
            joined.append(rows[batch, furthest])
            np.maximum(own, (rows @ joined[-1][..., None])[..., 0], out=own)
        closeness = np.maximum(closeness, (units @ np.stack(joined, axis=-1)).max(axis=-1))


def _normalised(weights: Array) -> Floats:
    """Scale each leaderboard's weights to sum to 1."""
    return ratio(weights, weights.sum(axis=1, keepdims=True))


def _one_hot(labels: Array, counted: Array, groups: int) -> Floats:
    """Return (leaderboards, prompts, groups) indicators of membership, all 0 for an uncounted prompt."""
    return np.asarray(np.eye(groups + 1, groups)[np.where(counted, labels, groups)])


def _group_sums(units: Floats, members: Floats) -> Floats:
    """Sum the rows of each group, into an array of shape (leaderboards, groups, models)."""
    return members.swapaxes(1, 2) @ units


def _spherical_kmeans(units: Floats, counted: Array, groups: int, rng: np.random.Generator) -> Array:
    """Label the counted unit rows by k-means on the cosine, for every leaderboard at once."""
    labels, best = np.zeros(counted.shape, dtype=np.intp), np.full(len(units), -np.inf)
    for _ in range(_STARTS):
        centres, found = _initial_centres(units, counted, groups, rng), np.full(counted.shape, -1)
        active, rows = np.arange(len(units)), units
        for _ in range(_ITERATIONS):
            nearest = (rows @ centres[active].swapaxes(1, 2)).argmax(axis=2)
            moved = (nearest != found[active]).any(axis=1)
            found[active] = nearest
            sums = _group_sums(rows, _one_hot(nearest, counted[active], groups))
            centres[active] = ratio(sums, np.sqrt(dot(sums, sums))[..., None])
            if not moved.any():
                break
            if not moved.all():
                active, rows = active[moved], rows[moved]
        fit = dot(units, np.take_along_axis(centres, found[..., None], axis=1)).sum(axis=1)
        better = fit > best
        labels[better], best[better] = found[better], fit[better]
    return labels


def _initial_centres(units: Floats, counted: Array, groups: int, rng: np.random.Generator) -> Floats:
    """Choose starting centres by k-means++. With fewer distinct rows than groups, the spare ones are zero."""
    batch, distances = np.arange(len(units)), counted.astype(float)
    centres = np.zeros((len(units), groups, units.shape[2]))
    for group in range(groups):
        totals = np.cumsum(distances, axis=1)
        picked = (totals > rng.random((len(units), 1)) * totals[:, -1:]).argmax(axis=1)
        centres[:, group] = units[batch, picked] * (totals[:, -1:] > 0)
        distances = np.minimum(distances, 1 - (units @ centres[:, group, :, None])[..., 0])
        distances[distances < _ROUNDING] = 0
    return centres


def silhouette(units: Floats, counted: Array, labels: Array, groups: int) -> Floats:
    """Compute each leaderboard's mean silhouette under the cosine distance.

    It needs no table of pairs, since a row's mean cosine with a group is its product with the group's mean.
    """
    members = _one_hot(labels, counted, groups)
    sizes = members.sum(axis=1, keepdims=True)
    totals = sizes - units @ _group_sums(units, members).swapaxes(1, 2)
    own_size = dot(members, sizes)
    inside = ratio(dot(members, totals), own_size - 1)
    outside = np.where((members == 0) & (sizes > 0), ratio(totals, sizes), np.inf).min(axis=2)
    defined = (own_size > 1) & np.isfinite(outside)
    outside = np.where(defined, outside, 0)
    values = ratio(outside - inside, np.maximum(inside, outside)) * defined
    return ratio(values.sum(axis=1), counted.sum(axis=1))
