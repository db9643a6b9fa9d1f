"""One model's benchmark: a theta for each cluster, one for each prompt, then the generations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simkit.core.arrays import Array, Floats, dot
from simkit.core.errors import InputError, check_number, check_whole
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.core.targets import Average
from simkit.core.truth import Draw, Truth
from simkit.core.units import UNIT_BOUNDS
from simkit.simulators.batches import for_all_models, packed
from simkit.simulators.cells import Cells
from simkit.simulators.observed import copy_from_originals
from simkit.simulators.scales import Grades, ScoreScale
from simkit.simulators.shapes import beta_around
from simkit.simulators.synthetic import Synthetic


@dataclass(frozen=True)
class OneModel(Synthetic):
    """The base of the simulators of one model. A subclass draws the clusters' thetas."""

    prompt_icc: float = setting(
        0.0,
        "how much a cluster's prompts differ in difficulty, from 0 (all alike) to 1 (each always passes or "
        "always fails)",
    )
    parts: int = setting(
        1, "the number of pass-or-fail parts that each answer's score averages, for fractional scores"
    )

    def _check_own_settings(self) -> dict[str, Any]:
        """Check `prompt_icc` and `parts`, and refuse fractional scores with an imperfect judge."""
        parts = check_whole("simulator.parts", self.parts, 1, 10**6)
        if parts > 1 and self.judge_errs:
            raise InputError("the judge passes or fails whole generations: leave out simulator.parts")
        if parts > 1 and self.units not in (None, "pass_fail"):
            raise InputError("simulator.parts and simulator.units both say what a score is: leave one out")
        return {"prompt_icc": check_number("simulator.prompt_icc", self.prompt_icc, 0, 1), "parts": parts}

    @property
    def _is_plain(self) -> bool:
        """Whether there is one benchmark, with no crossed factor, whose generations need only be summed."""
        return not (self.benchmarks or self.crossed_values or self.units)

    @property
    def _scale(self) -> ScoreScale | None:
        return Grades(UNIT_BOUNDS, self.parts) if self.parts > 1 and not self._is_plain else super()._scale

    def _draw_clusters(self, shape: tuple[int, int], rng: np.random.Generator) -> tuple[Floats, Array]:
        """Draw the clusters' thetas, of shape (replications, clusters), and return them with the sizes."""
        raise NotImplementedError

    def _draw_thetas(
        self, replications: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats | None, Layout, Array, Array | None]:
        """Return the clusters' thetas, the prompts' if they differ, the layout, its mask and originals."""
        thetas, sizes = self._draw_clusters((replications, self._cluster_count), rng)
        layout, present = packed(sizes)
        originals = self._draw_originals(layout, replications, rng)
        own = None
        if self.prompt_icc:
            own = copy_from_originals(beta_around(layout.spread(thetas), self.prompt_icc, rng), originals)
        return thetas, own, layout, present, originals

    def _draw_prompts(self, replications: int, rng: np.random.Generator) -> Cells:
        thetas, own, layout, present, originals = self._draw_thetas(replications, rng)
        own = layout.spread(thetas) if own is None else own
        return Cells(own[:, None], lambda: thetas[:, None], *for_all_models(layout, present), originals)

    def __call__(self, replications: int, rng: np.random.Generator) -> Draw:
        """Draw a batch of benchmarks, with outcomes of shape (replications, prompts) padded on the right.

        A plain benchmark takes a quicker way, which needs no theta for each prompt.
        """
        if not self._is_plain:
            return super().__call__(replications, rng)
        thetas, prompt_thetas, layout, present, originals = self._draw_thetas(replications, rng)
        successes = self._draw_generations(thetas, prompt_thetas, layout, rng)
        successes = successes * present if present.ndim else successes
        outcomes = Outcomes.trusted(successes, np.asarray(present * self.generations), layout)

        def new_prompts(average: Average) -> Floats:
            return dot(outcomes.weighted(average).shares, thetas)

        def these_prompts(average: Average) -> Floats:
            if prompt_thetas is None:
                return new_prompts(average)
            return dot(outcomes.weights(average), prompt_thetas)

        def new_clusters(average: Average) -> Floats | float:
            return new_prompts(average) if (mean := self.population_mean(average)) is None else mean

        truth = Truth(
            new_clusters,
            new_prompts,
            these_prompts,
            thetas=lambda: layout.spread(thetas) if prompt_thetas is None else prompt_thetas,
            clusters=outcomes.clusters,
        )
        return self._as_observed(outcomes, truth, originals, rng)

    def _draw_generations(
        self, thetas: Floats, prompt_thetas: Floats | None, layout: Layout, rng: np.random.Generator
    ) -> Array:
        """Draw each prompt's summed score, at its own theta if it has one, and else at its cluster's."""
        theta, replications = prompt_thetas, len(thetas)
        if theta is None:  # Clusters of equal size need no copy of theta for each prompt.
            equal_sizes = not self.sizes and not self._size_distribution
            theta = thetas[..., None] if equal_sizes else layout.spread(thetas)
        shape = (*thetas.shape, self.prompts or 0) if theta.ndim == 3 else theta.shape
        if (trials := self.generations * self.parts) == 1:
            return (rng.random(shape) < theta).reshape(replications, -1)
        passed = rng.binomial(trials, theta, shape).reshape(replications, -1)
        return passed / self.parts if self.parts > 1 else passed
