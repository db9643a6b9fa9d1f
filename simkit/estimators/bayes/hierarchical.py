"""The hierarchical Beta-binomial model: theta_g ~ Beta(μc, (1-μ)c) and k_g ~ Binomial(n_g, theta_g)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio, slices
from simkit.core.errors import check_pair
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.estimators import limits
from simkit.estimators.base import Estimator, Request
from simkit.estimators.bayes.likelihood import MOST_TRIALS
from simkit.estimators.bayes.quadrature import USUAL_TAIL, GridPosterior, Prior, posteriors

UNRESOLVED = (
    "the posterior could not be integrated accurately. Use milder priors, or the default method, 'robust'"
)
MISFIT = (
    "the fitted mean is far from the observed score. That happens when a cluster's size goes with its "
    "difficulty, or when the clusters' scores do not follow a Beta distribution. Use the default method, "
    "'robust'"
)
_MISFIT_WIDTHS = 0.3  # a judgement: warn if the estimate is this many widths from the observed score
# Pseudo-counts that pull φ towards 1 and prompt_icc towards 0, the cautious ends. Both are judgements.
_DISPERSION_PULL, _PROMPT_ICC_PULL = 0.5, 1
_CELLS = 2**19  # benchmarks × clusters at a time, to bound memory
_WEAKEST_PRIOR = 0.1  # below it the tails outrun floating point


@dataclass(frozen=True)
class Hierarchical(Estimator):
    """A Bayesian fit that assumes that the clusters' true scores follow a Beta distribution."""

    name = "hierarchical"
    built_for = None

    mean_prior: tuple[float, float] = setting((0.5, 0.5), "the Beta prior on the population mean")
    icc_prior: tuple[float, float] = setting(
        (1.0, 3.0), "the Beta prior on the correlation within a cluster (icc)"
    )
    concentration_prior: tuple[float, float] | None = setting(
        None, "[shape,rate] of a Gamma prior on 1/icc - 1, in place of icc_prior"
    )

    def __post_init__(self) -> None:
        optional = [] if self.concentration_prior is None else ["concentration_prior"]
        for name in ("mean_prior", "icc_prior", *optional):
            object.__setattr__(self, name, check_pair(name, getattr(self, name), _WEAKEST_PRIOR))

    def compute(self, data: Outcomes, request: Request) -> Interval:
        if request.target == "new_clusters":
            result = self._population_interval(data, request.level)
        else:
            result = self._same_clusters_interval(data, request)
        gap = np.abs(result.estimate - data.mean(request.average))
        result = result.warned(gap > _MISFIT_WIDTHS * result.width, MISFIT)
        return result.withheld(np.isnan(result.low), UNRESOLVED)

    def _same_clusters_interval(self, data: Outcomes, request: Request) -> Interval:
        """Return the interval for `new_prompts` or `these_prompts`: the Beta with the posterior's moments.

        With one prompt in each cluster, the variance between clusters cannot be told from that between
        prompts. With one generation too, neither can be told from chance. The interval for μ is then used,
        since it holds however the variance is split.
        """
        fresh = request.target == "new_prompts"
        mean, variance = (self._new_prompts_moments if fresh else self._these_prompts_moments)(data, request)
        found = np.array([mean, *limits.matched_beta(mean, variance, request.level)])
        units = data.summary.prompts if fresh else data.trials.sum(axis=-1)
        if np.any(unidentified := units == data.summary.clusters):
            population = self._population_interval(data, request.level)
            found = np.where(unidentified, [population.estimate, population.low, population.high], found)
        return Interval(*found)

    def _fits(
        self, successes: Floats, sizes: Floats, tail: float = USUAL_TAIL
    ) -> Iterator[tuple[Array, Array, GridPosterior]]:
        """Fit the benchmarks in groups, yielding their rows, which of them are resolved, and their posterior.

        Benchmarks with no results, or with too many trials in a cluster, are skipped.
        """
        prior = Prior(self.mean_prior, self.icc_prior, self.concentration_prior)
        usable = np.flatnonzero(sizes.any(axis=-1) & (sizes.max(axis=-1) <= MOST_TRIALS))
        for rows in slices(len(usable), _CELLS // max(sizes.shape[-1], 64)):
            part = usable[rows]
            for some, resolved, posterior in posteriors(successes[part], sizes[part], prior, tail):
                if resolved.any():
                    yield part[some], resolved, posterior

    def _population_interval(self, data: Outcomes, level: float) -> Interval:
        """Return the posterior median and equal-tailed limits of μ. One cached fit serves both averages."""
        if (self, level) not in data.memo:
            data.memo[self, level] = self._population_quantiles(data, level)
        return Interval(*data.memo[self, level].copy())

    def _population_quantiles(self, data: Outcomes, level: float) -> Floats:
        """Compute μ's median, lower limit and upper limit, stacked on a new first axis. NaN is unresolved."""
        successes, sizes = _effective_counts(data)
        chances = np.array([0.5, (1 - level) / 2, (1 + level) / 2])
        found = np.full((3, len(sizes)), np.nan)
        for some, resolved, posterior in self._fits(successes, sizes, min(chances[1], USUAL_TAIL)):
            found[:, some[resolved]] = posterior.quantiles(chances)[:, resolved]
        return found.reshape(3, *data.shape[:-1])

    def _cluster_thetas(self, data: Outcomes, shares: Floats) -> tuple[Floats, Floats]:
        """Compute each cluster theta's posterior mean, and the posterior variance of Σ shares·theta_g."""
        successes, sizes = _effective_counts(data)
        shape = data.summary.totals.shape
        shares = np.broadcast_to(shares, shape).reshape(sizes.shape)
        thetas, variance = np.full(sizes.shape, np.nan), np.full(len(sizes), np.nan)
        for some, resolved, posterior in self._fits(successes, sizes):
            found = _theta_moments(posterior, successes[some], sizes[some], shares[some])
            thetas[some[resolved]], variance[some[resolved]] = (values[resolved] for values in found)
        return thetas.reshape(shape), variance.reshape(shape[:-1])

    def _new_prompts_moments(self, data: Outcomes, request: Request) -> tuple[Floats, Floats]:
        """Compute the posterior mean and variance of the weighted mean of the clusters' thetas."""
        shares = data.weighted(request.average).shares
        thetas, variance = self._cluster_thetas(data, shares)
        return dot(shares, thetas), variance

    def _these_prompts_moments(self, data: Outcomes, request: Request) -> tuple[Floats, Floats]:
        """Compute the posterior mean and variance of the weighted mean of the prompts' thetas.

        Given theta_g, theta_i ~ Beta(d·theta_g + k_i, d·(1-theta_g) + K_i - k_i), with d = 1/prompt_icc - 1.
        """
        if not data.repeated:
            return self._new_prompts_moments(data, request)
        weights, icc = data.weights(request.average), _prompt_icc(data)[..., None]
        own = ratio(data.trials * icc, 1 + (data.trials - 1) * icc)
        shares = data.layout.total(weights * (1 - own))
        thetas, between = self._cluster_thetas(data, shares)
        theta = own * data.scores + (1 - own) * data.layout.spread(thetas)
        within = theta * (1 - theta) * icc / (1 + data.trials * icc)
        return dot(weights, theta), between + dot(weights**2, within)


def _theta_moments(
    posterior: GridPosterior, successes: Floats, sizes: Floats, shares: Floats
) -> tuple[Floats, Floats]:
    """Compute each theta_g's mean, and the variance of Σ shares·theta_g, over a posterior of μ and c.

    Given μ and c, theta_g ~ Beta(μc + k, (1-μ)c + n - k). The law of total variance averages over them.
    """
    chance, mean, spread = posterior.by_concentration()
    thetas = np.zeros(sizes.shape)
    totals, variances = np.zeros((2, *chance.shape))
    for node, c in enumerate(posterior.grid.concentration):
        pull = c / (c + sizes)
        theta = pull * mean[:, node, None] + successes / (c + sizes)
        own = np.maximum(theta * (1 - theta) - pull**2 * spread[:, node, None], 0) / (c + sizes + 1)
        thetas += chance[:, node, None] * theta
        totals[:, node] = dot(shares, theta)
        variances[:, node] = dot(shares**2, own) + dot(shares, pull) ** 2 * spread[:, node]
    return thetas, dot(chance, variances + (totals - dot(chance, totals)[:, None]) ** 2)


def _variance_parts(data: Outcomes) -> tuple[Floats, Floats]:
    """Estimate φ·Σtheta_g(1-theta_g) and (1-φ)·Σtheta_g(1-theta_g) without bias.

    The sums run over the prompts that are not alone in a cluster. φ is the variance of a prompt's score
    within its cluster, as a share of a single 0/1 outcome's.
    """
    summary = data.summary
    scatter = dot(summary.within, ratio(summary.sizes, summary.sizes - 1))
    return scatter, dot(np.maximum(summary.totals - summary.squares, 0), summary.sizes > 1)


def _effective_counts(data: Outcomes) -> tuple[Floats, Floats]:
    """Convert each cluster to the binomial successes and trials that have its mean and variance.

    Both are (benchmarks, clusters). For single 0/1 outcomes they are the plain counts.
    """
    summary = data.summary
    successes, sizes = summary.totals, summary.sizes
    if data.repeated or (summary.squares != summary.totals).any():
        sizes = np.rint(sizes / _dispersion(data) + 1e-9)
        successes = np.round(summary.means * sizes, 9)
    clusters = successes.shape[-1]
    return successes.reshape(-1, clusters), np.broadcast_to(sizes, successes.shape).reshape(-1, clusters)


def _dispersion(data: Outcomes) -> Floats:
    """Estimate each cluster's φ, pooled over the benchmark and pulled towards 1 while few prompts vary.

    A cluster of 0/1 generations has at least their binomial noise, mean(1/K), however smooth the others are.
    When every prompt is its own cluster that is all the noise there is; it is then averaged over the prompts,
    so that generations do not act as weights.
    """
    summary, total = data.summary, data.layout.total
    scatter, smoothing = _variance_parts(data)
    pooled = (scatter + _DISPERSION_PULL) / (scatter + smoothing + _DISPERSION_PULL)
    noise = total(ratio(1, data.trials))
    binary = total(data.successes % 1) == 0
    by_cluster = np.maximum(pooled[..., None], binary * ratio(noise, summary.sizes))
    shared = ratio(noise.sum(axis=-1), summary.prompts, 1)
    return np.where((summary.prompts == summary.clusters)[..., None], shared[..., None], by_cluster)


def _prompt_icc(data: Outcomes) -> Floats:
    """Estimate the correlation between generations on one prompt, within a cluster.

    It solves 1-φ = (1 - prompt_icc)(1 - 1/K), and is pulled towards 0, where the interval is widest.
    """
    summary = data.summary
    scatter, smoothing = _variance_parts(data)
    shared = summary.sizes > 1
    repeats = data.layout.total(ratio(data.trials - 1, data.trials))
    most = (scatter + smoothing) * ratio(dot(repeats, shared), dot(summary.sizes, shared))
    return np.maximum(1 - (smoothing + _PROMPT_ICC_PULL) / (most + _PROMPT_ICC_PULL), 0)
