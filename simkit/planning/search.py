"""The cheapest design that meets a goal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simkit.core.arrays import Array, Floats, ratio

Size = Callable[[Array, Array, Array], Floats]
"""A width or detectable difference, given the clusters, prompts and generations. It falls as they grow."""
Range = tuple[int, int]
"""The least and the most that a count may be."""
_DENSE_COUNTS = 120, 120, 12
"""How many consecutive counts of clusters, prompts and generations are searched. A judgement, for speed."""
_ZOOM_POINTS, _ZOOMS = 7, 6  # of each count in a coarse grid, and the grids in turn; judgements, for speed


class Dimensions(NamedTuple):
    """The size of a planned benchmark."""

    clusters: int
    prompts: int
    """The prompts in each cluster."""
    generations: int

    def arrays(self) -> list[Array]:
        """Return the three counts as float arrays, which is how the formulas take them."""
        return [np.array(count, dtype=float) for count in self]


@dataclass(frozen=True)
class Costs:
    """The cost of adding one cluster, one prompt and one generation."""

    cluster: float
    prompt: float
    generation: float
    """The cost of one generation from every model."""

    def of(self, clusters: Array, prompts: Array, generations: Array) -> Floats:
        """Compute the total cost of designs with these counts."""
        return np.asarray(clusters * (self.cluster + prompts * (self.prompt + generations * self.generation)))


def cheapest(size: Size, goal: float, ranges: tuple[Range, Range, Range], costs: Costs) -> Dimensions | None:
    """Find the cheapest design within `ranges` whose `size` is at most `goal`, or None if there is none.

    Each count in turn is solved for, over a grid of the other two. The grids hold every small count and thin
    out above, so a design that is large in two ways may cost a little more than the least.
    """
    grids = [_grid(*limits, dense) for limits, dense in zip(ranges, _DENSE_COUNTS, strict=True)]
    best = _cheapest_on_grids(size, goal, ranges, grids, costs.of, range(3))
    return None if best is None else Dimensions(*map(int, best))


def cheapest_by_zooming(
    size: Callable[..., Floats], goal: float, ranges: Sequence[Range], cost: Callable[..., Floats]
) -> tuple[int, ...] | None:
    """Do as `cheapest` does for any number of counts, where dense grids would be too large.

    Each grid is coarse and geometric, and the next spans the neighbours of the best design so far. Cost and
    variance are nearly convex in the logs of the counts, so the cheapest design lies between those.
    """
    least, most = lows, highs = np.array(ranges, dtype=float).T
    best, free = None, np.flatnonzero(least < most).tolist() or [0]
    for _ in range(_ZOOMS):
        step = ratio(highs, lows, 1) ** (1 / (_ZOOM_POINTS - 1))  # a count may be fixed at 0
        grids = list(np.rint(lows[:, None] * step[:, None] ** np.arange(_ZOOM_POINTS)))
        if best is not None:
            grids = [np.append(grid, count) for grid, count in zip(grids, best, strict=True)]
        best = _cheapest_on_grids(size, goal, ranges, [np.unique(grid) for grid in grids], cost, free)
        if best is None:
            return None
        lows, highs = np.maximum(np.floor(best / step), least), np.minimum(np.ceil(best * step), most)
    return None if best is None else tuple(map(int, best))


def _cheapest_on_grids(
    size: Callable[..., Floats],
    goal: float,
    ranges: Sequence[Range],
    grids: Sequence[Floats],
    cost: Callable[..., Floats],
    places: Sequence[int],
) -> Floats | None:
    """Solve for the count at each of `places` over the others' grids, and return the cheapest design."""
    counts = np.hstack([_solve_for_count(solved, size, goal, ranges, grids) for solved in places])
    if not counts.size:
        return None
    return np.asarray(counts[:, np.lexsort((size(*counts), counts.prod(axis=0), cost(*counts)))[0]])


def _solve_for_count(
    solved: int, size: Callable[..., Floats], goal: float, ranges: Sequence[Range], grids: Sequence[Floats]
) -> Floats:
    """Find the least value of count number `solved` that meets the goal, over the grids of the others.

    The result has a column for each design. Grid points that miss the goal at the largest count are left out.
    This bisects over whole numbers, since scipy's `find_root` made a search 1.6 to 5 times as slow.
    """
    grids = [*grids[:solved], np.array([ranges[solved][1]], dtype=float), *grids[solved + 1 :]]
    counts = np.reshape(np.meshgrid(*grids), (len(grids), -1))
    counts = counts[:, size(*counts) <= goal]
    too_few = np.full(counts.shape[1], ranges[solved][0] - 1.0)
    while (counts[solved] - too_few > 1).any():
        trial = counts.copy()
        trial[solved] = np.ceil((too_few + counts[solved]) / 2)
        enough = size(*trial) <= goal
        counts, too_few = np.where(enough, trial, counts), np.where(enough, too_few, trial[solved])
    return counts


def _grid(least: int, most: int, dense: int) -> Floats:
    """List the first `dense` counts above `least`, and half as many spaced geometrically up to `most`."""
    sparse = np.rint(np.geomspace(least, most, dense // 2))
    return np.union1d(np.arange(least, min(most, least + dense) + 1), sparse)
