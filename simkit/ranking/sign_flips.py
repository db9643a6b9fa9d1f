"""The step-down test of many pairs of models, by flipping the signs of whole clusters.

A pair's difference is a sum of contributions c, one from each cluster. If its two models are tied, and
neither is more prone to rare, large losses, each c is as likely to be negative as positive. Giving a cluster
the same random sign in every pair keeps the correlation between pairs, and so gives the distribution of the
largest statistic. The step-down is Westfall and Young's (1993), as Romano and Wolf (2005) state it.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simkit.core.arrays import Array, Floats, dot, frozen, ratio
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average, Target

_EXACT_GROUPS = 12  # up to this many groups, every pattern of signs is used once; beyond, as many at random
_PATTERNS = 2 ** (_EXACT_GROUPS - 1)
_MOST_GROUPS = 128  # more units are merged at random, which keeps the test valid and costs little power
_STEADYING = 3.0  # chosen on resamples of MMLU-Pro and LiveBench, where any value from 2 to 5 did as well
_PAIRS_AT_ONCE = 512
_ROUNDING = 1e-4  # of a statistic in single precision; a flip within this of the observed one ties with it


@dataclass(frozen=True)
class SignFlips:
    """Each pair's contributions over the root of Σc² + _STEADYING·Σw²d², of shape (pairs, groups).

    d is a prompt's difference and w its weight. No flip changes the denominator. Its second term keeps a pair
    whose clusters agree by chance from setting the critical value for all the others.
    """

    contributions: Array

    @classmethod
    def of(
        cls, board: Outcomes, first: Array, second: Array, estimates: Floats, target: Target, average: Average
    ) -> "SignFlips":
        """Sum the pairs' differences on their shared prompts, from outcomes of shape (models, prompts)."""
        present = np.broadcast_to(board.trials > 0, board.shape)
        columns = np.flatnonzero(present.any(axis=0))
        units, weights = _units_and_weights(board, present, columns, target, average)
        groups = _merged(units)
        order = np.argsort(groups, kind="stable")
        has, weights = present[:, columns[order]].astype(float), weights[order]
        scores = (board.scores[:, columns[order]] - board.scores[present].mean()) * has
        totals, shares = np.empty((2, groups.max() + 1, len(first)))
        ends = np.cumsum(np.bincount(groups))
        for group, own in enumerate(map(slice, [0, *ends], ends)):
            weighted = (has[:, own] * weights[own]).T
            sums = scores[:, own] @ weighted
            totals[group] = sums[first, second] - sums[second, first]
            shares[group] = (has[:, own] @ weighted)[first, second]
        weighted = scores * weights
        squares = weighted**2 @ has.T - weighted @ weighted.T
        shared = shares.sum(axis=0)
        # A pair that lacks prompts may weight the rest otherwise than the whole board does.
        totals += ratio(shares, shared) * (np.nan_to_num(estimates) * shared - totals.sum(axis=0))
        steadying = _STEADYING * np.maximum(squares[first, second] + squares[second, first], 0)
        scale = np.sqrt(dot(totals.T, totals.T) + steadying)
        return cls(ratio(totals, scale).T.astype(np.float32))

    def step_down(self, pairs: Array) -> Floats:
        """Return the p-values of these pairs, adjusted for each other.

        A pair's is the share of flips in which it, or a pair with a smaller statistic, reaches its statistic.
        None is below that of a pair with a larger statistic.
        """
        own = self.contributions[pairs]
        signs, observed = _signs(own.shape[1]), np.abs(own.sum(axis=1))
        order, shares = np.argsort(observed, kind="stable"), np.empty(len(own))
        largest = np.zeros(signs.shape[1], dtype=np.float32)
        for start in range(0, len(own), _PAIRS_AT_ONCE):
            rows = order[start : start + _PAIRS_AT_ONCE]
            flipped = np.abs(own[rows] @ signs)
            for row in flipped:  # far quicker than np.maximum.accumulate down the columns
                largest = np.maximum(largest, row, out=row)
            shares[rows] = np.count_nonzero(flipped >= observed[rows, None] - _ROUNDING, axis=1)
        shares[order[::-1]] = np.maximum.accumulate(shares[order[::-1]])
        return np.asarray(shares / signs.shape[1])


def _units_and_weights(
    board: Outcomes, present: Array, columns: Array, target: Target, average: Average
) -> tuple[Array, Floats]:
    """Label these columns with the independent units that the target draws, and give their weights.

    The units are clusters for new clusters, and else prompts. So they are in a benchmark with one cluster.
    """

    def labels(codes: Array) -> Array:
        return np.asarray(np.where(present, codes, 0).max(axis=0)[columns])

    clusters = labels(board.layout.codes)
    prompts = columns if board.prompt_layout is None else labels(board.prompt_layout.codes)
    benchmarks = (
        np.zeros_like(columns) if board.benchmark_layout is None else labels(board.benchmark_layout.codes)
    )
    units, weights = prompts + board.layout.count, np.empty(len(columns))
    for benchmark in np.unique(benchmarks):
        own = benchmarks == benchmark
        sizes = np.bincount(clusters[own])
        count = np.count_nonzero(sizes)
        weights[own] = 1 / (own.sum() if average == "micro" else count * sizes[clusters[own]])
        if target == "new_clusters" and count > 1:
            units[own] = clusters[own]
    return units, weights


def _merged(units: Array) -> Array:
    """Number the units from 0, dealing them at random into _MOST_GROUPS groups if there are more."""
    distinct, numbers = np.unique(units, return_inverse=True)
    if len(distinct) <= _MOST_GROUPS:
        return numbers
    return np.random.default_rng(0).permutation(len(distinct))[numbers] % _MOST_GROUPS


@lru_cache(maxsize=16)
def _signs(groups: int) -> Array:
    """Return patterns of signs, of shape (groups, patterns), the first of which flips nothing.

    They are the same in every call, so that a verdict depends on no seed. The last group is never flipped if
    all patterns are used, since a pattern and its opposite give the same statistic.
    """
    if groups <= _EXACT_GROUPS:
        flips = np.arange(2 ** (groups - 1)) >> np.arange(groups)[:, None] & 1
    else:
        flips = np.random.default_rng(0).integers(2, size=(groups, _PATTERNS))
        flips[:, 0] = 0
    return frozen((1 - 2 * flips).astype(np.float32))
