"""The named methods for the difference between two models, on the prompts that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from simkit.core.arrays import Array
from simkit.core.errors import check_choice
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.core.targets import Alternative
from simkit.estimators.anytime import AnytimeDifference
from simkit.estimators.base import ZERO_WIDTH
from simkit.estimators.bayes.paired_probit import PRIORS, paired_interval
from simkit.estimators.classical import clustered, regression, two_way
from simkit.estimators.classical.independent import clt_variance
from simkit.estimators.classical.prediction_powered import PredictionPowered
from simkit.estimators.classical.wild_bootstrap import WildTest
from simkit.estimators.limits import NO_SPREAD
from simkit.estimators.paired_tests import NORMAL, Difference, PairedRequest, mcnemar_test, t_test
from simkit.estimators.robust_difference import RobustDifference

_NO_TABLE = (
    "the method needs one 0/1 outcome for each prompt, and prompts of equal weight. Use the default "
    "method, 'robust'"
)


class Unpaired(Difference):
    """Two usual error bars combined, as if the models had seen different prompts."""

    name = "unpaired"
    built_for = "new_prompts"
    uses = frozenset({"unbounded"})
    version = 2

    def compute(self, request: PairedRequest) -> Interval:
        a, b = (clt_variance(each.weighted(request.gaps.average)) for each in request.pair.models)
        return t_test(request, a + b, NORMAL)


class PairedClt(Difference):
    """The usual error bar on per-prompt differences, with prompts taken as independent."""

    name = "paired"
    built_for = "new_prompts"
    uses = frozenset({"unbounded"})
    version = 2

    def compute(self, request: PairedRequest) -> Interval:
        return t_test(request, clt_variance(request.gaps), NORMAL)


class McNemar(Difference):
    """McNemar's exact test, for single 0/1 outcomes on independent prompts."""

    name = "mcnemar"
    built_for = "new_prompts"

    def compute(self, request: PairedRequest) -> Interval:
        result = replace(mcnemar_test(request), estimate=request.gaps.mean)
        return result.withheld(~_is_a_table(request), _NO_TABLE)

    def one_sided_test(
        self, result: Interval, alternative: Alternative, data: Sequence[Outcomes]
    ) -> Interval:
        """Take the binomial tail itself: both tails hold the count observed, so they add up to over 1."""
        a, b = data if alternative == "greater" else data[::-1]
        shared = (a.trials > 0) & (b.trials > 0)
        wins, losses = (np.sum(shared & (x.scores > y.scores), axis=-1) for x, y in ((a, b), (b, a)))
        tail = special.bdtr(losses, wins + losses, 0.5)
        return replace(result, p_value=np.where(np.isnan(result.low), np.nan, tail))


@dataclass(frozen=True)
class BayesPaired(Difference):
    """A Bayesian interval for two correlated pass rates on independent prompts (Bowyer et al. 2025)."""

    name = "bayes_paired"
    built_for = "new_prompts"
    slow = True

    correlation_prior: str = setting(
        "beta",
        "the prior on the correlation between the two models: uniform, or beta to favour positive ones",
    )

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
    """Paired, with the ordinary clustered SE and a normal quantile (Miller 2024)."""

    name = "cr0"
    uses = frozenset({"unbounded"})
    version = 2

    def compute(self, request: PairedRequest) -> Interval:
        return t_test(request, clustered.cr0_variance(request.gaps), NORMAL)


class PairedCr1(Difference):
    """Paired and clustered, with the usual correction and a t quantile."""

    name = "cr1"
    uses = frozenset({"unbounded"})
    version = 2

    def compute(self, request: PairedRequest) -> Interval:
        clusters = request.pair.summary.clusters
        return t_test(request, clustered.cr1_variance(request.gaps), clusters - 1)


class PairedCr2(Difference):
    """Paired and clustered, with Bell and McCaffrey's SE and degrees of freedom."""

    name = "cr2"
    uses = frozenset({"unbounded"})
    version = 2

    def compute(self, request: PairedRequest) -> Interval:
        gaps = request.gaps
        return t_test(request, clustered.cr2_variance(gaps), clustered.cr2_df(gaps))


class PairedTwoWay(Difference):
    """Paired, with an SE that is clustered both by cluster and by the crossed factor."""

    name = "two_way"
    uses = two_way.TwoWay.uses

    def compute(self, request: PairedRequest) -> Interval:
        a, b = request.pair.models
        variance, df = two_way.two_way_variance(a.scores - b.scores, request.gaps, a)
        return two_way.withheld_without_variance(t_test(request, variance, df), variance, df)


class PairedPpi(PredictionPowered, Difference):
    """Corrects a judge's differences where both models have gold labels (PPI++), for independent prompts."""

    name = "ppi"
    built_for = "new_prompts"

    def compute(self, request: PairedRequest) -> Interval:
        a, b = request.pair.models
        gold = None if a.gold is None or b.gold is None else a.gold - b.gold
        result = self.normal_test(a.scores - b.scores, gold, request.pair.shared, request.gaps, request.level)
        return result.warned(result.width < NO_SPREAD, ZERO_WIDTH)


class PairedWildBootstrap(WildTest, Difference):
    """Paired, by the wild cluster bootstrap, which flips the sign of each cluster's deviation at random."""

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
    """A slow regression of the differences that allows for correlation within clusters (statsmodels' GEE)."""

    name = "gee"


class PairedMixedLm(regression.RandomIntercept, PairedRegression):
    """A slow regression of the differences with a random effect for each cluster (statsmodels' MixedLM)."""

    name = "mixed_lm"


DIFFERENCES: dict[str, type[Difference]] = {
    kind.name: kind
    for kind in (
        *(Unpaired, PairedClt, McNemar, BayesPaired),
        *(PairedPpi, PairedTwoWay),
        *(PairedCr0, PairedCr1, PairedCr2, PairedWildBootstrap, PairedGee, PairedMixedLm, RobustDifference),
        AnytimeDifference,
    )
}
