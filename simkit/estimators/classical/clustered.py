"""Cluster-robust standard errors, and Korn and Graubard's interval on top of them.

With h_g a cluster's share of the weight, its residual is e_g = h_g·(cluster mean - m).
"""

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.summary import Weighted
from simkit.core.units import Bounds
from simkit.estimators import limits
from simkit.estimators.base import Estimator, Request


def cr0_variance(scores: Weighted) -> Floats:
    """Estimate the mean's variance as Σe_g² (Miller 2024, appendix)."""
    return dot(scores.squared_gaps, scores.shares**2)


def cr1_variance(scores: Weighted) -> Floats:
    """Estimate the mean's variance as Σe_g²·G/(G-1), for G clusters."""
    clusters = scores.summary.clusters
    return cr0_variance(scores) * ratio(clusters, clusters - 1, np.nan)


def cr2_variance(scores: Weighted) -> Floats:
    """Estimate the mean's variance as Σe_g²/(1-h_g) (Bell and McCaffrey 2002)."""
    return dot(scores.squared_gaps, _cr2_weights(scores.shares))


def cr2_df(scores: Weighted) -> Floats:
    """Compute Satterthwaite's degrees of freedom for `cr2_variance`."""
    return df_of_shares(scores.shares)


def df_of_shares(shares: Floats) -> Floats:
    """Compute cr2's degrees of freedom from the clusters' shares h of the weight. Equal ones give G - 1.

    With v = h²/(1-h), 1/df = Σh² + (Σv)² - Σv². The last two terms are summed as 2·Σ_{g<j} v_g·v_j, so that
    nothing cancels.
    """
    weights = _cr2_weights(shares)
    cross = dot(weights[..., 1:], np.cumsum(weights, axis=-1)[..., :-1])
    return ratio(1, dot(shares, shares) + 2 * cross, np.nan)


def _cr2_weights(shares: Floats) -> Floats:
    """Return h²/(1-h), the weight that cr2 gives to each cluster mean's squared deviation."""
    return ratio(shares**2, 1 - shares, np.nan)


def effective_n(mean: Floats, variance: Floats, most: Floats) -> Floats:
    """Return the number of independent 0/1 prompts whose mean has this variance, but at most `most`."""
    binomial = mean * (1 - mean)
    return np.where(binomial > 0, np.minimum(most, ratio(binomial, variance, np.inf)), most)


def _t_interval(scores: Weighted, variance: Floats, df: Array, level: float, bounds: Bounds) -> Interval:
    """Build the interval mean ± t·SE, clipped to the bounds."""
    se = np.sqrt(variance)
    return Interval(scores.mean, *limits.wald(scores.mean, limits.t_quantile(level, df) * se, bounds), se, df)


class Cr0(Estimator):
    """The ordinary clustered SE with a normal quantile (Miller 2024); too narrow with few clusters."""

    name = "cr0"
    built_for = "new_clusters"
    uses = frozenset({"unbounded"})

    def compute(self, data: Outcomes, request: Request) -> Interval:
        scores = data.weighted(request.average)
        se = np.sqrt(cr0_variance(scores))
        half = limits.z_quantile(request.level) * se
        return Interval(scores.mean, *limits.wald(scores.mean, half, data.bounds), se)


class Cr1(Estimator):
    """The clustered SE with the usual correction for few clusters, and a t quantile."""

    name = "cr1"
    built_for = "new_clusters"
    uses = frozenset({"unbounded"})

    def compute(self, data: Outcomes, request: Request) -> Interval:
        scores = data.weighted(request.average)
        return _t_interval(
            scores, cr1_variance(scores), data.summary.clusters - 1, request.level, data.bounds
        )


class Cr2(Estimator):
    """Bell and McCaffrey's clustered SE, which also corrects for unequal clusters."""

    name = "cr2"
    built_for = "new_clusters"
    uses = frozenset({"unbounded"})

    def compute(self, data: Outcomes, request: Request) -> Interval:
        scores = data.weighted(request.average)
        return _t_interval(scores, cr2_variance(scores), cr2_df(scores), request.level, data.bounds)


class KornGraubard(Estimator):
    """The exact binomial interval, on the effective number of prompts that the clustered SE implies."""

    name = "korn_graubard"
    built_for = "new_clusters"

    def compute(self, data: Outcomes, request: Request) -> Interval:
        scores, summary, level = data.weighted(request.average), data.summary, request.level
        n = effective_n(scores.mean, cr1_variance(scores), summary.prompts)
        df = summary.clusters - 1
        n = n * (limits.t_quantile(level, summary.prompts - 1) / limits.t_quantile(level, df)) ** 2
        return Interval(scores.mean, *limits.clopper_pearson(scores.mean, n, level), df=df)
