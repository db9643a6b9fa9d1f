"""The default interval."""

from dataclasses import replace

import numpy as np

from simkit.core.arrays import Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.summary import Weighted
from simkit.core.units import Bounds
from simkit.estimators import limits
from simkit.estimators.base import EVERY_DESIGN, Estimator, Request
from simkit.estimators.dispersion import shortfall_of_clusters, shortfall_of_prompts
from simkit.estimators.evidence import Evidence
from simkit.estimators.limits import NO_SPREAD, REFERENCE_LEVEL, Limits
from simkit.estimators.outer_limits import ScoreStatistics, crossed_limits, envelope, unsampled_share_bounds
from simkit.estimators.skew import SkewedT
from simkit.estimators.suites import Stratum, SuiteAverage

ALL_EQUAL = (
    "the scores do not vary and their range is unbounded, so no limit can be set. Give a finite range, or "
    "more data"
)


class Robust(Estimator):
    """The default: adapts to the target and the design, and allows for kinds of cluster that were missed."""

    name = "robust"
    built_for = None
    uses = EVERY_DESIGN
    version = 5
    tail_share = 0.9  # from experiments/tune_robust.py: near 0 or 1, most of its misses fall on one side

    def compute(self, data: Outcomes, request: Request) -> Interval:
        parts = Evidence.of_suite([[each] for each in data.by_benchmark], request.target, request.average)
        strata = [self._stratum(part, request.level) for part in parts]
        result = strata[0].interval
        if len(parts) > 1:
            at_reference = strata
            if request.level != REFERENCE_LEVEL:
                at_reference = [self._stratum(part, REFERENCE_LEVEL) for part in parts]
            suite = SuiteAverage.of(data, at_reference)
            result = suite.interval(strata, request.level)
        return within_bounds(result, data.bounds) if data.features else result

    def _stratum(self, evidence: Evidence, level: float) -> Stratum:
        """Compute the interval of one benchmark."""
        data = evidence.models[0]
        if "unbounded" in data.features:
            ends = SkewedT.for_unbounded(evidence, positive=data.bounds[0] == 0).limits(level)
        elif evidence.draws_crossed:
            ends = self._for_both_factors(evidence, level)
        elif evidence.corrections or (data.crossed is not None and evidence.target == "new_prompts"):
            ends = self._for_any_values(evidence, level)
        else:
            return self._for_clustered_scores(evidence, level)
        spread = evidence.spread
        result = Interval(evidence.mean, *ends, np.sqrt(spread.variance), spread.df)
        return Stratum(evidence.withheld_where_too_little(result), spread.variance, spread.df, evidence)

    def _for_clustered_scores(self, evidence: Evidence, level: float) -> Stratum:
        """Compute the interval for trusted scores from 0 to 1, where no crossed factor is drawn."""
        data = evidence.values
        scores, clusters = data.weighted(evidence.average), data.summary.clusters
        if evidence.target == "new_clusters":
            statistics = ScoreStatistics.of(evidence)
            ends = self._for_new_clusters(statistics, level)
            return Stratum(Interval(scores.mean, *ends), statistics.variance, clusters - 1, evidence)
        variance_of = _stratified_variance if evidence.target == "new_prompts" else generation_variance
        variance, binomial_n = variance_of(data, scores)
        low, high = _wilson_limits(evidence, variance, binomial_n, limits.z_quantile(level), level)
        se, df = np.sqrt(variance), np.array(np.inf)
        if evidence.target == "new_prompts" and np.any(unclustered := evidence.draws_clusters):
            statistics = ScoreStatistics.of(evidence)  # new prompts are new clusters
            ends = self._for_new_clusters(statistics, level)
            low, high = np.where(unclustered, ends, (low, high))
            se, df = np.where(unclustered, np.nan, se), np.where(unclustered, clusters - 1, df)
            variance = np.where(unclustered, statistics.variance, variance)
        return Stratum(Interval(scores.mean, low, high, se), variance, df, evidence)

    def _for_any_values(self, evidence: Evidence, level: float) -> Limits:
        """Return the limits for corrected scores, or for fresh prompts under the same crossed values.

        Wilson's interval narrows towards a bound, but the error of a judge's correction does not, so the
        limits also hold Student's interval. With labels on random prompts, those for new clusters cover
        without it.
        """
        spread = evidence.spread
        if (by_cluster := evidence.draws_clusters).any():
            ends = self._for_new_clusters(ScoreStatistics.of(evidence), level)
        if not by_cluster.all():
            prompts = np.minimum(evidence.observations, spread.df + evidence.clusters)  # and not cells
            quantile = limits.t_quantile(level, spread.df)
            within = _wilson_limits(evidence, spread.variance, prompts, quantile, level)
            ends = tuple(np.where(by_cluster, ends, within)) if by_cluster.any() else within
        applies = (evidence.labels_whole_clusters | ~by_cluster) & (evidence.unlabelled > NO_SPREAD)
        if not applies.any():
            return ends
        half = limits.t_quantile(level, spread.df) * np.sqrt(spread.variance) * applies
        return envelope(ends, limits.wald(np.clip(evidence.mean, 0, 1), half))

    def _for_new_clusters(self, statistics: ScoreStatistics, level: float) -> Limits:
        """Return the limits for the population that the clusters were drawn from."""
        return statistics.outer(level)

    def _for_both_factors(self, evidence: Evidence, level: float) -> Limits:
        """Return the limits for the populations that the clusters and the crossed values were drawn from."""
        return crossed_limits(evidence, level)


class RobustWide(Robust):
    """A much wider form of the default, in case large unseen clusters always fail or always succeed."""

    name = "robust_wide"
    uses = EVERY_DESIGN - {"unbounded"}

    def _for_new_clusters(self, statistics: ScoreStatistics, level: float) -> Limits:
        return statistics.wide(level)

    def _for_both_factors(self, evidence: Evidence, level: float) -> Limits:
        fewer = np.minimum(evidence.clusters, evidence.crossed_values)
        unsampled = unsampled_share_bounds(np.clip(evidence.mean, 0, 1), fewer, level)
        return envelope(crossed_limits(evidence, level), unsampled)


def within_bounds(result: Interval, bounds: Bounds) -> Interval:
    """Clip an interval to the bounds, and withhold one for unbounded scores that show no spread."""
    estimate, low, high = np.clip([result.estimate, result.low, result.high], *bounds)
    result = replace(result, estimate=estimate, low=low, high=high)
    return result.withheld(result.width < NO_SPREAD, ALL_EQUAL) if np.isinf(bounds[1]) else result


def _wilson_limits(
    evidence: Evidence, variance: Floats, binomial_n: Floats, quantile: Floats | float, level: float
) -> Limits:
    """Return Wilson's interval for this variance.

    Graded scores can show far less variance than passes and failures would, so their limits also allow for
    an unsampled share of the `binomial_n` outcomes at either bound.
    """
    mean, graded = np.clip(evidence.mean, 0, 1), evidence.dispersion < 1
    ends = limits.wilson(mean, limits.stabilised_n(mean, variance, binomial_n, evidence.dispersion), quantile)
    if not graded.any():
        return ends
    return tuple(np.where(graded, envelope(ends, unsampled_share_bounds(mean, binomial_n, level)), ends))


def _within_variances(data: Outcomes, scores: Weighted, scatter: Floats) -> Floats:
    """Estimate the variance within each cluster from `scatter`, its sum of squared deviations.

    Clusters of one prompt show no variance, so they get that of all their scores together: p(1-p) at their
    pooled rate p, less what graded scores fall short of it.
    """
    summary = scores.summary
    alone = summary.sizes == 1
    if not alone.any():
        return ratio(scatter, summary.sizes - 1)
    count = alone.sum(axis=-1) + 1
    rate = (dot(summary.totals, alone) + scores.mean) / count
    pooled = rate * (1 - rate) - dot(shortfall_of_clusters(data), alone) / count
    return np.where(alone, np.maximum(pooled, 0)[..., None], ratio(scatter, summary.sizes - 1))


def _stratified_variance(data: Outcomes, scores: Weighted) -> tuple[Floats, Floats]:
    """Estimate the mean's variance over fresh prompts from the same clusters, Σh_g²·s_g²/n_g.

    Also return the effective sample size if all prompts shared one theta.
    """
    variances = _within_variances(data, scores, data.summary.within)
    return dot(scores.shares * scores.weights, variances), scores.effective_prompts


def generation_variance(data: Outcomes, scores: Weighted) -> tuple[Floats, Floats]:
    """Estimate the mean's variance over fresh generations on the same prompts, Σw²·v/K.

    v is the variance of a prompt's generations: as observed if it is known, and else s(1-s)·K/(K-1), which
    is exact for passes and failures. Also return the effective sample size if all prompts shared one theta.
    A prompt with one generation shows no variance of its own, so that of its cluster is an upper bound.
    """
    if not data.repeated:
        return _stratified_variance(data, scores)
    summary, total, trials = data.summary, data.layout.total, data.trials
    once = total(trials == 1)
    of_generations = summary.totals * (1 - summary.means) - shortfall_of_clusters(data)
    scatter = np.where(once == summary.sizes, summary.within, np.maximum(of_generations, 0))
    seen = total(ratio(data.scores * (1 - data.scores) - shortfall_of_prompts(data), trials - 1))
    squared = scores.weights**2
    variance = dot(squared, seen + once * _within_variances(data, scores, scatter))
    return variance, 1 / dot(squared, total(ratio(1, trials)))
