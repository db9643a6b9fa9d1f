"""The default interval and test for a difference."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.core.summary import Weighted
from simkit.estimators.base import EVERY_DESIGN
from simkit.estimators.classical import clustered
from simkit.estimators.classical.independent import clt_variance
from simkit.estimators.evidence import Evidence
from simkit.estimators.few_levels import allowing_for_few_levels
from simkit.estimators.gap_floors import GapFloors, as_many_as_the_heaviest
from simkit.estimators.limits import REFERENCE_LEVEL
from simkit.estimators.paired_tests import NORMAL, Difference, PairedRequest, mcnemar_test
from simkit.estimators.robust import generation_variance, within_bounds
from simkit.estimators.skew import SkewedT, outer_test
from simkit.estimators.spread import levels
from simkit.estimators.suites import Stratum, SuiteAverage


class RobustDifference(Difference):
    """The default: adapts to the design, and allows for unseen clusters in which the models differ."""

    name = "robust"
    built_for = None
    uses = EVERY_DESIGN
    version = 5
    tail_share = 1.0  # where the gap sits in a few clusters, nearly all of its misses fall on one side

    def compute(self, request: PairedRequest) -> Interval:
        if not request.pair.features and request.pair.sizes.max(initial=0) == 1 and request.pair.binary.all():
            return mcnemar_test(request)  # as below, but without sums over clusters of one prompt
        parts = request.pair.by_benchmark
        level = request.level if len(parts) == 1 else REFERENCE_LEVEL
        requests = (
            [request]
            if parts[0] is request.pair
            else [replace(request, pair=part, level=level) for part in parts]
        )
        evidence = Evidence.of_suite([part.models for part in parts], request.target, request.average)
        strata = list(map(_stratum, requests, evidence))
        result = strata[0].interval
        if len(strata) > 1:
            suite = SuiteAverage.of(request.pair.models[0], strata)
            result = allowing_for_few_levels(suite.test(request.level), suite.components, request.level)
        elif evidence[0].draws_crossed:
            result = allowing_for_few_levels(result, strata[0].components, request.level)
        return within_bounds(result, request.pair.bounds)


def _stratum(request: PairedRequest, evidence: Evidence) -> Stratum:
    """Compute the interval and the test on one benchmark, whatever its design."""
    features, target = request.pair.features, request.target
    if not features or (features == {"crossed"} and target == "these_prompts"):
        result = _for_clustered_scores(request, GapFloors.of(evidence, request.gaps))
        se, df = np.nan_to_num(result.se), np.where(np.isnan(result.df), np.inf, result.df)
        if (exact := np.isnan(result.se)).any():  # McNemar's test has no SE
            se = np.where(exact, np.sqrt(clt_variance(request.gaps)), se)
        return Stratum(result, se**2, df, evidence)
    spread = evidence.spread
    tests = [_for_unbounded(evidence)] if "unbounded" in features else _for_crossed_or_corrected(evidence)
    result = outer_test(tests, request.level, np.sqrt(spread.variance), spread.df)
    return Stratum(evidence.withheld_where_too_little(result), spread.variance, spread.df, evidence)


def _for_unbounded(evidence: Evidence) -> SkewedT:
    """Return the test for unbounded scores. If the range has one finite end, either may have a long tail."""
    test = SkewedT.for_unbounded(evidence)
    if evidence.models[0].bounds[0] != 0:
        return test
    return test.allowing_for(*(SkewedT.for_unbounded(evidence.of_model(at), True) for at in (0, 1)))


def _for_crossed_or_corrected(evidence: Evidence) -> list[SkewedT]:
    """Return the test that the design gives, and the floors for each factor that is drawn again."""
    values, spread, outcomes = evidence.values, evidence.spread, evidence.observations
    floors = GapFloors.of(evidence, values.weighted(evidence.average))
    if prompts := values.prompt_layout:  # a prompt that is missed takes all its cells with it
        shares = levels(values, prompts, evidence.average)[0]
        outcomes = np.minimum(outcomes, as_many_as_the_heaviest(shares, np.array(1)))
    else:
        outcomes = np.minimum(outcomes, _heavy_prompts(floors.gaps))
    widened = replace(spread, variance=floors.with_rare_outcomes(spread.variance, outcomes))
    tests = [SkewedT.of(evidence.mean, widened)]
    if evidence.target != "new_clusters":
        return [
            *tests,
            floors.unseen_share(outcomes, np.where(evidence.draws_clusters, evidence.clusters, np.inf)),
        ]
    tests += floors.for_new_levels(floors.gaps, evidence.clusters)
    if crossed := values.crossed_layout:
        by_value = Weighted(values.summary.regrouped(crossed), "micro")
        tests += floors.for_new_levels(by_value, evidence.crossed_values)
    return tests


def _for_clustered_scores(request: PairedRequest, floors: GapFloors) -> Interval:
    """Test a difference of trusted scores from 0 to 1, where no crossed factor is drawn.

    If every prompt is a cluster of its own, new prompts are new clusters.
    """
    pair = request.pair
    unclustered = pair.summary.prompts == pair.summary.clusters
    cases: list[tuple[Any, Callable[[], Interval]]] = [
        (request.target == "these_prompts" and pair.repeated, lambda: _generations_test(request, floors)),
        (unclustered.any() and unclustered & pair.binary, lambda: mcnemar_test(request)),
        (request.target == "new_clusters" or unclustered, lambda: clusters_test(floors, request.level)),
    ]
    return _first_that_applies(cases, lambda: _stratified_test(request, floors))


def _first_that_applies(
    cases: Sequence[tuple[Any, Callable[[], Interval]]], otherwise: Callable[[], Interval]
) -> Interval:
    """Take each benchmark's whole result from the first case whose condition holds for it."""
    if not cases:
        return otherwise()
    (condition, test), *rest = cases
    if np.all(condition):
        return test()
    result = _first_that_applies(rest, otherwise)
    if not np.any(condition):
        return result
    own, names = test(), ("estimate", "low", "high", "se", "df", "p_value")
    return replace(result, **{n: np.where(condition, getattr(own, n), getattr(result, n)) for n in names})


def clusters_test(floors: GapFloors, level: float) -> Interval:
    """Test the gap over new clusters: cr2's test, with the floors for what the clusters drawn may hide."""
    gaps = floors.gaps
    variance, df = clustered.cr2_variance(gaps), clustered.cr2_df(gaps)
    observed = SkewedT.with_slope(gaps.mean, variance, df, np.array(0.0))
    tests = [observed, *floors.for_new_levels(gaps, gaps.summary.clusters)]
    return outer_test(tests, level, np.sqrt(variance), df)


def _stratified_test(request: PairedRequest, floors: GapFloors) -> Interval:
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
    counts = gaps.effective_prompts, _heavy_prompts(gaps)
    slope = floors.slope * ratio(*counts)  # as if the skew were all in the heaviest prompts
    return _test_of_outcomes(floors, dot(parts, variances), df, slope, counts, request.level)


def _heavy_prompts(gaps: Weighted) -> Floats:
    """Count the prompts as `as_many_as_the_heaviest`. Under the micro average that is their number."""
    if gaps.average == "micro":
        return gaps.effective_prompts
    return as_many_as_the_heaviest(gaps.weights, gaps.summary.sizes)


def _generations_test(request: PairedRequest, floors: GapFloors) -> Interval:
    """Test the gap over fresh generations on the same prompts, where the two models' variances add up.

    So do their third cumulants, each of which is taken to be that of a binomial with the model's score.
    """
    scores = [each.weighted(request.gaps.average) for each in request.pair.models]
    (a, n_a), (b, n_b) = map(generation_variance, request.pair.models, scores)
    cumulant = a * (1 - 2 * scores[0].mean) / n_a - b * (1 - 2 * scores[1].mean) / n_b
    slope = floors.dispersion * ratio(cumulant, a + b)
    trials = np.minimum(*(each.trials for each in request.pair.models))
    weights = request.pair.summary.layout.spread(request.gaps.weights)
    counts = np.minimum(n_a, n_b), as_many_as_the_heaviest(ratio(weights, trials), trials)
    return _test_of_outcomes(floors, a + b, NORMAL, slope, counts, request.level)


def _test_of_outcomes(
    floors: GapFloors, variance: Floats, df: Array, slope: Floats, counts: tuple[Floats, Floats], level: float
) -> Interval:
    """Test a mean of independent outcomes, allowing for rare disagreements. The SE is given without that.

    `counts` has the outcomes' effective number, and their number `as_many_as_the_heaviest`.
    """
    outcomes, heavy = counts
    observed = SkewedT.with_slope(floors.gaps.mean, floors.with_rare_outcomes(variance, outcomes), df, slope)
    return outer_test([observed, floors.unseen_share(heavy)], level, np.sqrt(variance), df)
