"""Exact limits on what moving weight between clusters can do.

`means` is (models, clusters), and `shares` holds today's cluster weights, which sum to 1.
"""

import time
from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Array, Floats, dot
from simkit.core.progress import Progress
from simkit.ranking.ranks import TIE, beats

_MARGIN = 1e-5
"""In the search for a worst rank, a rival is ahead only by this share of the range of its lead.

The solver cannot tell a lead from a tie below its own tolerances. The value is a judgement.
"""
_TIME_SHARES = 4
"""A search may take this many even shares of the time left, since most need far less. A judgement."""
# With over _MANY_MODELS, and over MODELS_PER_SECOND of the time allowed, it would run out with little proved.
# Only the first _LEADERS models then get their shares of it. All three are judgements.
_MANY_MODELS, MODELS_PER_SECOND, _LEADERS = 100, 5, 10
_CHEAP_LEADS = 50_000
"""Greedy weights are tried on up to this many rivals × clusters even if no time is left. A judgement."""
_SOLVER_SECONDS, _SOLVER_SECONDS_PER_LEAD = 0.01, 2e-6
"""Roughly what the solver needs before it heeds its time limit, which it is not started with less than."""


def flip_shift(gaps: Floats, shares: Floats) -> tuple[float, Array, int]:
    """Find the least weight that must move between clusters for a leader and a rival to tie.

    `gaps` are the leader's leads by cluster. Return the weight, the clusters that give it and the one that
    gets it. Weight does most when it goes from the leader's best clusters to its worst, so the greedy order
    is exact. The weight is NaN if the leader leads in every cluster.
    """
    lead, worst, most = float(gaps @ shares), int(gaps.argmin()), float(gaps[gaps.argmax()])
    tied = min(lead, most) <= TIE  # rounding can put the mean of the gaps above them all
    if tied or gaps[worst] > TIE:
        return (0.0 if tied else np.nan), np.empty(0, dtype=np.intp), worst
    order, rates = (gaps == most).nonzero()[0], most - gaps[worst]
    given = shares[order].cumsum()
    if given[-1] * rates >= lead:  # as for single prompts that pass or fail, which then need no sort
        return lead / rates, order[: given.searchsorted((lead - TIE) / rates) + 1], worst
    order = (gaps > gaps[worst]).nonzero()[0]
    order = order[(-gaps[order]).argsort(kind="stable")]
    rates, given = gaps[order] - gaps[worst], shares[order]
    gained = (rates * given).cumsum()
    last = min(int(gained.searchsorted(lead - TIE)), len(order) - 1)
    return (
        float(given[: last + 1].sum() - max(gained[last] - lead, 0) / rates[last]),
        order[: last + 1],
        worst,
    )


@dataclass(frozen=True)
class Bounds:
    """Each model's best rank in row 0 and its worst in row 1, in arrays of shape (2, models)."""

    ranks: Array
    """A rank that is not proved cannot be passed, but may not be reached."""
    proved: Array
    """Whether some allowed weights are known to give that rank."""


def models_searched(models: int, seconds: float) -> int:
    """Count the models, from the first, whose best and worst rank get a share of the time."""
    return _LEADERS if models > max(_MANY_MODELS, MODELS_PER_SECOND * seconds) else models


def rank_bounds(
    means: Floats,
    shares: Floats,
    ratio: float,
    seconds: float,
    progress: Progress | None = None,
    scores: Floats | None = None,
) -> Bounds:
    """Find each model's best and worst rank while each cluster's weight stays within a factor of today's.

    That factor is `ratio`, and `seconds` is for all the searches, which start with the first model. The
    bounds always hold the ranks of today's `scores`. Those are `means @ shares`, but a caller that has summed
    them in another order should pass its own, which may be rounded differently.
    """
    ahead_today = beats(means @ shares if scores is None else scores)
    models, searched = len(means), models_searched(len(means), seconds)
    highest = _largest_leads(means, _WeightBox(shares, ratio))
    columns, where = np.unique(means.T, axis=0, return_inverse=True)  # alike clusters act as one
    box, rows = _WeightBox(np.bincount(where.ravel(), shares).astype(float), ratio), columns.T.copy()
    deadline = time.monotonic() + seconds * searched / models
    ranks, proved = np.zeros((2, models), dtype=int), np.zeros((2, models), dtype=bool)
    for model in range(models):
        least, most = (
            -highest[model] - TIE,
            highest[:, model] - TIE,
        )  # a rival is ahead if its lead is above 0
        undecided = (least <= 0) & (most > 0)  # every other rival stays on the side where it is today
        certain, today = (int(ahead_today[which, model].sum()) for which in (~undecided, undecided))
        count, span = int(undecided.sum()), (most - least)[undecided]
        ranks[:, model], proved[:, model] = (1 + certain, 1 + certain + count), count <= 1
        has_time = model < searched and time.monotonic() < deadline
        if count > 1 and (has_time or count * len(box.shares) <= _CHEAP_LEADS):
            leads = (rows[undecided] - rows[model] - TIE) / span[:, None]
            rivals = leads, least[undecided] / span, most[undecided] / span
            for side in (0, 1):
                share = min(1, _TIME_SHARES / (2 * (searched - model) - side)) if has_time else 0
                allowed = (deadline - time.monotonic()) * share
                ahead, proved[side, model] = _extreme_count(box, *rivals, today, bool(side), allowed)
                ranks[side, model] = 1 + certain + ahead
        if progress:
            progress(1 / models)
    return Bounds(ranks, proved)


class _WeightBox:
    """The allowed cluster weights: they sum to 1, and each is within a factor `ratio` of today's share."""

    def __init__(self, shares: Floats, ratio: float) -> None:
        self.shares, self.low, self.high = shares, shares / ratio, shares * ratio

    def maximisers(self, values: Floats) -> Floats:
        """Return the allowed weights that maximise each row's weighted sum, by filling its best clusters."""
        order = np.argsort(-values, axis=-1)
        room = (self.high - self.low)[order]
        added = np.clip(1 - self.low.sum() - (np.cumsum(room, axis=-1) - room), 0, room)
        weights = np.empty_like(values)
        np.put_along_axis(weights, order, added, axis=-1)
        return weights + self.low


def _largest_leads(means: Floats, box: _WeightBox) -> Floats:
    """Find the largest lead that allowed weights give model i over model j, as (models, models).

    With equal shares, one sort of a pair's gaps serves both of its models, and takes fixed weights.
    """
    leads, is_even = np.zeros((len(means), len(means))), np.ptp(box.shares) == 0
    rising = box.maximisers(np.arange(len(box.shares), dtype=float))
    for model, own in enumerate(means[:-1]):
        gaps = own - means[model + 1 :]
        if is_even:
            gaps.sort(axis=-1)
            found = gaps @ rising, gaps @ -rising[::-1]
        else:
            found = dot(box.maximisers(gaps), gaps), -dot(box.maximisers(-gaps), gaps)
        leads[model, model + 1 :], leads[model + 1 :, model] = found
    return leads


def _extreme_count(
    box: _WeightBox, leads: Floats, least: Floats, most: Floats, today: int, worst: bool, seconds: float
) -> tuple[int, bool]:
    """Count the most rivals that can be ahead at once if `worst`, or else the fewest, and say if proved.

    `leads` is (rivals, clusters), and each rival's weighted lead ranges from `least` to `most`. `today` of
    them are ahead under today's weights, perhaps by less than the solver can see. Greedy weights are tried
    first, and the solver only if they leave room for doubt.
    """
    rivals = len(leads)
    rows, minima = (leads, least) if worst else (-leads, -most)
    candidates = box.maximisers(np.vstack([rows, rows.sum(axis=0)]))
    counts = np.append((leads @ candidates.T > 0).sum(axis=0), today)
    reached = int(counts.max() if worst else rivals - counts.min())
    limit = rivals
    if reached < limit and seconds > _SOLVER_SECONDS + _SOLVER_SECONDS_PER_LEAD * leads.size:
        margin = np.minimum(_MARGIN, most / 2) if worst else np.zeros(rivals)
        solved, limit = _most_rows_above_margin(box, rows, minima, margin, seconds)
        reached, limit = max(reached, solved), max(reached, limit)
    return (limit if worst else rivals - limit), reached == limit


def _most_rows_above_margin(
    box: _WeightBox, rows: Floats, minima: Floats, margin: Floats, seconds: float
) -> tuple[int, int]:
    """Maximise the number of rows with row·w ≥ margin over allowed weights w, by integer programming.

    `minima` holds each row's least weighted sum. Return the best count found, and a proved upper limit.
    """
    from scipy import optimize

    rivals, clusters = rows.shape
    # The variables are w/shares, near 1 whatever the number of clusters, and a switch for each rival.
    matrix = np.block([[rows * box.shares, -np.diag(margin - minima)], [box.shares, np.zeros(rivals)]])
    lowest, highest = (
        np.r_[side / box.shares, [end] * rivals] for side, end in ((box.low, 0), (box.high, 1))
    )
    switches = np.r_[np.zeros(clusters), np.ones(rivals)]
    result = optimize.milp(
        -switches,
        integrality=switches,
        bounds=optimize.Bounds(lowest, highest),
        constraints=optimize.LinearConstraint(matrix, np.r_[minima, 1], np.r_[[np.inf] * rivals, 1]),
        options={"time_limit": seconds},
    )
    bound = result.get("mip_dual_bound")
    limit = min(rivals, int(-bound + 1e-4)) if bound is not None and np.isfinite(bound) else rivals
    return (0 if result.x is None else round(-result.fun)), limit
