"""The tests that keep the default interval for a difference wide enough where the data show too little.

The default takes the outer limits of the test that the data suggest and of these. Each is a continuous
function of the scores, so that one changed answer moves a limit but little.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.summary import ClusterSummary, Weighted
from simkit.estimators.components import BetweenClusters, overall_variance, prompt_variances
from simkit.estimators.evidence import Evidence
from simkit.estimators.limits import UNSEEN_OUTCOMES
from simkit.estimators.paired_tests import NORMAL
from simkit.estimators.skew import SkewedT

# These were chosen on resamples of MMLU-Pro and LiveBench, and on simulations; see docs/methods.md.
_UNSEEN_DESIGN_EFFECT = 5000.0  # the scale of what unsampled clusters add, in units of the variance within
_HALF_SIZE = 5  # the cluster size at which that is about half of what it is for very large clusters
_LARGE_SIZE = 300  # beyond this cluster size it grows with the size again, as it would at a fixed icc
_HALF_COUNT = 18  # the number of clusters at which it is half of what it is for very few
_LESSER_GAP = 0.15  # in m/G: how far that test is stretched towards 0, as a missed cluster may lack the gap
_UNSEEN_GAP = 0.07  # the least gap that an unsampled share of the clusters is taken to hold
_WEIGHTING_ICC = 0.1  # the icc that is assumed to weight clusters by precision, as for one score

_HEAVIEST = 4  # about z² at 95%: as many disagreements as may be expected though a sample shows none


@dataclass(frozen=True)
class GapFloors:
    """What two models' scores from 0 to 1 say about gaps between them that the sample may have missed."""

    gaps: Weighted
    """The differences between the two models' scores, or between their corrected scores."""
    cubes: Floats
    """The sum of those differences' cubes."""
    variance_of_scores: Floats
    """The sum of the two models' variances over prompts."""
    dispersion: Floats
    """The variance of trusted scores, as a share of that of passes and failures with the same mean."""
    outcomes: Floats
    """The effective number of trusted scores."""

    @classmethod
    def of(cls, evidence: Evidence, gaps: Weighted) -> "GapFloors":
        """Gather the statistics of two models on one benchmark."""
        a, b = (overall_variance(each.summary) for each in evidence.models)
        cubes = gaps.summary.layout.sum_of_cubes(gaps.summary.scores)
        outcomes = evidence.observations if evidence.corrections else gaps.effective_prompts
        return cls(gaps, cubes, a + b, evidence.dispersion, outcomes)

    @cached_property
    def slope(self) -> Floats:
        """The mean's third cumulant over its variance, if the prompts are independent.

        Where all the disagreements go one way it is 1/n, as in Wilson's interval for a rare event.
        """
        summary = self.gaps.summary
        sums = summary.totals.sum(axis=-1), summary.squares.sum(axis=-1), self.cubes
        mean, square, cube = (ratio(each, summary.prompts) for each in sums)
        skew = ratio(cube - 3 * mean * square + 2 * mean**3, square - mean**2 + 1e-12)
        return ratio(skew, self.gaps.effective_prompts)

    def with_rare_outcomes(self, variance: Floats, outcomes: Floats) -> Floats:
        """Add to a variance what UNSEEN_OUTCOMES disagreements among so many `outcomes` would."""
        return variance + UNSEEN_OUTCOMES * self.dispersion / outcomes**2

    def unseen_share(self, outcomes: Floats, levels: Array | float = np.inf) -> SkewedT:
        """Allow for a missed share z²/(n + z²) of the n outcomes, and about z²/G of a factor's G levels.

        It is Wilson's interval at a count of 0, and all that is left if the models never disagree. A missed
        outcome may differ by the whole range, however little the grades seen do. Towards 0 the gap that was
        missed grows by m⁴, so that a few levels which are all won outright prove little.
        """
        mean, slope = self.gaps.mean, 1 / outcomes + self.dispersion * _UNSEEN_GAP / levels
        inward = mean**4 / np.minimum(levels, outcomes)
        below, above = slope + inward * (mean > 0), slope + inward * (mean < 0)
        return SkewedT(mean, np.array(0.0), NORMAL, below, above, curvature=1 / outcomes)

    def for_new_levels(self, groups: Weighted, levels: Array) -> list[SkewedT]:
        """Return the floors for drawing a factor's `levels` again. `groups` has the gaps by that factor.

        With V the variance within levels, τ² a random-effects estimate of that between them, and h their
        shares of the weight, the first has the variance V + τ²·Σh² and Student's t. All levels inform τ², so
        the small ones help to judge the large ones. The second assumes a least design effect, which is no
        estimate, and so has the normal quantile. It reaches a little further towards 0 than away from it.
        """
        outcomes, mean = self.outcomes, self.gaps.mean
        within = dot(groups.shares * groups.weights, prompt_variances(groups.summary))
        between = _between(groups.summary, within * groups.effective_prompts) * dot(
            groups.shares, groups.shares
        )
        fitted = self.with_rare_outcomes(within + between, outcomes)
        least = within * self._least_design_effect(ratio(outcomes, levels), levels)
        towards_zero = -_LESSER_GAP * ratio(mean, levels)
        return [
            SkewedT.with_slope(mean, fitted, levels - 1, self.slope),
            SkewedT.with_slope(mean, self.with_rare_outcomes(least, outcomes), NORMAL, towards_zero),
            self.unseen_share(outcomes, levels),
        ]

    def _least_design_effect(self, size: Floats, levels: Array) -> Floats:
        """Return the least factor by which clusters of this mean size are taken to raise the variance.

        The form is empirical. On real leaderboards, the gaps that sit in a cluster which a sample can miss
        are largest where the prompt and the model explain much of the scores, so the factor grows with twice
        the models' covariance, and with the variance (m/2)² between their means.
        """
        shared = np.maximum(self.variance_of_scores - overall_variance(self.gaps.summary), 0)
        scale = _UNSEEN_DESIGN_EFFECT * (shared + (self.gaps.mean / 2) ** 2) ** 2
        by_size = np.maximum(size - 1, 0) / (size + _HALF_SIZE) * np.maximum(size / _LARGE_SIZE, 1)
        return 1 + ratio(scale * by_size, levels + _HALF_COUNT)


def as_many_as_the_heaviest(weights: Floats, counts: Array) -> Floats:
    """Count the outcomes that there would be if all weighed as much as the heaviest few do on average.

    `counts` outcomes have each of the `weights`. A gap is most easily missed where a few outcomes carry much
    weight, as in a small cluster under the macro average, and Kish's effective size overlooks those.
    """
    weights, counts = np.broadcast_arrays(weights * (counts > 0), counts * (weights > 0))
    heaviest = np.argsort(weights, axis=-1)[..., : -_HEAVIEST - 1 : -1]
    weights, counts = (np.take_along_axis(each, heaviest, axis=-1) for each in (weights, counts))
    taken = np.diff(np.minimum(counts.cumsum(axis=-1), _HEAVIEST), prepend=0, axis=-1)
    return ratio(taken.sum(axis=-1), dot(taken, weights), np.nan)


def _between(summary: ClusterSummary, within: Floats) -> Floats:
    """Estimate the variance of the true gap between clusters, keeping it at least 0."""
    guess = _WEIGHTING_ICC * overall_variance(summary)
    return np.maximum(BetweenClusters.of(summary, within, guess).variance, 0)
