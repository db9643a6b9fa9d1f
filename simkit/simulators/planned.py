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
from simkit.planning.designs import Counts, sizes_like
from simkit.planning.variances import Variances
from simkit.simulators.base import Simulator
from simkit.simulators.batches import packed
from simkit.simulators.populations import Beta

_MOST_LISTED = 8  # a `PlannedPair` with more prompts in a cluster tallies them; a judgement, for speed
_KINDS = np.array([[1, 0, 1, 0], [0, 1, 1, 0]])
"""The kinds of prompt, in columns: the first model alone passes, or the second alone, or both, or neither."""
_MAX_PARTS = 1000  # of a generation, which then hardly varies; a judgement
_GAP_QUANTILES = 1000  # the points that stand for the distribution of clusters' true differences; a judgement


def cluster_sizes(clusters: int, prompts: int, relative_sizes: tuple[int, ...]) -> Array:
    """Size clusters as unevenly as a pilot's, with a mean of `prompts`. Without a pilot, all are equal."""
    shape = sizes_like(relative_sizes or (1,), clusters)
    pilot_mean = np.mean(relative_sizes or 1)  # for which a design has the nearest whole number
    scale = prompts * pilot_mean / round(pilot_mean) / shape.mean()
    return np.asarray(np.maximum(np.rint(shape * scale), 1), dtype=np.intp)


def is_tallied(prompts: int) -> bool:
    """Say whether a `PlannedPair` counts the prompts of clusters this large by kind, and lists none."""
    return prompts > _MOST_LISTED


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
    """Two models whose true scores are `delta` apart. Only their difference has an exact truth."""

    always_named = ()
    delta: float = 0.0

    def _check_own_settings(self) -> dict[str, Any]:
        return {}

    @property
    def models_drawn(self) -> int:
        return 2


@dataclass(frozen=True)
class PlannedPair(_TwoModels):
    """Two models on prompts that are drawn afresh. The fields follow `Variances` and `Unevenness`.

    Each model passes or fails a prompt. Scores that vary less than that, such as grades and the means of
    several generations, are passes and failures that have been shrunk towards their mean.

    If the design `is_tallied`, a cluster has one entry for each of the four kinds of prompt, whose `trials`
    count the prompts of that kind. A cluster of any size then takes no longer to draw.
    """

    name = "planned_pair"
    cluster_variance: float = 0.0
    within_variance: float = 0.0
    """Of the difference on one prompt, over its generations, within its cluster."""
    skew: float = 0.0
    slope: float = 0.0
    level: float = 0.5
    """The two models' mean score."""
    dispersion: float = 1.0
    """The variance of a model's scores on prompts, as a share of the most that `level` allows."""
    binary: bool = False
    """Whether each generation scores 0 or 1."""
    relative_sizes: tuple[int, ...] = ()
    """The clusters' sizes, before they are scaled to a mean of `prompts`. Without them all are equal."""

    def __call__(self, replications: int, rng: np.random.Generator) -> Draw:
        sizes = cluster_sizes(self._cluster_count, self.prompts or 1, self.relative_sizes)
        # Each cluster's place in `_gaps`.
        chosen = rng.integers(len(self._gaps), size=(replications, len(sizes)))
        chances, trials = self._chances[chosen], np.array(1)
        if is_tallied(self.prompts or 1):
            layout = packed(np.full(len(sizes), _KINDS.shape[1]))[0]
            trials = rng.multinomial(sizes, chances).reshape(replications, 1, -1).repeat(2, axis=1)
            passes = np.broadcast_to(np.tile(_KINDS, len(sizes)), trials.shape)
        else:
            layout, uniform = packed(sizes)[0], rng.random((replications, int(sizes.sum())))
            first, second, both = (chances[..., kind] for kind in range(3))
            first_passes = uniform < layout.spread(first + both)
            second_passes = (uniform >= layout.spread(first)) & (
                uniform < layout.spread(first + both + second)
            )
            passes = np.stack([first_passes, second_passes], axis=1)
        scores = passes
        if not self._is_pass_or_fail:
            scores = self.level * (1 - self._step) + self._step * passes
            if self._gap_share < 1:
                shifts = layout.spread((1 - self._gap_share) * self._gaps[chosen] / 2)
                scores += np.stack([shifts, -shifts], axis=1)
        centred = (1 + self.delta) / 2, (1 - self.delta) / 2
        truth = Truth(centred, new_prompts=None if self.cluster_variance else centred)
        return Draw(Outcomes.trusted(scores * trials if trials.ndim else scores, trials, layout), truth)

    def _most_prompts(self, chance: float) -> int:
        clusters, prompts = self._cluster_count, self.prompts or 1
        return clusters * (_KINDS.shape[1] if is_tallied(prompts) else prompts)

    @property
    def _is_pass_or_fail(self) -> bool:
        return self.binary and self.generations == 1

    @cached_property
    def _step(self) -> float:
        """How far a pass lies above a failure. It is large enough to give the difference its variance."""
        if self._is_pass_or_fail:
            return 1.0
        mean_square = self.within_variance + self.cluster_variance + self.delta**2
        return math.sqrt(min(max(self.dispersion, mean_square), 1))

    @cached_property
    def _gap_share(self) -> float:
        """The share of a cluster's true difference that comes from prompts that one model alone passes.

        That brings variance with it. If `within_variance` is too small, the rest shifts every score alike.
        """
        needed = self._step * np.abs(self._gaps).mean()
        if self._is_pass_or_fail or needed <= self.within_variance:
            return 1.0
        return float(self.within_variance / needed)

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
    def _chances(self) -> Floats:
        """The chance of each of the `_KINDS` of prompt, at each of `_gaps`.

        A true difference needs some disagreement in its own direction. The rest of the variance comes from
        disagreement that favours both models equally.
        """
        gaps = np.clip(self._gaps * self._gap_share / self._step, -1, 1)
        variances, least = self._within_variances / self._step**2, np.abs(gaps) * (1 - np.abs(gaps))
        rest = np.maximum(variances - least, 0)
        scale = ratio(max(variances.mean() - least.mean(), 0), rest.mean())
        each_way = np.minimum(rest * scale, 1 - np.abs(gaps)) / 2
        first, second = np.maximum(gaps, 0) + each_way, np.maximum(-gaps, 0) + each_way
        agreeing = np.maximum(1 - first - second, 0)
        both = agreeing * np.clip(ratio(self.level - (first + second).mean() / 2, agreeing.mean()), 0, 1)
        return np.stack([first, second, both, agreeing - both], axis=-1)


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
