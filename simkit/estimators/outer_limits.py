"""`robust` for new clusters: the outer limits of three intervals that fail in different places.

The form and its constants were chosen by a search over simulated and resampled benchmarks. docs/methods.md
lists those, and calls the three intervals observed, fitted and unseen.
"""

from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.estimators import limits
from simkit.estimators.classical.clustered import cr2_variance, effective_n
from simkit.estimators.classical.independent import clt_variance
from simkit.estimators.components import BetweenClusters, prompt_variances
from simkit.estimators.evidence import Evidence
from simkit.estimators.limits import Limits

_UNSEEN_ICC = 0.15  # the highest icc that unsampled kinds of cluster are assumed to add
_MISS_EXPONENT = 1.5  # the unsampled share is one that a benchmark misses with chance 1 - level**1.5
_FADE_CLUSTERS = 60  # the effective number of clusters at which `centre` is halfway to the observed score
_WEIGHTING_ICC = 0.1  # the icc that is assumed to weight clusters by precision, before it can be estimated
_JUDGE_ICC = 0.05  # added to _UNSEEN_ICC for the unlabelled share, since a judge's errors cluster too
_CROSSED_ICCS = (0.045, 0.2)  # as _UNSEEN_ICC, for the factor with fewer levels and for the one with more


@dataclass(frozen=True)
class ScoreStatistics:
    """The statistics that the limits depend on, with one value for each benchmark."""

    mean: Floats
    """The observed score."""
    variance: Floats
    """The cr2 estimate of its variance."""
    independent: Floats
    """Its effective sample size, counting only the variance within clusters."""
    clusters: Array
    """The number of clusters."""
    centre: Floats
    """The mean with clusters weighted by their precision. It tends to `mean` as the clusters grow many."""
    centre_independent: Floats
    """The effective sample size of `centre`, counting only the variance within clusters."""
    icc: Floats
    """The moment estimate of the intracluster correlation."""
    dispersion: Floats | float = 1.0
    """The variance of single scores, as a share of that of passes and failures with the same mean."""
    observations: Floats | float = np.inf
    """The effective number of trusted scores."""
    unlabelled: Floats | float = 0.0
    """The share of the weight that only a judge has scored, if there are gold labels."""
    unseen_independent: Floats | None = None
    """`centre_independent`, if missed outcomes lie at the bounds, though the rest are graded."""

    @classmethod
    def of(cls, evidence: Evidence) -> "ScoreStatistics":
        """Compute the statistics of scores, or of corrected scores.

        The latter have only as many observations and clusters as have gold labels.
        """
        scores, observations, dispersion = (
            evidence.values.weighted(evidence.average),
            evidence.observations,
            evidence.dispersion,
        )
        summary, mean, prompts = scores.summary, np.clip(scores.mean, 0, 1), scores.effective_prompts
        within = dot(scores.shares * scores.weights, prompt_variances(summary))
        binomial = mean * (1 - mean)
        between = BetweenClusters.of(summary, within * prompts, _WEIGHTING_ICC * binomial)
        precision_weight = 1 / (1 + (_FADE_CLUSTERS * dot(scores.shares, scores.shares)) ** -2)
        shares = scores.shares + precision_weight[..., None] * (between.weights - scores.shares)
        kept = 1 / ratio(shares**2, summary.sizes).sum(axis=-1) / prompts
        return cls(
            mean,
            cr2_variance(scores),
            limits.stabilised_n(mean, within, observations, dispersion),
            evidence.clusters,
            np.clip(dot(shares, summary.means), 0, 1),
            limits.stabilised_n(mean, within / kept, observations * kept, dispersion),
            np.clip(ratio(between.variance, binomial) * ratio(evidence.clusters, summary.clusters), 0, 1),
            dispersion,
            observations,
            evidence.unlabelled,
            limits.stabilised_n(mean, within / kept, observations * kept),
        )

    def outer(self, level: float) -> Limits:
        """Return the limits of `robust`: the lowest and the highest of the three intervals' limits."""
        parts = [
            self._cluster_robust_limits(level),
            self._random_effects_limits(level),
            self._capped_unsampled_limits(level),
        ]
        if np.any(self.dispersion < 1):
            parts.append(_unsampled_grades(self.mean, self.observations, self.dispersion, level))
        return envelope(*parts)

    def wide(self, level: float, shares: Floats) -> Limits:
        """Return the limits of `robust_wide`, which allow in full for unsampled clusters.

        The bound for those is not capped, and it counts 1/Σ shares² clusters, since those missed may be
        large.
        """
        return envelope(
            self.outer(level),
            unsampled_share_bounds(self.centre, np.minimum(self.clusters, 1 / dot(shares, shares)), level),
        )

    def _cluster_robust_limits(self, level: float) -> Limits:
        """Return Wilson's interval on the effective sample size that cr2 implies, with a t quantile.

        It assumes the least of the three, but one large cluster can mislead it.
        """
        n = effective_n(self.mean, self.variance, self.independent)
        low, high = limits.wilson(self.mean, n, limits.t_quantile(level, self.clusters - 1))
        step = (1 / n - 1 / self.independent) / 2  # a continuity correction, for the clusters' part alone
        return low - step * self.mean, high + step * (1 - self.mean)

    def _random_effects_limits(self, level: float) -> Limits:
        """Return Wilson's interval around `centre`, with the variance of a random-effects model.

        All clusters inform the icc, so the small ones help to judge the large ones.
        """
        n = 1 / (1 / self.centre_independent + self.icc / self.clusters)
        return limits.wilson(self.centre, n, limits.z_quantile(level))

    def _capped_unsampled_limits(self, level: float) -> Limits:
        """Allow for unsampled kinds of cluster, but go no further than an icc of `_UNSEEN_ICC` would."""
        icc = _UNSEEN_ICC + _JUDGE_ICC * self.unlabelled
        independent = self.centre_independent if self.unseen_independent is None else self.unseen_independent
        n = 1 / ((1 - _UNSEEN_ICC) / independent + icc / self.clusters)
        return _within(
            limits.wilson(self.centre, n, limits.z_quantile(level)),
            unsampled_share_bounds(self.centre, self.clusters, level),
        )


def crossed_limits(evidence: Evidence, level: float) -> Limits:
    """Return the outer limits of two intervals for new clusters and new values of a crossed factor.

    One is Wilson's on the effective sample size that the two-way variance implies. The other allows for
    kinds of either factor that were not sampled, as far as `_CROSSED_ICCS` would.
    """
    mean, spread, dispersion = np.clip(evidence.mean, 0, 1), evidence.spread, evidence.dispersion
    cells = evidence.values.weighted(evidence.average)
    variance = clt_variance(cells) * (1 - 1 / cells.summary.prompts)
    independent = limits.stabilised_n(mean, variance, evidence.observations, dispersion)
    n = effective_n(mean, spread.variance, independent)
    observed = limits.wilson(mean, n, limits.t_quantile(level, spread.df))
    fewer, more = (pick(evidence.clusters, evidence.crossed_values) for pick in (np.minimum, np.maximum))
    added = _CROSSED_ICCS[0] / fewer + _CROSSED_ICCS[1] / more
    unseen = _within(
        limits.wilson(mean, 1 / (1 / independent + added), limits.t_quantile(level, fewer - 1)),
        unsampled_share_bounds(mean, fewer, level),
    )
    return envelope(observed, unseen, _unsampled_grades(mean, evidence.observations, dispersion, level))


def unsampled_share_bounds(mean: Floats, units: Array | float, level: float) -> Limits:
    """Bound the mean if an unsampled share q of the units all score 0, or all score 1.

    q is the share that a sample of this many units misses with chance 1 - level**_MISS_EXPONENT.
    """
    share = -np.expm1(np.log1p(-(level**_MISS_EXPONENT)) / units)
    kept = mean * (1 - share)
    return kept, kept + share


def _unsampled_grades(mean: Floats, n: Floats | float, dispersion: Floats | float, level: float) -> Limits:
    """Allow for prompts at either bound that n graded scores missed. For 0 and 1, Wilson's does so."""
    return unsampled_share_bounds(mean, np.where(dispersion < 1, n, np.inf), level)


def _within(inner: Limits, outer: Limits) -> Limits:
    """Cut an interval's limits back to those of another."""
    return np.maximum(inner[0], outer[0]), np.minimum(inner[1], outer[1])


def envelope(*intervals: Limits) -> Limits:
    """Return the smallest interval that holds all of these, clipped to [0, 1]."""
    lows, highs = zip(*intervals, strict=True)
    return np.maximum(np.min(lows, axis=0), 0), np.minimum(np.max(highs, axis=0), 1)
