"""The default interval and test for a difference."""

from dataclasses import replace

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.estimators import limits
from simkit.estimators.base import EVERY_DESIGN
from simkit.estimators.classical import clustered
from simkit.estimators.classical.independent import clt_variance
from simkit.estimators.evidence import Evidence
from simkit.estimators.few_levels import allowing_for_few_levels
from simkit.estimators.gap_floors import floored_spread, hidden_gap, unseen_share_limit
from simkit.estimators.limits import NO_SPREAD, REFERENCE_LEVEL
from simkit.estimators.paired_tests import NORMAL, Difference, PairedRequest, mcnemar_test, t_test
from simkit.estimators.robust import generation_variance, within_bounds
from simkit.estimators.skew import SkewedT
from simkit.estimators.suites import Stratum, SuiteAverage


class RobustDifference(Difference):
    """The default: cr2 for new clusters, mcnemar for unclustered 0/1 data; it adapts to the target."""

    name = "robust"
    built_for = None
    uses = EVERY_DESIGN
    version = 4

    def compute(self, request: PairedRequest) -> Interval:
        if not request.pair.features:
            return self._for_clustered_scores(request)
        parts = request.pair.by_benchmark
        level = request.level if len(parts) == 1 else REFERENCE_LEVEL
        requests = [replace(request, pair=part, level=level) for part in parts]
        evidence = Evidence.of_suite([part.models for part in parts], request.target, request.average)
        strata = list(map(self._stratum, requests, evidence))
        result = strata[0].interval
        if len(strata) > 1:
            suite = SuiteAverage.of(request.pair.models[0], strata)
            result = allowing_for_few_levels(suite.test(request.level), suite.components, request.level)
        elif evidence[0].draws_crossed:
            result = allowing_for_few_levels(result, strata[0].components, request.level)
        return within_bounds(result, request.pair.bounds)

    def _stratum(self, request: PairedRequest, evidence: Evidence) -> Stratum:
        """Compute the interval and the test on one benchmark, whatever its design."""
        features, target = request.pair.features, request.target
        if not features or (features == {"crossed"} and target == "these_prompts"):
            result = self._for_clustered_scores(request)
            se, df = np.nan_to_num(result.se), np.where(np.isnan(result.df), np.inf, result.df)
            if (exact := np.isnan(result.se)).any():  # McNemar's test has no SE
                se = np.where(exact, np.sqrt(clt_variance(request.gaps)), se)
            return Stratum(result, se**2, df, evidence)
        spread = evidence.spread
        if "unbounded" in features:
            test = SkewedT.for_unbounded(evidence)
            if evidence.models[0].bounds[0] == 0:
                test = test.allowing_for(
                    *(SkewedT.for_unbounded(evidence.of_model(at), True) for at in (0, 1))
                )
        else:
            test = SkewedT.of(evidence.mean, floored_spread(evidence))
        ends = test.limits(request.level)
        result = Interval(evidence.mean, *ends, np.sqrt(spread.variance), spread.df, p_value=test.p_value)
        return Stratum(evidence.withheld_where_too_little(result), spread.variance, spread.df, evidence)

    def _for_clustered_scores(self, request: PairedRequest) -> Interval:
        """Test a difference of trusted scores from 0 to 1, where no crossed factor is drawn."""
        pair, gaps = request.pair, request.gaps
        variance, df = clustered.cr2_variance(gaps), clustered.cr2_df(gaps)
        result = _t_test_or_exact_bound(request, variance, df, pair.summary.clusters)
        result = _apply_agreement_floor(request, result)
        unclustered = pair.summary.prompts == pair.summary.clusters
        if np.any(unclustered):
            result = _select(unclustered & pair.binary, mcnemar_test(request), result)
        if request.target != "new_clusters":
            result = _select(unclustered, result, _stratified_test(request))
        if request.target == "these_prompts" and np.any(repeated := pair.repeated):
            result = _select(repeated, _generations_test(request), result)
        return result


def _select(condition: Array, first: Interval, second: Interval) -> Interval:
    """Take each benchmark's whole result from `first` where the condition holds, and else from `second`."""
    names = ("estimate", "low", "high", "se", "df", "p_value", "reason", "warning")
    return replace(first, **{n: np.where(condition, getattr(first, n), getattr(second, n)) for n in names})


def _t_test_or_exact_bound(request: PairedRequest, variance: Floats, df: Array, units: Array) -> Interval:
    """Compute the t-test, but replace it with an exact bound where the SE is 0.

    All `units` then show the same gap d, so at most a share u = 1 - (α/2)^(1/units) of the population differs
    from it. The limits put that share at a gap of -1 or of 1. If the models never disagree, the interval is
    ±u and p = 1.
    """
    result = t_test(request, variance, df)
    if not np.any(flat := result.se < NO_SPREAD):
        return result
    mean, unseen = result.estimate, unseen_share_limit(request.level, units)
    return replace(
        result,
        low=np.where(flat, np.maximum(mean - unseen * (1 + mean), -1), result.low),
        high=np.where(flat, np.minimum(mean + unseen * (1 - mean), 1), result.high),
        p_value=np.where(flat, np.minimum(2 * (1 + np.abs(mean)) ** -units, 1), result.p_value),
        warning="",
    )


def _apply_agreement_floor(request: PairedRequest, result: Interval) -> Interval:
    """Widen an interval to a minimum half-width if the models agree throughout some clusters.

    Such clusters hide how large a gap can be, and cr2 is then too narrow. If D of the G clusters show a
    disagreement, and d_g is a cluster's mean gap, the half-width is at least

        (1 - D/G) · (Σ|d_g| + 1)/(D + 1) · (1 - (α/2)^(1/G)).

    The last factor is the exact bound for models that never disagree. The middle one is the mean size of the
    gaps seen, with one more gap of 1. The p-value is raised to agree with the interval.
    """
    summary, mean = request.pair.summary, request.gaps.mean
    scale = hidden_gap(summary)
    half = scale * unseen_share_limit(request.level, summary.clusters)
    p = 2 * np.maximum(1 - ratio(np.abs(mean), scale, 1), 0) ** summary.clusters
    return replace(
        result,
        low=np.clip(mean - half, -1, result.low),
        high=np.clip(mean + half, result.high, 1),
        p_value=np.clip(p, result.p_value, 1),
    )


def _stratified_test(request: PairedRequest) -> Interval:
    """Test the gap over fresh prompts from the same clusters, with the variance Σh_g²·s_g²/n_g.

    The degrees of freedom are Satterthwaite's for equal variances. Clusters of one prompt show no variance,
    so their pooled mean square serves as an upper bound.
    """
    gaps, summary = request.gaps, request.pair.summary
    alone = summary.sizes == 1
    mean_square = summary.squares.sum(axis=-1) / summary.prompts
    bound = (dot(summary.squares, alone) + mean_square) / (alone.sum(axis=-1) + 1)
    variances = np.where(alone, bound[..., None], ratio(summary.within, summary.sizes - 1))
    parts = gaps.shares * gaps.weights
    free = np.where(alone, alone.sum(axis=-1, keepdims=True) + 1, summary.sizes - 1)
    df = parts.sum(axis=-1) ** 2 / ratio(parts**2, free).sum(axis=-1)
    return _t_test_with_added_variance(request, dot(parts, variances), df, gaps.effective_prompts)


def _generations_test(request: PairedRequest) -> Interval:
    """Test the gap over fresh generations on the same prompts, where the two models' variances add up."""
    average = request.gaps.average
    (a, n_a), (b, n_b) = (generation_variance(each, each.weighted(average)) for each in request.pair.models)
    return _t_test_with_added_variance(request, a + b, NORMAL, np.minimum(n_a, n_b))


def _t_test_with_added_variance(request: PairedRequest, variance: Floats, df: Array, n: Floats) -> Interval:
    """Compute the t-test with UNSEEN_OUTCOMES/n² added to the variance, for rare outcomes that were missed.

    `n` is the effective sample size. The SE is reported without the addition, and at an SE of 0 the exact
    bound applies.
    """
    widened = np.where(variance > NO_SPREAD**2, variance + limits.UNSEEN_OUTCOMES / n**2, 0)
    return replace(_t_test_or_exact_bound(request, widened, df, n), se=np.sqrt(variance))
