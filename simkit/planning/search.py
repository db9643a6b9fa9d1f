"""The cheapest design that meets a goal."""

from collections.abc import Callable, Sequence

import numpy as np

from simkit.core.arrays import Floats, ratio

Range = tuple[int, int]
"""The least and the most that a count may be."""
_ZOOM_POINTS, _ZOOMS = 7, 6  # of each count in a coarse grid, and the grids in turn; judgements, for speed


def cheapest(
    size: Callable[..., Floats], goal: float, ranges: Sequence[Range], cost: Callable[..., Floats]
) -> tuple[int, ...] | None:
    """Find the cheapest counts within `ranges` whose `size` is at most `goal`, or None if there are none.

    `size` and `cost` take an array for each count, and `size` falls as they grow. Each count in turn is
    solved for, over a coarse geometric grid of the others, and the next grid spans the neighbours of the best
    design so far. Cost and variance are nearly convex in the logs of the counts, so the cheapest design lies
    between those; rounding to whole counts may leave the result a percent or so dearer.
    """
    least, most = lows, highs = np.array(ranges, dtype=float).T
    best, free = None, np.flatnonzero(least < most).tolist() or [0]
    for _ in range(_ZOOMS if len(free) > 1 else 1):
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
