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
from simkit.core.layout import Layout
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
        cls, board: Outcomes, first: Array, second: Array, tested: Array, target: Target, average: Average
    ) -> "SignFlips":
        """Sum the pairs' differences on their shared prompts, from outcomes of shape (models, prompts).

        A model that is in no `tested` pair has no say in the groups, so leaving it out changes nothing.
        """
        present = np.zeros(board.shape, dtype=bool)
        models = np.union1d(first[tested], second[tested])
        present[models] = np.broadcast_to(board.trials > 0, board.shape)[models]
        columns = np.flatnonzero(present.any(axis=0))
        benchmarks, clusters, units = _labels(board, present, columns, target)
        has, groups = present[:, columns].astype(float), _merged(units)
        gaps = _Gaps((board.scores[:, columns] - board.scores[present].mean()) * has, has, first, second)
        totals, squares = np.zeros((groups.max() + 1, len(first))), np.zeros(len(first))
        for own in _positions_by_label(benchmarks):
            sums, own_squares = gaps.of_benchmark(own, clusters[own] if average == "macro" else own, groups)
            totals += sums
            squares += own_squares
        scale = np.sqrt(dot(totals.T, totals.T) + _STEADYING * squares)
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


@dataclass(frozen=True)
class _Gaps:
    """Sums over the prompts that each pair shares, taken for all the pairs at once as matrix products."""

    scores: Floats
    """Of shape (models, prompts), and 0 where a model has no result."""
    has: Floats
    """1 where it has one."""
    first: Array
    second: Array

    def of_benchmark(self, columns: Array, clusters: Array, groups: Array) -> tuple[Floats, Floats]:
        """Return Σw·d in each group, and Σw²d², with the weights of each pair's own estimate.

        Those give the same weight to each of the `clusters` in which the pair shares a prompt. A cluster that
        some model has only part of is summed alone, since its prompts' weights then differ by pair.
        """
        _, numbers, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
        counts = Layout(numbers, len(sizes)).total(self.has[:, columns])
        is_partial = np.asarray(((counts > 0) & (counts < sizes)).any(axis=0))[numbers]
        sums, (squares, shared) = (
            np.zeros((groups.max() + 1, len(self.first))),
            np.zeros((2, len(self.first))),
        )
        for part in _positions_by_label(np.where(is_partial, numbers, -1)):
            scores, has = self.scores[:, columns[part]], self.has[:, columns[part]]
            weights = 1 / sizes[numbers[part]]
            weighted, share = scores * weights, ((has * weights) @ has.T)[self.first, self.second]
            factor = ratio(np.ones(1), share) if is_partial[part[0]] else np.ones(1)
            shared += factor * share
            squares += factor**2 * np.maximum(self._both_ways(weighted**2 @ has.T - weighted @ weighted.T), 0)
            for own in _positions_by_label(groups[columns[part]]):
                group = groups[columns[part[own[0]]]]
                sums[group] += factor * self._both_ways(weighted[:, own] @ has[:, own].T, -1)
        return ratio(sums, shared), ratio(squares, shared**2)

    def _both_ways(self, by_model: Floats, sign: int = 1) -> Floats:
        """Add each pair's entry in a matrix of models to `sign` times that of the reversed pair."""
        return np.asarray(by_model[self.first, self.second] + sign * by_model[self.second, self.first])


def _positions_by_label(labels: Array) -> list[Array]:
    """List the positions that have each distinct label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _labels(board: Outcomes, present: Array, columns: Array, target: Target) -> tuple[Array, Array, Array]:
    """Label these columns with their benchmarks, their clusters, and the independent units that are drawn.

    The units are clusters for new clusters, and else prompts. A benchmark with one cluster has its prompts as
    clusters. Where each cluster is one prompt it is the unit, since other benchmarks may translate it.
    """

    def labels(codes: Array) -> Array:
        return np.asarray(np.where(present, codes, 0).max(axis=0)[columns])

    clusters = labels(board.layout.codes)
    prompts = columns if board.prompt_layout is None else labels(board.prompt_layout.codes)
    benchmarks = (
        np.zeros_like(columns) if board.benchmark_layout is None else labels(board.benchmark_layout.codes)
    )
    units = prompts + board.layout.count
    for own in _positions_by_label(benchmarks):
        count = len(np.unique(clusters[own]))
        if count == 1 and board.benchmark_layout is not None:
            clusters[own] = units[own]
        elif count > 1 and (target == "new_clusters" or count == len(np.unique(prompts[own]))):
            units[own] = clusters[own]
    return benchmarks, clusters, units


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
