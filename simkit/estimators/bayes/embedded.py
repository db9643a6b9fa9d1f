"""`bhm_esc`: the score over clusters found in the prompts' embeddings (Llewellyn et al. 2025)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from simkit.clustering.posterior import PartitionPosterior
from simkit.clustering.priors import COUNT_PRIORS, Priors, count_log_prior
from simkit.clustering.tree import LINKAGES, Tree
from simkit.clustering.vectors import check_count, checked_vectors, unit_rows
from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError, check_choice, check_number, check_pair
from simkit.core.interval import Interval
from simkit.core.moments import ScoreMixture
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.core.targets import Average, Target
from simkit.estimators.base import NO_RESULT, BuiltIn
from simkit.estimators.bayes.beta import prior_pulls_too_far
from simkit.estimators.usable import run_on_usable

PRESETS = {"default": Priors("gaps", None, None), "paper": Priors("paper", (1.0, 1.0), 0.0)}
LEAST_CHANCE = 1e-6  # a judgement: counts of clusters with less posterior mass than this in all are dropped
_WEAKEST_PRIOR = 0.05  # the least that a parameter of `rate_prior` may be; a judgement
_PRIOR_PULLS = (
    "the fixed prior on each cluster's success rate pulls the estimate away from the observed score by "
    "more than half its posterior standard deviation. Use the default preset, which learns the prior from "
    "the data"
)


@dataclass(frozen=True)
class ClusterModel(BuiltIn):
    """The base of methods that give each cluster a rate, and average over the ways to cut a tree."""

    built_for = "new_prompts"

    preset: str = setting(
        "default",
        "the set of priors: default, or paper for Llewellyn et al.'s, which are known only from a summary",
    )
    rate_prior: Any = setting(
        None, "[a,b] of a Beta prior on the clusters' scores, or learned (the default preset's choice)"
    )
    prompt_icc: Any = setting(
        None,
        "the correlation between two answers to one prompt, within a cluster, or learned "
        "(the default preset's choice)",
    )

    def __post_init__(self) -> None:
        check_choice("preset", self.preset, list(PRESETS))
        if not _is_unset_or_learned(self.rate_prior):
            object.__setattr__(self, "rate_prior", check_pair("rate_prior", self.rate_prior, _WEAKEST_PRIOR))
        if not _is_unset_or_learned(self.prompt_icc):
            object.__setattr__(self, "prompt_icc", check_number("prompt_icc", self.prompt_icc, 0, 1, "[)"))

    @property
    def priors(self) -> Priors:
        """The preset's priors, overridden by any settings that were given. None stands for learned."""
        preset = PRESETS[self.preset]
        rate, spread = (
            usual if own is None else None if own == "learned" else own
            for own, usual in ((self.rate_prior, preset.rate), (self.prompt_icc, preset.prompt_icc))
        )
        return Priors(getattr(self, "count_prior", None) or preset.count, rate, spread)  # type: ignore[arg-type]

    def fit(self, tree: Tree, data: Outcomes, log_prior: Floats | None = None) -> "ClusterFit":
        """Fit one model's results on every cut of the tree.

        `log_prior`, over the number of clusters, takes the place of the method's own prior on it.
        """
        log_prior = count_log_prior(self.priors.count, tree) if log_prior is None else log_prior
        posterior = PartitionPosterior(tree, data.successes, data.trials, self.priors, log_prior)
        return ClusterFit(posterior, data, self.priors)


def _is_unset_or_learned(value: Any) -> bool:
    """Say whether a setting is None or "learned", rather than numbers."""
    return value is None or (isinstance(value, str) and value == "learned")


@dataclass(frozen=True, eq=False)
class ClusterFit:
    """One model's posterior over the cuts of a tree, with the data and priors that it came from."""

    posterior: PartitionPosterior
    data: Outcomes
    priors: Priors

    def interval(self, average: Average, level: float, chances: Floats | None = None) -> Interval:
        """Return the score's posterior interval, averaged over the number of clusters.

        `chances`, one for each number of clusters, take the place of this model's own posterior on it.
        """
        chances = self.posterior.chances if chances is None else chances
        score = self._score_posterior(average, chances)
        result = Interval(score.mean, *score.limits(level))
        if self.priors.rate is None:
            return result
        micro = self._score_posterior("micro", chances)
        pulled = prior_pulls_too_far(micro.mean, micro.variance, self.data.mean(), learned=False)
        return result.warned(pulled, _PRIOR_PULLS)

    def _score_posterior(self, average: Average, chances: Floats) -> ScoreMixture:
        """Build the score's posterior, as a mixture over the plausible numbers of clusters."""
        mean, variance, third = self.posterior.score_moments(average)
        if self.priors.prompt_icc is None:
            shortfall = np.maximum(self._independent_variance() - variance, 0)
            variance = variance + self._singleton_share() * shortfall
        held = chances > LEAST_CHANCE / len(chances)
        return ScoreMixture(chances[held] / chances[held].sum(), mean[held], variance[held], third[held])

    def _singleton_share(self) -> Floats:
        """Return the share of prompts that are alone in their cluster, for each number of clusters.

        A cluster of one cannot separate the prompt's variation from the cluster's. So the score's variance is
        moved by this share towards that for independent prompts.
        """
        tree, present = self.posterior.tree, (self.data.trials > 0).astype(float)
        is_singleton = (tree.node_totals(present) == 1).astype(float)
        return np.asarray(np.cumsum(tree.splits @ is_singleton) / present.sum())

    def _independent_variance(self) -> float:
        """Estimate the variance of the observed score if the prompts were independent."""
        scores = self.data.scores[self.data.trials > 0]
        return float(scores.var() / max(len(scores) - 1, 1))


@dataclass(frozen=True)
class BhmEsc(ClusterModel):
    """A Bayesian model that finds its own clusters in the prompts' embeddings, and ignores your labels."""

    name = "bhm_esc"
    uses = frozenset({"embeddings"})
    slow = True

    count_prior: str | None = setting(
        None,
        "the prior on the number of clusters: gaps (which favours clusters with wide gaps between their "
        "embeddings), inverse (which favours fewer) or paper (about one for every two prompts); "
        "the default preset uses gaps",
    )
    linkage: str = setting(
        "average", "how similar prompts are merged into clusters: average, or ward for more even sizes"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("linkage", self.linkage, LINKAGES)
        if self.count_prior is not None:
            check_choice("count_prior", self.count_prior, COUNT_PRIORS)

    def __call__(
        self,
        data: Outcomes,
        *,
        target: Target,
        average: Average,
        confidence_level: float,
        rng: np.random.Generator,
        embeddings: Any = None,
    ) -> Interval:
        """Fit each benchmark on the tree of its embeddings, and return its posterior interval."""
        compute = partial(self._intervals, _checked_embeddings(embeddings, data), average, confidence_level)
        return run_on_usable(self.uses, compute, data)

    def _intervals(self, embeddings: Array, average: Average, level: float, data: Outcomes) -> Interval:
        missing = Interval(np.nan, np.nan, np.nan, reason=NO_RESULT)
        results = [fit.interval(average, level) if fit else missing for fit in self._fits(data, embeddings)]
        return Interval.stacked(results, data.shape[:-1])

    def _fits(self, data: Outcomes, embeddings: Array) -> Iterator[ClusterFit | None]:
        """Yield each benchmark's fit in row-major order, or None for one with no result.

        Benchmarks that share their embeddings share a tree.
        """
        for outer in np.ndindex(embeddings.shape[:-2]):
            present = data[outer].present
            check_count(int(present.sum()))
            vectors = embeddings[outer][present]
            tree = Tree.growing(unit_rows(vectors), self.linkage) if present.any() else None
            for inner in np.ndindex(data.shape[len(outer) : -1]):
                one = data[outer + inner]
                yield self.fit(tree, one.take(present)) if tree and one.trials.any() else None


def _checked_embeddings(embeddings: Any, data: Outcomes) -> Array:
    """Return the embeddings as an array, refusing them if they are absent or do not match the outcomes."""
    if embeddings is None:
        raise InputError("bhm_esc needs embeddings: use simkit cluster, or pass embeddings= to interval")
    vectors = checked_vectors(embeddings)
    if vectors.shape[:-1] != (*data.shape[:-1][: vectors.ndim - 2], data.shape[-1]):
        raise InputError(
            f"embeddings has shape {vectors.shape} for outcomes of shape {data.shape}: "
            "give a row for each prompt"
        )
    return vectors
