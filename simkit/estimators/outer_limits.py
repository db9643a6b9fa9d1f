"""`robust` for new clusters: the outer limits of three intervals that fail in different places.

docs/methods.md calls the three intervals observed, fitted and unseen.
"""

from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.estimators import limits
from simkit.estimators.classical.clustered import cr1_variance, cr2_variance, effective_n
from simkit.estimators.classical.independent import clt_variance
from simkit.estimators.components import BetweenClusters, prompt_variances
from simkit.estimators.evidence import Evidence
from simkit.estimators.limits import Limits


@dataclass(frozen=True)
class TunedConstants:
    """The constants that experiments/tune_robust.py derives."""

    unseen_icc: float
    """The highest icc that is allowed for unsampled kinds of cluster, if the sampled ones are all alike."""
    seen_icc_share: float
    """The share of the estimated icc that is added to that."""
    extra_clusters: float
    """Added to the number of clusters, in finding the share of the population that they may have missed."""
    pull: float
    """How far the observed or fitted variance between clusters follows the mean tested (`_score_limits`)."""
    inflation: float
    """The factor on the observed variance between clusters."""
    extra_df: float
    """Added to the observed interval's G - 1 degrees of freedom, for each cluster after the second."""
    fitted_excess: float
    """The fitted variance between G clusters is multiplied by 1 + fitted_excess/G: the icc is uncertain."""


TUNED = TunedConstants(
    unseen_icc=0.137,
    seen_icc_share=0.05,
    extra_clusters=1.7,
    pull=0.28,
    inflation=1.068,
    extra_df=0.55,
    fitted_excess=2.8,
)

# These were chosen on simulated and resampled benchmarks (docs/methods.md), and that script holds them fixed.
_MISS_EXPONENT = 1.5  # the unsampled share is one that a benchmark misses with chance 1 - level**1.5
_FADE_CLUSTERS = 60  # the effective number of clusters at which `centre` is halfway to the observed score
_WEIGHTING_ICC = 0.1  # the icc that is assumed to weight clusters by precision, before it can be estimated
_JUDGE_ICC = 0.05  # added to `unseen_icc` for the unlabelled share, since a judge's errors cluster too
_CROSSED_ICCS = (0.045, 0.2)  # as `unseen_icc`, for the factor with fewer levels and for the one with more

# A judgement. Few clusters get a larger unsampled share, with an exponent of 1. It rises to _MISS_EXPONENT
# at this many, so that the interval is then at most a tenth wider than cr2's on 20 prompts a cluster.
_PLENTY_OF_CLUSTERS = 300


@dataclass(frozen=True)
class ScoreStatistics:
    """The statistics that the limits depend on, with one value for each benchmark."""

    mean: Floats
    """The observed score."""
    variance: Floats
    """The cr2 estimate of its variance."""
    cr1_variance: Floats
    """The cr1 estimate, which one large cluster inflates less."""
    independent: Floats
    """Its effective sample size, counting only the variance within clusters."""
    clusters: Array
    """The number of clusters."""
    effective_clusters: Floats
    """1/Σh², for the clusters' shares h of the weight."""
    centre: Floats
    """The mean with clusters weighted by their precision. It tends to `mean` as the clusters grow many."""
    centre_independent: Floats
    """The effective sample size of `centre`, counting only the variance within clusters."""
    unseen_independent: Floats
    """The same, if missed outcomes lie at the bounds, though the rest are graded."""
    icc: Floats
    """The moment estimate of the intracluster correlation."""
    dispersion: Floats | float = 1.0
    """The variance of single scores, as a share of that of passes and failures with the same mean."""
    observations: Floats | float = np.inf
    """The effective number of trusted scores."""
    unlabelled: Floats | float = 0.0
    """The share of the weight that only a judge has scored, if there are gold labels."""
    in_suite: bool = False
    """Whether the limits go into a suite's, which takes them to have G - 1 degrees of freedom."""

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
        effective_clusters = 1 / dot(scores.shares, scores.shares)
        precision_weight = 1 / (1 + (effective_clusters / _FADE_CLUSTERS) ** 2)
        shares = scores.shares + precision_weight[..., None] * (between.weights - scores.shares)
        kept = 1 / ratio(shares**2, summary.sizes).sum(axis=-1) / prompts
        return cls(
            mean,
            cr2_variance(scores),
            cr1_variance(scores),
            limits.stabilised_n(mean, within, observations, dispersion),
            evidence.clusters,
            effective_clusters,
            np.clip(dot(shares, summary.means), 0, 1),
            limits.stabilised_n(mean, within / kept, observations * kept, dispersion),
            limits.stabilised_n(mean, within / kept, observations * kept),
            np.clip(ratio(between.variance, binomial) * ratio(evidence.clusters, summary.clusters), 0, 1),
            dispersion,
            observations,
            evidence.unlabelled,
            evidence.in_suite,
        )

    @classmethod
    def expected(
        cls, mean: Floats, variance: Floats, independent: Floats, clusters: Array, icc: Floats
    ) -> "ScoreStatistics":
        """Describe a planned benchmark of passes and failures, whose data show exactly these figures."""
        return cls(
            mean, variance, variance, independent, clusters, clusters, mean, independent, independent, icc
        )

    def outer(self, level: float, tuned: TunedConstants = TUNED) -> Limits:
        """Return the limits of `robust`: the lowest and the highest of the three intervals' limits."""
        parts = [
            self._cluster_robust_limits(level, tuned),
            self._random_effects_limits(level, tuned),
            self._capped_unsampled_limits(level, tuned),
        ]
        if np.any(self.dispersion < 1):
            parts.append(_unsampled_grades(self.mean, self.observations, self.dispersion, level))
        return envelope(*parts)

    def wide(self, level: float) -> Limits:
        """Return the limits of `robust_wide`, which allow in full for unsampled clusters.

        The bound for those is not capped, and it counts `effective_clusters`, as those missed may be large.
        """
        units = np.minimum(self.clusters, self.effective_clusters)
        return envelope(self.outer(level), unsampled_share_bounds(self.centre, units, level))

    def _pull(self, tuned: TunedConstants) -> Floats | float:
        """Raise the pull towards Wilson's 1 with the unlabelled share, as few labelled clusters need that."""
        return tuned.pull + (1 - tuned.pull) * self.unlabelled

    def _cluster_robust_limits(self, level: float, tuned: TunedConstants) -> Limits:
        """Return the score interval around the observed score, with cr1's variance and a t quantile.

        It assumes the least of the three, but one large cluster can mislead it. Its t has more than the
        usual degrees of freedom, since the other two cover many of the samples whose variance is too small.
        That was tuned on trusted scores, so it fades with the unlabelled share.
        """
        within = 1 / self.independent
        between = tuned.inflation * (1 / effective_n(self.mean, self.cr1_variance, self.independent) - within)
        extra_df = np.where(self.in_suite, 0, tuned.extra_df * (1 - self.unlabelled))
        df = self.clusters - 1 + extra_df * np.maximum(self.clusters - 2, 0)
        return _score_limits(self.mean, within, between, limits.t_quantile(level, df), self._pull(tuned))

    def _random_effects_limits(self, level: float, tuned: TunedConstants) -> Limits:
        """Return the score interval around `centre`, with the variance of a random-effects model.

        All clusters inform the icc, so the small ones help to judge the large ones.
        """
        within = 1 / self.centre_independent
        between = self.icc / self.clusters * (1 + tuned.fitted_excess / self.clusters)
        return _score_limits(self.centre, within, between, limits.z_quantile(level), self._pull(tuned))

    def _capped_unsampled_limits(self, level: float, tuned: TunedConstants) -> Limits:
        """Allow for a share of unsampled clusters at 0 or 1, but no further than a plausible icc would."""
        icc = tuned.unseen_icc + tuned.seen_icc_share * self.icc + _JUDGE_ICC * self.unlabelled
        n = 1 / ((1 - tuned.unseen_icc) / self.unseen_independent + icc / self.clusters)
        exponent = 1 + (_MISS_EXPONENT - 1) * np.minimum(self.clusters / _PLENTY_OF_CLUSTERS, 1) ** 2
        return _within(
            limits.wilson(self.centre, n, limits.z_quantile(level)),
            _shifted_by_missed_share(self.centre, self.clusters + tuned.extra_clusters, level**exponent),
        )


def _score_limits(
    mean: Floats, within: Floats, between: Floats, quantile: Floats | float, pull: Floats | float
) -> Limits:
    """Return the means μ that solve (μ - m)² = quantile²·(within·μ(1-μ) + between·ν(1-ν)), for a score m.

    ν = m + pull·(μ - m). With a pull of 1, or no variance between clusters, this is Wilson's interval for
    1/(within + between) trials. With a pull of 0, the variance between clusters is fixed as in Wald's.
    """
    own, shared = quantile**2 * within, quantile**2 * between
    curvature = 1 + own + pull**2 * shared
    shift = (own + pull * shared) * (0.5 - mean)
    reach = np.sqrt(shift**2 + curvature * (own + shared) * mean * (1 - mean))
    return mean + (shift - reach) / curvature, mean + (shift + reach) / curvature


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
    return _shifted_by_missed_share(mean, units, level**_MISS_EXPONENT)


def _shifted_by_missed_share(mean: Floats, units: Array | float, chance: Floats | float) -> Limits:
    """Move the mean towards 0, and towards 1, by the share that this many units hit with this chance."""
    share = -np.expm1(np.log1p(-chance) / units)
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
