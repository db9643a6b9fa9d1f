"""Benchmarks of any design, made of a pilot's own cells and with the pilot's variance components.

Each simulated cell is a real one, with every model's score and gold label, so that the scores keep their real
distribution. Which one it is follows from a normal variable: the sum of effects of its cluster, its crossed
value, their interaction, its prompt and itself. The higher that is, the higher the real cell's value (a
Gaussian copula). The effects' variances are chosen so that the values have the pilot's components.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.layout import Layout
from simkit.core.numbering import benchmark_numbers
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average, Target
from simkit.core.truth import Draw, Truth
from simkit.estimators.variance_components import Source
from simkit.planning.suite_pilot import PilotBenchmark, PilotSuite, values_of
from simkit.simulators.base import Simulator

_MOST_STEPS = 1000  # cells of nearly equal value are grouped into this many steps; a judgement, for speed
_LEAST_OWN_SHARE = 0.01  # of the normal variable's variance that is a cell's own; a judgement
_SERIES_TERMS = 400  # of Mehler's series, whose terms fall at least as fast as (1 - _LEAST_OWN_SHARE)**k
_GENERATION_REACH = 3  # the SDs by which a generation may lie beyond the pilot's cells; a judgement
_SHIFTS = np.linspace(-7, 7, 561)  # at which the mean of a cluster's fresh prompts is computed


class _CellPopulation:
    """One benchmark's real cells in the order of their values, grouped into steps of equal value."""

    def __init__(self, pilot: PilotBenchmark, suite: PilotSuite) -> None:
        self.pilot, self._suite = pilot, suite
        variance = sum(own for source, own in pilot.variances.items() if source != "generations")
        scores = pilot.scores
        if pilot.generation_noise:
            scores = np.clip(_without_noise(scores, variance, pilot.generation_noise), *suite.bounds)
        order = np.argsort(values_of(scores), kind="stable")
        self.scores, self.judged = scores[:, order], (pilot.judge or pilot).scores[:, order]
        values = values_of(self.scores)
        starts = np.unique(values, return_index=True)[1]
        self._starts = starts[:: math.ceil(len(starts) / _MOST_STEPS)]
        self._counts = np.diff(self._starts, append=len(values))
        self._values = np.add.reduceat(values, self._starts) / self._counts
        within_steps = np.mean((values - np.repeat(self._values, self._counts)) ** 2)
        self._chances = _tilted(self._values, self._counts / len(values), pilot.mean, variance - within_steps)
        self.mean = float(self._chances @ self._values)
        self._thresholds = np.clip(special.ndtri(np.minimum(np.cumsum(self._chances)[:-1], 1)), -40, 40)

    def pick(self, normal: Floats, rng: np.random.Generator) -> Array:
        """Pick a real cell at random from the step in which each standard normal value lies."""
        steps = np.searchsorted(self._thresholds, normal)
        return np.asarray(
            self._starts[steps] + (rng.random(steps.shape) * self._counts[steps]).astype(np.intp)
        )

    @cached_property
    def shares(self) -> dict[Source, float]:
        """The variance of each effect that cells share, so that their values covary as in the pilot.

        Not every set of components is possible for scores of few values. The effects are then scaled to fit.
        """
        of, correlations = self.pilot.variances, np.linspace(0, 1 - _LEAST_OWN_SHARE, 500)
        covariances = self._covariances(correlations)

        def needed(*sources: Source) -> float:
            return float(np.interp(sum(of[each] for each in sources), covariances, correlations))

        clusters, crossed = needed("clusters"), needed("crossed")
        shares: dict[Source, float] = {"clusters": clusters, "crossed": crossed}
        shares["interaction"] = max(needed("clusters", "crossed", "interaction") - clusters - crossed, 0)
        shares["prompts"] = needed("clusters", "prompts") - clusters if self.pilot.crossed_values > 1 else 0
        scale = min(float(ratio(1 - _LEAST_OWN_SHARE, sum(shares.values()))), 1)
        return {source: share * scale for source, share in shares.items()}

    def _covariances(self, correlations: Floats) -> Floats:
        """Compute the covariance of two cells' values at each correlation r of their normal variables.

        By Mehler's formula it is Σ_k r^k/k · (Σ_j jump_j·φ(t_j)·h_{k-1}(t_j))², over k from 1, where the
        value jumps at the thresholds t_j, and h are the orthonormal Hermite polynomials.
        """
        thresholds, jumps = self._thresholds, np.diff(self._values)
        before, term = np.zeros(len(jumps)), np.exp(-(thresholds**2) / 2) / math.sqrt(2 * math.pi)
        coefficients = [0.0]
        for k in range(1, _SERIES_TERMS + 1):
            coefficients.append((jumps @ term) ** 2 / k)
            before, term = term, (thresholds * term - math.sqrt(k - 1) * before) / math.sqrt(k)
        return np.asarray(np.polynomial.polynomial.polyval(correlations, coefficients))

    def mean_given(self, effects: Floats) -> Floats:
        """Compute the mean value of fresh prompts, given their cluster's and crossed value's effects."""
        sd = math.sqrt(1 - sum(self.shares.values()) + self.shares["prompts"])
        above = special.ndtr((_SHIFTS[:, None] - self._thresholds) / sd)
        return np.asarray(np.interp(effects, _SHIFTS, self._values[0] + above @ np.diff(self._values)))

    def generations(self, means: Floats, trials: Array, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw generations around cells' true scores, and return their sums and their sample variances.

        A generation takes one of two values, which are the bounds for passes and failures. Otherwise they lie
        only so far towards the bounds that generations vary as much as the pilot's.
        """
        (low, high), variance, reach = self._suite.bounds, self.pilot.variances["generations"], 1.0
        if not self._suite.pass_fail:
            margin = _GENERATION_REACH * math.sqrt(variance)
            low, high = max(low, self.scores.min() - margin), min(high, self.scores.max() + margin)
            most = ((self.scores - low) * (high - self.scores)).mean(axis=1).sum()
            reach = math.sqrt(min(float(ratio(variance, most)), 1))
        highs = rng.binomial(trials, np.clip(ratio(means - low, high - low), 0, 1))
        sums = (1 - reach) * means * trials + reach * (low * trials + (high - low) * highs)
        spread = ratio(highs * (trials - highs), trials * (trials - 1), np.nan)
        return sums, (reach * (high - low)) ** 2 * spread


def _without_noise(scores: Floats, variance: float, noise: float) -> Floats:
    """Shrink (models, cells) scores towards their means, to stand for the cells' true scores.

    The values then have this `variance`. Two models' sum loses the `noise` that generations add to it.
    """
    means = scores.mean(axis=1, keepdims=True)
    values, sums = values_of(scores - means), (scores - means).sum(axis=0)
    values = values * math.sqrt(min(float(ratio(variance, values.var())), 1))
    if len(scores) == 1:
        return np.asarray(means + values)
    sums = sums * math.sqrt(max(1 - float(ratio(noise, sums.var())), 0))
    return np.asarray(means + np.array([sums + values, sums - values]) / 2)


def _tilted(values: Floats, chances: Floats, mean: float, variance: float) -> Floats:
    """Reweight a distribution to have this mean and then this variance, as far as its values allow.

    Each step multiplies the chances by 1 + t·(a polynomial that is orthogonal to those of lower degree).
    """
    if len(values) == 1:
        return chances
    sd = math.sqrt(chances @ (values - chances @ values) ** 2)
    standard = (values - mean) / sd
    for degree, wanted in [(1, 0), (2, variance / sd**2)][: len(values) - 1]:
        lower, power, root = np.vander(standard, degree), standard**degree, np.sqrt(chances)
        direction = power - lower @ np.linalg.lstsq(lower * root[:, None], power * root)[0]
        step = float(ratio(wanted - chances @ power, chances @ direction**2)) * direction
        # No value loses more than 99% of its chance.
        chances = chances * (1 + step * 0.99 / max(-step.min(), 0.99))
    return chances


@dataclass(frozen=True, kw_only=True)
class PilotCells(Simulator):
    """A pilot's cells, drawn into the layout of `design`. For two models, only the difference has a truth."""

    name = "pilot_cells"
    always_named = ()
    pilot: PilotSuite
    design: Outcomes
    """Its labels and trials are used, and not its scores. It has no absent cell."""
    label_counts: tuple[int, ...] = ()
    """If the pilot has gold labels: how many cells of each benchmark get one, at random."""
    without_judge: Target | None = None
    """If set, the judge is of no use. For new_clusters the labels are then the only scores. For another
    target it guesses, since those labels alone would pass for a sample that is stratified by cluster."""

    def _check_own_settings(self) -> dict[str, Any]:
        return {}

    def identity(self) -> dict[str, Any]:
        """Return no settings, so that designs of the same layout are compared on the same draws."""
        return {}

    @property
    def models_drawn(self) -> int:
        return self.pilot.models

    def _most_prompts(self, chance: float) -> int:
        return self.design.shape[-1]

    @cached_property
    def _populations(self) -> list[_CellPopulation]:
        return [_CellPopulation(each, self.pilot) for each in self.pilot.benchmarks]

    @cached_property
    def _benchmarks(self) -> Array:
        """Each cell's benchmark."""
        return benchmark_numbers(self.design)

    def _effects(self, replications: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw for each cell the effects of its cluster and crossed value, and its whole normal variable."""
        design, shape = self.design, (replications, self.design.shape[-1])
        layouts: dict[Source, Layout] = {"clusters": design.layout}
        if design.crossed_layout and design.prompt_layout:
            both = Layout.joint(design.layout, design.crossed_layout)
            layouts |= {
                "crossed": design.crossed_layout,
                "interaction": both,
                "prompts": design.prompt_layout,
            }
        kept, fresh = np.zeros(shape), rng.standard_normal(shape)
        shares = {
            source: np.array([each.shares[source] for each in self._populations])[self._benchmarks]
            for source in layouts
        }
        fresh *= np.sqrt(1 - sum(shares.values()))
        for source, layout in layouts.items():
            if shares[source].any():
                effects = layout.spread(rng.standard_normal((replications, layout.count)))
                total = fresh if source == "prompts" else kept
                total += np.sqrt(shares[source]) * effects
        return kept, kept + fresh

    def __call__(self, replications: int, rng: np.random.Generator) -> Draw:
        kept, normal = self._effects(replications, rng)
        shape = (self.pilot.models, *normal.shape)
        true_scores = np.empty(shape)
        fields = {"successes": true_scores}
        if self.pilot.separable or "gold" in self.pilot.features:
            fields = {
                name: np.empty(shape)
                for name in ("successes", "variances" if self.pilot.separable else "gold")
            }
        cells = [np.flatnonzero(self._benchmarks == place) for place in range(len(self._populations))]
        for place, (population, own) in enumerate(zip(self._populations, cells, strict=True)):
            picked = population.pick(normal[:, own], rng)
            true_scores[..., own] = scores = population.scores[:, picked]
            if self.pilot.separable:
                drawn = population.generations(scores, self.design.trials[own], rng)
                fields["successes"][..., own], fields["variances"][..., own] = drawn
            elif population.pilot.judge:
                guessing = 1 if self.without_judge else population.pilot.judge.guessing
                guesses = rng.random(picked.shape) < guessing
                picked[guesses] = population.pick(rng.standard_normal(guesses.sum()), rng)
                fields["successes"][..., own] = population.judged[:, picked]
                order = rng.permuted(np.broadcast_to(np.arange(len(own)), picked.shape), axis=1)
                fields["gold"][..., own] = np.where(order < self.label_counts[place], scores, np.nan)

        def for_fresh_prompts(average: Average) -> Floats:
            weights = self.design.weights(average)
            parts = zip(self._populations, cells, strict=True)
            return self._by_model(
                sum(dot(each.mean_given(kept[:, own]), weights[own]) for each, own in parts)
            )

        def for_these_prompts(average: Average) -> Floats:
            return self._by_model(dot(values_of(true_scores), self.design.weights(average)))

        mean = self._by_model(np.mean([each.mean for each in self._populations]))
        truth = Truth(mean, for_fresh_prompts, for_these_prompts if self.pilot.separable else None)
        return Draw(self._outcomes(fields), truth)

    def _by_model(self, value: Any) -> Floats:
        """Give the true value as one model's score, or as two models' scores of which the second is 0."""
        return np.asarray(value if self.pilot.models == 1 else np.stack([value, 0 * value], axis=-1))

    def _outcomes(self, fields: dict[str, Floats]) -> Outcomes:
        """Put (models, replications, cells) arrays into the design, as a batch of one model or of pairs."""
        arrays: dict[str, Any] = {
            name: each[0] if len(each) == 1 else each.swapaxes(0, 1) for name, each in fields.items()
        }
        arrays = {"gold": None, "variances": None, "trials": np.array(1), **arrays}
        if self.pilot.separable:
            arrays["trials"] = self.design.trials
        if self.without_judge == "new_clusters":
            gold = arrays["gold"]
            arrays |= {"successes": np.nan_to_num(gold), "trials": np.isfinite(gold) * 1, "gold": None}
        return self.design.replace_trusted(**arrays, bounds=self.pilot.bounds)
