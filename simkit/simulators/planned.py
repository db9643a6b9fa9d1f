"""Simulators for a planned design, whose benchmarks have just the variances that the plan assumed."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from simkit.core.arrays import Array, Floats, ratio
from simkit.core.moments import ScoreMixture
from simkit.core.outcomes import Outcomes
from simkit.core.truth import Draw, Truth
from simkit.planning.designs import Counts
from simkit.planning.variances import Variances
from simkit.simulators.base import Simulator
from simkit.simulators.batches import packed
from simkit.simulators.populations import Beta

# The most prompts that a `PlannedPair` draws. All three are judgements, which save time.
_MOST_SINGLE_OUTCOMES = 100  # in a cluster on average, if each is drawn as it is, a 0 or a 1
_STEADY_IN_CLUSTER, _STEADY_IN_ALL = 10, 1000  # otherwise, whichever of these allows more
_MAX_PARTS = 1000  # of a generation, which then hardly varies; a judgement
_GAP_QUANTILES = 1000  # the points that stand for the distribution of clusters' true differences; a judgement


def cluster_sizes(clusters: int, prompts: int, relative_sizes: tuple[int, ...]) -> Array:
    """Repeat a pilot's cluster sizes, and scale them to a mean of `prompts`. Without any, all are equal."""
    shape = np.resize(relative_sizes or 1, clusters)
    pilot_mean = np.mean(relative_sizes or 1)  # for which a design has the nearest whole number
    scale = prompts * pilot_mean / round(pilot_mean) / shape.mean()
    return np.asarray(np.maximum(np.rint(shape * scale), 1), dtype=np.intp)


def most_drawn(clusters: int, prompts: int, single_outcomes: bool) -> float:
    """Return the most prompts that a `PlannedPair` draws for one cluster.

    A larger cluster is drawn with fewer and steadier prompts, so that its mean varies as much.
    """
    if single_outcomes and prompts <= _MOST_SINGLE_OUTCOMES:
        return math.inf
    return max(_STEADY_IN_CLUSTER, _STEADY_IN_ALL // clusters)


def score_simulator(
    score: float, variances: Variances, design: Counts, relative_sizes: tuple[int, ...] = ()
) -> Beta:
    """Build a simulator of one model whose score has this mean and these variances.

    A generation that varies less than a 0/1 outcome would is simulated as the mean of several 0/1 parts.
    """
    icc = min(variances.cluster / (score * (1 - score)), 0.99)
    binary_variance = score * (1 - score) * (1 - icc)  # of one 0/1 outcome, within its cluster
    needed = float(ratio(binary_variance - variances.prompt, variances.generation, _MAX_PARTS))
    parts = max(math.ceil(min(needed, _MAX_PARTS) - 0.01), 1)
    # A prompt's mean of m parts has the variance binary_variance·(1/m + prompt_icc·(1 - 1/m)).
    least, wanted = (
        1 / (parts * design.generations),
        variances.of_prompt(design.generations) / binary_variance,
    )
    prompt_icc = float(np.clip(ratio(wanted - least, 1 - least), 0, 1))
    beta = partial(
        Beta, generations=design.generations, mean=score, icc=icc, prompt_icc=prompt_icc, parts=parts
    )
    if relative_sizes:
        return beta(sizes=tuple(cluster_sizes(design.clusters, design.prompts, relative_sizes).tolist()))
    return beta(design.clusters, design.prompts)


@dataclass(frozen=True)
class _TwoModels(Simulator):
    """Two models whose true scores are `delta` apart. Only their difference is modelled."""

    always_named = ()
    delta: float = 0.0

    def _check_own_settings(self) -> dict[str, Any]:
        return {}

    @property
    def models_drawn(self) -> int:
        return 2


@dataclass(frozen=True)
class PlannedPair(_TwoModels):
    """Two models on prompts that are drawn afresh. The fields follow `Variances` and `Unevenness`."""

    name = "planned_pair"
    cluster_variance: float = 0.0
    within_variance: float = 0.0
    """Of the difference on one prompt, over its generations, within its cluster."""
    skew: float = 0.0
    slope: float = 0.0
    binary: bool = False
    """Whether each generation scores 0 or 1."""
    relative_sizes: tuple[int, ...] = ()
    """The clusters' sizes, before they are scaled to a mean of `prompts`. Without them all are equal."""

    def __call__(self, replications: int, rng: np.random.Generator) -> Draw:
        sizes, drawn = self.full_sizes, self._drawn_sizes
        layout, shape = packed(drawn)[0], (replications, int(drawn.sum()))
        # Each cluster's place in `_gaps`. If clusters do not differ, one row serves every replication.
        chosen = rng.integers(
            len(self._gaps), size=(replications if self.cluster_variance else 1, len(sizes))
        )
        if self.binary and self.generations == 1 and not self.is_abridged:
            first, second = (layout.spread(chances[chosen]) for chances in self._win_chances)
            uniform = rng.random(shape)
            scores = np.stack([uniform < first, 1 - uniform < second], axis=1)
        else:  # within a cluster, the difference is a Beta that is stretched over -1 to 1
            gaps, variance = self._gaps[chosen], self._within_variances[chosen] * drawn / sizes
            concentration = np.maximum((1 - gaps**2) / np.maximum(variance, 1e-12) - 1, 1e-3)
            shapes = (layout.spread(concentration * (1 + sign * gaps) / 2) for sign in (1, -1))
            scores = np.repeat(rng.beta(next(shapes), next(shapes), shape)[:, None], 2, axis=1)
            np.subtract(1, scores[:, 1], out=scores[:, 1])  # in place, since fresh memory is slow
        centred = (1 + self.delta) / 2, (1 - self.delta) / 2
        truth = Truth(centred, new_prompts=None if self.cluster_variance else centred)
        return Draw(Outcomes.trusted(scores, np.array(1), layout), truth)

    def _most_prompts(self, chance: float) -> int:
        return int(self._drawn_sizes.sum())

    @cached_property
    def full_sizes(self) -> Array:
        """Each cluster's prompts in the design."""
        return cluster_sizes(self._cluster_count, self.prompts or 1, self.relative_sizes)

    @cached_property
    def _drawn_sizes(self) -> Array:
        """The number of prompts that are drawn for each cluster."""
        most = most_drawn(self._cluster_count, self.prompts or 1, self.binary and self.generations == 1)
        return np.asarray(np.minimum(self.full_sizes, most), dtype=np.intp)

    @property
    def is_abridged(self) -> bool:
        """Whether some cluster is drawn with fewer prompts than the design has, and so lacks its weight."""
        return bool((self._drawn_sizes < self.full_sizes).any())

    @cached_property
    def _gaps(self) -> Floats:
        """Equally likely true differences, with the three moments asked as far as -1 to 1 has room."""
        if not self.cluster_variance:
            return np.array([self.delta])
        sd = self.cluster_variance**0.5 / 2  # of (1 + difference) / 2, which lies between 0 and 1
        moments = np.reshape([1, (1 + self.delta) / 2, sd**2, self.skew * sd**3], (4, 1))
        halves = ScoreMixture(*moments).quantile((np.arange(_GAP_QUANTILES) + 0.5) / _GAP_QUANTILES)
        return np.asarray(
            np.clip(self.delta + 2 * sd * (halves - halves.mean()) / halves.std(), -0.999, 0.999)
        )

    @cached_property
    def _within_variances(self) -> Floats:
        """The variance within a cluster at each of `_gaps`. Their mean is `within_variance`."""
        relative = np.maximum(1 + self.slope * (self._gaps - self.delta), 0.01)
        return np.asarray(self.within_variance * relative / relative.mean())

    @cached_property
    def _win_chances(self) -> tuple[Floats, Floats]:
        """The chance that each model alone passes a 0/1 prompt, at each of `_gaps`.

        A true difference needs some disagreement in its own direction. The rest of the variance comes from
        disagreement that favours both models equally.
        """
        gaps = self._gaps
        least = np.abs(gaps) * (1 - np.abs(gaps))
        rest = np.maximum(self._within_variances - least, 0)
        scale = ratio(max(self.within_variance - least.mean(), 0), rest.mean())
        each_way = np.minimum(rest * scale, 1 - np.abs(gaps)) / 2
        return np.maximum(gaps, 0) + each_way, np.maximum(-gaps, 0) + each_way


@dataclass(frozen=True)
class FixedPromptsPair(_TwoModels):
    """Two models on the same prompts every time. Some are noisy and carry the gap; both fail the rest."""

    name = "fixed_prompts_pair"
    generation_variance: float = 0.0
    """Summed over the two models."""

    def __call__(self, replications: int, rng: np.random.Generator) -> Draw:
        layout, variance = packed(self._draw_sizes(replications, rng))[0], self.generation_variance
        total, trials = len(layout.codes), np.array(self.generations)
        # If a share s of the prompts have the thetas (1 ± delta/s) / 2, the variance is (s - delta²/s) / 2.
        noisy = min(math.ceil(total * (variance + math.hypot(variance, self.delta))), total)
        thetas = (1 + np.array([[1], [-1]]) * self.delta * total / noisy) / 2 * (np.arange(total) < noisy)
        successes = rng.binomial(trials, thetas, (replications, 2, total))
        return Draw(Outcomes.trusted(successes, trials, layout), Truth(these_prompts=thetas.mean(axis=1)))
