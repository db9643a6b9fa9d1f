"""Intervals and two-sided tests for the difference between two models, on the prompts that they share."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.errors import check_choice
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.paired import Paired, check_same_design
from simkit.core.settings import setting
from simkit.core.summary import Weighted
from simkit.core.targets import Average, Target
from simkit.estimators import limits
from simkit.estimators.base import EVERY_DESIGN, TOO_FEW_CLUSTERS, ZERO_WIDTH, BuiltIn, fewest
from simkit.estimators.bayes.paired_probit import PRIORS, paired_interval
from simkit.estimators.classical import clustered, regression, two_way
from simkit.estimators.classical.independent import clt_variance
from simkit.estimators.classical.prediction_powered import PredictionPowered
from simkit.estimators.classical.wild_bootstrap import WildTest
from simkit.estimators.evidence import Evidence
from simkit.estimators.gap_floors import floored_spread, hidden_gap, unseen_share_limit
from simkit.estimators.limits import NO_SPREAD, REFERENCE_LEVEL
from simkit.estimators.robust import generation_variance, within_bounds
from simkit.estimators.skew import SkewedT
from simkit.estimators.suites import Stratum, SuiteAverage
from simkit.estimators.usable import run_on_usable

_NORMAL = np.array(np.inf)  # degrees of freedom
_NO_TABLE = "needs one 0/1 outcome for each prompt, all of equal weight: use robust"


@dataclass(frozen=True)
class PairedRequest:
    """Two models, the weighted summary of their per-prompt differences (`gaps`), and what is asked."""

    pair: Paired
    gaps: Weighted
    target: Target
    level: float
    rng: np.random.Generator


class Difference(BuiltIn):
    """The base of the built-in methods for a difference. A subclass defines `compute`."""

    built_for: ClassVar[Target | None] = "new_clusters"

    def __call__(
        self,
        a: Outcomes,
        b: Outcomes,
        *,
        target: Target,
        average: Average,
        confidence_level: float,
        rng: np.random.Generator,
    ) -> Interval:
        """Compute an interval for each pair of benchmarks, withholding it where the data are too few."""
        check_same_design(a, b)
        compute = partial(
            self._compute_where_possible, self.built_for or target, average, confidence_level, rng
        )
        return run_on_usable(self.uses, compute, a, b)

    def _compute_where_possible(
        self,
        target: Target,
        average: Average,
        level: float,
        rng: np.random.Generator,
        a: Outcomes,
        b: Outcomes,
    ) -> Interval:
        pair = Paired(a, b)
        with np.errstate(divide="ignore", invalid="ignore"):
            gaps = Weighted(pair.summary, average)
            result = self.compute(PairedRequest(pair, gaps, target, level, rng))
        clusters = fewest(part.summary.clusters for part in pair.by_benchmark)
        if target == "new_clusters":
            result = result.withheld(clusters < 2, TOO_FEW_CLUSTERS)
        prompts = fewest(part.summary.prompts for part in pair.by_benchmark)
        result = result.withheld(prompts < 2, "needs at least 2 shared prompts")
        if "benchmarks" in a.features:
            result = result.withheld(
                prompts == 0, "the models share no prompt of some benchmark of the suite"
            )
        return result.withheld(pair.summary.prompts == 0, "the models share no prompt")

    def compute(self, request: PairedRequest) -> Interval:
        """Apply the method's formula to every pair of benchmarks, whether or not it has enough data."""
        raise NotImplementedError


def _t_test(request: PairedRequest, variance: Floats, df: Array) -> Interval:
    """Compute the textbook's interval and test, mean ± t·SE.

    At an SE of 0 the interval is a point, and the p-value is 0 unless that point is 0.
    """
    mean, se = request.gaps.mean, np.sqrt(variance)
    half = limits.t_quantile(request.level, df) * se
    p = np.where(se < NO_SPREAD, np.abs(mean) < NO_SPREAD, 2 * special.stdtr(df, -np.abs(mean) / se))
    low, high = limits.wald(mean, half, request.pair.bounds)
    result = Interval(mean, low, high, se, np.where(np.isinf(df), np.nan, df), p_value=p)
    return result.warned(se < NO_SPREAD, ZERO_WIDTH)


def _t_test_or_exact_bound(request: PairedRequest, variance: Floats, df: Array, units: Array) -> Interval:
    """Compute the t-test, but replace it with an exact bound where the SE is 0.

    All `units` then show the same gap d, so at most a share u = 1 - (α/2)^(1/units) of the population differs
    from it. The limits put that share at a gap of -1 or of 1. If the models never disagree, the interval is
    ±u and p = 1.
    """
    result = _t_test(request, variance, df)
    if not np.any(flat := result.se < NO_SPREAD):
        return result
    mean, unseen = result.estimate, unseen_share_limit(request.level, units)
    return replace(
        result,
        low=np.where(flat, np.maximum(mean - unseen * (1 + mean), -1), result.low),
        high=np.where(flat, np.minimum(mean + unseen * (1 - mean), 1), result.high),
        p_value=np.where(flat, np.minimum(2 / (1 + np.abs(mean)) ** units, 1), result.p_value),
        warning="",
    )


def _mcnemar(request: PairedRequest) -> Interval:
    """Compute McNemar's exact test, and an interval that leaves out 0 exactly when the test rejects.

    The gap is (rate of disagreement)·(2π - 1), π being the first model's share of the disagreements. The
    Clopper-Pearson limits of the two factors are combined in quadrature.
    """
    summary, level = request.pair.summary, request.level
    n, discordant, net_wins = summary.prompts, summary.squares.sum(axis=-1), summary.totals.sum(axis=-1)
    rate, share = discordant / n, ratio(discordant + net_wins, 2 * discordant, 0.5)
    least, most = limits.clopper_pearson(rate, n, level)
    ends = []
    for sign, limit in zip((-1, 1), limits.clopper_pearson(share, discordant, level), strict=True):
        tilt = 2 * limit - 1
        rate_reach = np.where(sign * tilt > 0, most - rate, rate - least)
        reach = np.hypot(2 * rate * (limit - share), tilt * rate_reach)
        ends.append(np.clip(net_wins / n + sign * reach, -1, 1))
    fewer = (discordant - np.abs(net_wins)) / 2
    p = np.where(net_wins == 0, 1, np.minimum(2 * special.betainc(discordant - fewer, fewer + 1, 0.5), 1))
    return Interval(net_wins / n, ends[0], ends[1], np.nan, np.nan, p_value=p)


def _select(condition: Array, first: Interval, second: Interval) -> Interval:
    """Take each benchmark's whole result from `first` where the condition holds, and else from `second`."""
    names = ("estimate", "low", "high", "se", "df", "p_value", "reason", "warning")
    return replace(first, **{n: np.where(condition, getattr(first, n), getattr(second, n)) for n in names})


class Unpaired(Difference):
    """Two usual error bars combined, as if the models had seen different prompts."""

    name = "unpaired"
    built_for = "new_prompts"
    uses = frozenset({"unbounded"})
    version = 2

    def compute(self, request: PairedRequest) -> Interval:
        a, b = (clt_variance(each.weighted(request.gaps.average)) for each in request.pair.models)
        return _t_test(request, a + b, _NORMAL)


class PairedClt(Difference):
    """The usual error bar on per-prompt differences, with prompts taken as independent."""

    name = "paired"
    built_for = "new_prompts"
    uses = frozenset({"unbounded"})
    version = 2

    def compute(self, request: PairedRequest) -> Interval:
        return _t_test(request, clt_variance(request.gaps), _NORMAL)


class McNemar(Difference):
    """McNemar's exact test, for single 0/1 outcomes on independent prompts."""

    name = "mcnemar"
    built_for = "new_prompts"

    def compute(self, request: PairedRequest) -> Interval:
        result = replace(_mcnemar(request), estimate=request.gaps.mean)
        return result.withheld(~_is_a_table(request), _NO_TABLE)


@dataclass(frozen=True)
class BayesPaired(Difference):
    """Bowyer et al.'s posterior, for single 0/1 outcomes on independent prompts."""

    name = "bayes_paired"
    built_for = "new_prompts"
    slow = True

    correlation_prior: str = setting("beta", "on (1 + correlation)/2: beta, which is Beta(4,2), or uniform")

    def __post_init__(self) -> None:
        check_choice("correlation_prior", self.correlation_prior, list(PRIORS))

    def compute(self, request: PairedRequest) -> Interval:
        pair, usable = request.pair, _is_a_table(request)
        a, b = (each.scores == 1 for each in pair.models)
        tables = np.count_nonzero([a & b, a & ~b, ~a & b, ~a & ~b & pair.shared], axis=-1) * usable
        result = paired_interval(np.moveaxis(tables, 0, -1), PRIORS[self.correlation_prior], request.level)
        result = replace(result, estimate=np.where(usable, result.estimate, request.gaps.mean))
        return result.withheld(~usable, _NO_TABLE)


def _is_a_table(request: PairedRequest) -> Array:
    """Say for each benchmark whether a 2×2 table of counts describes the two models' results."""
    equal_weights = np.isclose(request.gaps.effective_prompts, request.pair.summary.prompts)
    return np.asarray(request.pair.binary & equal_weights)


class PairedCr0(Difference):
    """Paired and clustered, with Miller's SE and a normal quantile."""

    name = "cr0"
    uses = frozenset({"unbounded"})
    version = 2

    def compute(self, request: PairedRequest) -> Interval:
        return _t_test(request, clustered.cr0_variance(request.gaps), _NORMAL)


class PairedCr1(Difference):
    """Paired and clustered, with the usual correction and a t quantile."""

    name = "cr1"
    uses = frozenset({"unbounded"})
    version = 2

    def compute(self, request: PairedRequest) -> Interval:
        clusters = request.pair.summary.clusters
        return _t_test(request, clustered.cr1_variance(request.gaps), clusters - 1)


class PairedCr2(Difference):
    """Paired and clustered, with Bell and McCaffrey's SE and degrees of freedom."""

    name = "cr2"
    uses = frozenset({"unbounded"})
    version = 2

    def compute(self, request: PairedRequest) -> Interval:
        gaps = request.gaps
        return _t_test(request, clustered.cr2_variance(gaps), clustered.cr2_df(gaps))


class PairedTwoWay(Difference):
    """Paired, with Cameron, Gelbach and Miller's SE by cluster and crossed factor."""

    name = "two_way"
    uses = two_way.TwoWay.uses

    def compute(self, request: PairedRequest) -> Interval:
        a, b = request.pair.models
        variance, df = two_way.two_way_variance(a.scores - b.scores, request.gaps, a)
        return two_way.withheld_without_variance(_t_test(request, variance, df), variance, df)


class PairedPpi(PredictionPowered, Difference):
    """PPI++ on the differences, labelled where both models have gold; prompts are taken as independent."""

    name = "ppi"
    built_for = "new_prompts"

    def compute(self, request: PairedRequest) -> Interval:
        a, b = request.pair.models
        gold = None if a.gold is None or b.gold is None else a.gold - b.gold
        result = self.normal_test(a.scores - b.scores, gold, request.pair.shared, request.gaps, request.level)
        return result.warned(result.width < NO_SPREAD, ZERO_WIDTH)


class PairedWildBootstrap(WildTest, Difference):
    """Paired and clustered, by the restricted wild cluster bootstrap-t."""

    name = "wild_bootstrap"

    def compute(self, request: PairedRequest) -> Interval:
        result = self.inverted_test(request.gaps, request.level, request.rng, request.pair.bounds)
        return result.warned(result.width < NO_SPREAD, ZERO_WIDTH)


class PairedRegression(regression.Regression, Difference):
    """The base of the methods that statsmodels fits to the per-prompt differences."""

    uses = frozenset({"unbounded"})

    def compute(self, request: PairedRequest) -> Interval:
        a, b = request.pair.models
        result = self.wald_test(a.scores - b.scores, request.pair.shared, a.clusters, request.level)
        return regression.clipped_and_checked(result, request.gaps.mean, request.pair.bounds)


class PairedGee(regression.ExchangeableGee, PairedRegression):
    """statsmodels' exchangeable GEE on the differences; slow, and between micro and macro."""

    name = "gee"


class PairedMixedLm(regression.RandomIntercept, PairedRegression):
    """statsmodels' linear mixed model on the differences; slow, and between micro and macro."""

    name = "mixed_lm"


class RobustDifference(Difference):
    """The default: cr2 for new clusters, mcnemar for unclustered 0/1 data; it adapts to the target."""

    name = "robust"
    built_for = None
    uses = EVERY_DESIGN
    version = 4

    def compute(self, request: PairedRequest) -> Interval:
        parts, average = request.pair.by_benchmark, request.gaps.average
        if parts == [request.pair] and not request.pair.features:
            return self._for_clustered_scores(request)
        level = request.level if len(parts) == 1 else REFERENCE_LEVEL
        requests = [
            replace(request, pair=part, gaps=Weighted(part.summary, average), level=level) for part in parts
        ]
        strata = [self._stratum(each) for each in requests]
        if len(strata) == 1:
            return within_bounds(strata[0].interval, request.pair.bounds)
        suite = SuiteAverage.of(request.pair.models[0], strata, request.target, average)
        return within_bounds(suite.test(request.level), request.pair.bounds)

    def _stratum(self, request: PairedRequest) -> Stratum:
        """Compute the interval and the test on one benchmark, whatever its design."""
        features, target = request.pair.features, request.target
        evidence = Evidence(tuple(request.pair.models), target, request.gaps.average)
        if not features or (features == {"crossed"} and target == "these_prompts"):
            result = self._for_clustered_scores(request)
            se, df = np.nan_to_num(result.se), np.where(np.isnan(result.df), np.inf, result.df)
            if (exact := np.isnan(result.se)).any():  # McNemar's test has no SE
                se = np.where(exact, np.sqrt(clt_variance(request.gaps)), se)
            return Stratum(result, se**2, df, evidence.values)
        spread = evidence.spread
        if "unbounded" in features:
            test = SkewedT.for_unbounded(evidence)
        else:
            test = SkewedT.of(evidence.mean, floored_spread(evidence))
        ends = test.limits(request.level)
        result = Interval(evidence.mean, *ends, np.sqrt(spread.variance), spread.df, p_value=test.p_value)
        return Stratum(
            evidence.withheld_where_too_little(result), spread.variance, spread.df, evidence.values
        )

    def _for_clustered_scores(self, request: PairedRequest) -> Interval:
        """Test a difference of trusted scores from 0 to 1, where no crossed factor is drawn."""
        pair, gaps = request.pair, request.gaps
        variance, df = clustered.cr2_variance(gaps), clustered.cr2_df(gaps)
        result = _t_test_or_exact_bound(request, variance, df, pair.summary.clusters)
        result = _apply_agreement_floor(request, result)
        unclustered = pair.summary.prompts == pair.summary.clusters
        if np.any(unclustered):
            result = _select(unclustered & pair.binary, _mcnemar(request), result)
        if request.target != "new_clusters":
            result = _select(unclustered, result, _stratified_test(request))
        if request.target == "these_prompts" and np.any(repeated := pair.repeated):
            result = _select(repeated, _generations_test(request), result)
        return result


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
    return _t_test_with_added_variance(request, a + b, _NORMAL, np.minimum(n_a, n_b))


def _t_test_with_added_variance(request: PairedRequest, variance: Floats, df: Array, n: Floats) -> Interval:
    """Compute the t-test with UNSEEN_OUTCOMES/n² added to the variance, for rare outcomes that were missed.

    `n` is the effective sample size. The SE is reported without the addition, and at an SE of 0 the exact
    bound applies.
    """
    widened = np.where(variance > NO_SPREAD**2, variance + limits.UNSEEN_OUTCOMES / n**2, 0)
    return replace(_t_test_or_exact_bound(request, widened, df, n), se=np.sqrt(variance))


DIFFERENCES: dict[str, type[Difference]] = {
    kind.name: kind
    for kind in (
        *(Unpaired, PairedClt, McNemar, BayesPaired),
        *(PairedPpi, PairedTwoWay),
        *(PairedCr0, PairedCr1, PairedCr2, PairedWildBootstrap, PairedGee, PairedMixedLm, RobustDifference),
    )
}
