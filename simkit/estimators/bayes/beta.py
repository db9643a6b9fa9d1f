"""Intervals from conjugate Beta posteriors, which ignore clusters."""

from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio, slices
from simkit.core.errors import check_pair
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.estimators import limits
from simkit.estimators.base import Estimator, Request
from simkit.estimators.bayes.hierarchical import UNRESOLVED
from simkit.estimators.bayes.theta_prior import check_prior
from simkit.estimators.bayes.thetas import Thetas

_PRIOR_PULLS = (
    "the prior on each prompt pulls the estimate well away from the observed score, and more prompts will "
    "not cure that. Use the default method, 'robust', with the target 'these_prompts' (fresh answers to "
    "the same prompts)"
)
ONE_GENERATION = (
    "one generation for each prompt cannot show how the chance of success varies between prompts. Use the "
    "default method, 'robust'"
)
UNEQUAL_GENERATIONS = (
    "the method pools all answers, so prompts with more generations count for more. Use the default "
    "method, 'robust'"
)
_CELLS = 2**16  # benchmarks × prompts at a time, to bound memory
# The posterior SDs by which a prior may move the score without a warning. Both are judgements.
_MOST_FIXED_PULL, _MOST_LEARNED_PULL = 0.5, 2


@dataclass(frozen=True)
class BetaPooled(Estimator):
    """A Beta posterior that gives all prompts the same chance of success, with independent generations."""

    name = "beta_pooled"
    built_for = "these_prompts"

    prior: tuple[float, float] = setting((1.0, 1.0), "the Beta prior on the chance of success")

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", check_pair("prior", self.prior, 0, "(]"))

    def compute(self, data: Outcomes, request: Request) -> Interval:
        """Return the interval of the posterior Beta(a + Σk, b + Σ(K-k)).

        Under the macro average, the counts are weighted and then scaled to Kish's effective sample size.
        """
        weights = data.weights(request.average)
        scaled = weights * ratio(dot(weights, data.trials), dot(weights**2, data.trials))[..., None]
        a = self.prior[0] + dot(scaled, data.successes)
        b = self.prior[1] + dot(scaled, data.trials - data.successes)
        mean = np.where(data.summary.prompts > 0, a / (a + b), np.nan)
        result = Interval(mean, *limits.beta(a, b, request.level))
        unequal = ((data.trials > 0) & (data.trials < data.trials.max(axis=-1, keepdims=True))).any(axis=-1)
        return result.warned(unequal, UNEQUAL_GENERATIONS)


@dataclass(frozen=True)
class BetaBinomial(Estimator):
    """A fixed or learned Beta prior on each prompt's chance of success (Longjohn et al. 2025)."""

    name = "beta_binomial"
    built_for = "these_prompts"
    version = 2

    prior: tuple[float, float] | str = setting(
        (1.0, 1.0), "the Beta prior on each prompt's chance of success, or learned to fit it to the data"
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", check_prior(self.prior))

    def compute(self, data: Outcomes, request: Request) -> Interval:
        """Return the posterior interval of the weighted mean of the prompts' thetas."""
        by_prompt = data.successes, data.trials, data.weights(request.average)
        rows = [each.reshape(-1, data.shape[-1]) for each in by_prompt]
        found = np.full((4, len(rows[0])), np.nan)
        for part in slices(len(rows[0]), _CELLS // data.shape[-1]):
            successes, trials, weights = (each[part] for each in rows)
            score = Thetas(successes, trials, check_prior(self.prior)).mean(weights)
            found[:, part] = score.mean, *score.limits(request.level), score.variance
        mean, low, high, variance = found.reshape(4, *data.shape[:-1])
        result = Interval(np.where(data.summary.prompts > 0, mean, np.nan), low, high)
        result = result.withheld(np.isnan(low), UNRESOLVED)
        if learned := self.prior == "learned":
            result = result.warned(data.trials.max(axis=-1) == 1, ONE_GENERATION)
        pulled = prior_pulls_too_far(mean, variance, data.mean(request.average), learned)
        return result.warned(pulled, _PRIOR_PULLS)


def prior_pulls_too_far(mean: Floats, variance: Floats, observed: Floats, learned: bool) -> Array:
    """Say whether the prior has pulled the posterior mean too far from the observed score.

    A learned prior moves the score only by how it weights prompts, so it is allowed a larger pull.
    """
    most = _MOST_LEARNED_PULL if learned else _MOST_FIXED_PULL
    return np.asarray(np.abs(mean - observed) > np.sqrt(variance) * most)
