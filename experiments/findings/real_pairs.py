"""The default difference and cr2 on resamples of every pair of a real leaderboard, from sums by cluster.

Resampling the prompts themselves would take hours for thousands of pairs. A test holds the two ways equal.
"""

from dataclasses import dataclass

import numpy as np

import simkit
from simkit.core.arrays import Array, Floats, ratio
from simkit.core.summary import ClusterSummary, Weighted
from simkit.estimators import limits
from simkit.estimators.gap_floors import GapFloors
from simkit.estimators.robust_difference import clusters_test


@dataclass(frozen=True)
class PairSums:
    """For each cluster that two models share: its size, Σd, Σd², Σd³, Σa, Σa², Σb and Σb², with d = a - b."""

    sums: Floats

    @classmethod
    def of(cls, data: simkit.Outcomes, first: int, second: int) -> "PairSums":
        """The outcomes are of shape (models, prompts), with one generation."""
        present = np.broadcast_to(data.trials > 0, data.shape)
        shared = present[first] & present[second]
        a, b = data.scores[first][shared], data.scores[second][shared]
        clusters = np.unique(
            np.broadcast_to(data.layout.codes, data.shape)[first][shared], return_inverse=True
        )[1]
        columns = np.ones_like(a), a - b, (a - b) ** 2, (a - b) ** 3, a, a**2, b, b**2
        return cls(np.array([np.bincount(clusters, each) for each in columns]))

    @property
    def clusters(self) -> int:
        return self.sums.shape[1]

    @property
    def truth(self) -> float:
        return float(self.sums[1].sum() / self.sums[0].sum())

    def limits(self, drawn: Array) -> dict[str, limits.Limits]:
        """Return each method's 95% limits, for (replications, clusters) positions of the clusters drawn."""
        gaps = Weighted(ClusterSummary.from_sums(*(each[drawn] for each in self.sums[:3])), "micro")
        count, cubes, a, a_squares, b, b_squares = (
            self.sums[at][drawn].sum(axis=-1) for at in (0, 3, 4, 5, 6, 7)
        )
        scatters = [
            (squares - total**2 / count, total) for total, squares in ((a, a_squares), (b, b_squares))
        ]
        variance = sum(scatter for scatter, _ in scatters) / (count - 1)
        dispersion = np.maximum(
            *(ratio(scatter, total * (1 - total / count), 1) for scatter, total in scatters)
        )
        robust = clusters_test(GapFloors(gaps, cubes, variance, dispersion, count), 0.95)
        half = limits.t_quantile(0.95, robust.df) * robust.se
        return {
            "cr2": limits.wald(gaps.mean, half, (-1, 1)),
            "robust": (np.maximum(robust.low, -1), np.minimum(robust.high, 1)),
        }
