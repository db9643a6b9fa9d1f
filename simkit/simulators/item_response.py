"""An item-response model of models on one benchmark, set by hand or fitted to real results.

It is a multidimensional normal ogive with random items:

    theta = Φ((discrimination · ability − difficulty + skills · demands + own strength) / 1.702)

A prompt's difficulty and its demand for each skill are a cluster's part plus its own. Every effect is normal.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError, check_number, check_whole, counted, listed
from simkit.core.leaderboard import Leaderboard
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.simulators.base import Simulator
from simkit.simulators.cells import Cells
from simkit.simulators.from_file import FromFile, on_shared_prompts
from simkit.simulators.item_fit import ItemFit, fit_items
from simkit.simulators.leaderboard import ManyModels
from simkit.simulators.sizes import LognormalSizes, PooledSizes

_LOGITS_PER_PROBIT = 1.702
"""The usual scaling constant of item-response theory: Φ(x / 1.702) is within 0.01 of expit(x)."""
_GENERAL_FACTORS = 2  # a prompt's difficulty and discrimination, beside its demand for each skill
_FITTED = (
    *("mean", "gap", "scores", "cluster_sd", "prompt_sd", "interaction_sd"),
    *("discrimination_sd", "skill_sd", "skill_icc"),
)
_OF_THE_FILE = ("prompts_file", "cluster", "score", "scale", "missing", "model", "digest")


@dataclass(frozen=True)
class ItemResponse(ManyModels, FromFile):
    """Item responses: prompts differ in difficulty, discrimination and skills. It can be fitted to a file."""

    name = "irt"
    always_named = (*ManyModels.always_named, "discrimination_sd", "skills", "skill_sd", "skill_icc")
    fixed_by_file = ()
    fewest_models = 1

    # The defaults are judgements.
    discrimination_sd: float = setting(
        0.3, "the SD of how strongly prompts separate strong models from weak ones, around a mean of 1"
    )
    skills: int = setting(3, "the number of skills besides general ability; a fit to a file may find fewer")
    skill_sd: float = setting(0.5, "the SD of what a model's skills add on a prompt, in logits")
    skill_icc: float = setting(
        0.5, "how alike a cluster's prompts are in the skills that they need, from 0 to 1"
    )

    def _check_own_settings(self) -> dict[str, Any]:
        """Check the settings of the population, or those of the file that it is fitted to."""
        skills = check_whole("simulator.skills", self.skills, 0, 100)
        return {"skills": skills, **(self._check_population() if self.file is None else self._check_fit())}

    def _check_population(self) -> dict[str, Any]:
        """Check a population that is set by hand, and that each of its true scores can be reached."""
        for key in _OF_THE_FILE:
            if getattr(self, key) not in (None, getattr(FromFile, key)):
                raise InputError(
                    f"simulator.{key} describes a file: give simulator.file=FILE, or leave it out"
                )
        self._set_fields(ManyModels._check_own_settings(self))
        discrimination_sd = check_number("simulator.discrimination_sd", self.discrimination_sd, 0, 10)
        extreme = self.true_scores[np.abs(self.true_scores - 0.5).argmax()]
        if discrimination_sd * abs(special.ndtri(extreme)) >= 1:
            raise InputError(
                f"no ability gives a score of {extreme:g} when so many prompts favour weaker models: "
                f"lower simulator.discrimination_sd to below {1 / abs(special.ndtri(extreme)):.3g}"
            )
        return {
            "missing": None,  # so that no table shows it
            "discrimination_sd": discrimination_sd,
            "skill_sd": check_number("simulator.skill_sd", self.skill_sd, 0, 10),
            "skill_icc": check_number("simulator.skill_icc", self.skill_icc, 0, 1),
        }

    def _check_fit(self) -> dict[str, Any]:
        """Refuse the settings that a fit replaces, and blank them, so that no table shows their defaults."""
        models = self._results.shape[0]
        for key in _FITTED:
            if getattr(self, key) not in (None, getattr(ItemResponse, key)):
                raise InputError(f"the fit to {self.file} sets simulator.{key}: leave that out")
        if self.benchmarks is not None:
            raise InputError(f"the fit to {self.file} is of one benchmark: leave out simulator.benchmarks")
        if self.models not in (None, models):
            raise InputError(f"{self.file} sets the models: choose among them with 'simulator.model=[A,B]'")
        return dict.fromkeys(_FITTED) | {
            "models": models,
            "digest": self._checked_digest(),
            **self._check_repeated_clusters(),
        }

    def _check_counts(self) -> dict[str, Any]:
        """Check the numbers of clusters and prompts. With a file, those that are not given are the file's."""
        if self.file is None:
            return Simulator._check_counts(self)
        if self.prompts is None and self.size_spread:
            raise InputError("simulator.size_spread needs the clusters' mean size: add simulator.prompts=N")
        return super()._check_counts()

    def _select_results(self, board: Leaderboard, positions: list[int]) -> Outcomes:
        """Return the chosen models' results on the prompts that all of them have."""
        if self.model is None:
            positions = _fullest_models(board)
        if len(set(positions)) < len(positions):
            raise InputError("simulator.model lists a model twice: list each once")
        data = on_shared_prompts(board, tuple(positions))
        if data is None:
            raise InputError(
                f"fewer than 2 prompts of {self.file} have results for {counted(len(positions), 'model')}: "
                "choose others with 'simulator.model=[A,B]'"
            )
        return data

    @property
    def _fit(self) -> ItemFit:
        return _fit_cached(self._results, self.skills + _GENERAL_FACTORS)

    @property
    def notes(self) -> tuple[str, ...]:
        """For a file: what was fitted, how well, and what the results cannot show."""
        if self.file is None:
            return super().notes
        data, errors = self._results, np.abs(self._fit.correlation_errors)
        (models, prompts), board, in_file = data.shape, self._board, len(self._board.prompt_ids)
        shared = (
            f"the {prompts:,} of {in_file:,} prompts that all have" if prompts < in_file else "all prompts"
        )
        notes = [f"irt was fitted to {counted(models, 'model')} of {self.file}, on {shared}."]
        if models > 1:
            notes[0] += (
                f" It misses the correlation between two models by "
                f"{errors.mean():.3f} on average, and by {errors.max():.3f} at most."
            )
        if self.model is None and models < len(board.models):
            notes.append(
                f"It leaves out {listed(np.delete(board.models, _fullest_models(board)), 3)}, for lack of "
                "results. To choose the models yourself, give 'simulator.model=[A,B]'."
            )
        if (data.successes % 1).any():
            notes.append("Some scores are fractions. irt draws 0 or 1, so its benchmarks are noisier.")
        if (most := int(data.trials.max())) == 1:
            notes.append(
                "With one generation for each prompt, the fit counts all that a model shares with no other "
                "as chance. The noise for these_prompts, and the gain from more generations, are uncertain."
            )
        elif self.generations != most:
            notes.append(
                f"The file has up to {most} generations: to draw as many, set simulator.generations."
            )
        return *super().notes, *self._file_notes, *notes

    @property
    def models_drawn(self) -> int:
        return self.models or 0

    @cached_property
    def true_scores(self) -> Floats:
        """Each model's mean theta over the population of clusters."""
        return super().true_scores if self.file is None else self._fit.scores

    @property
    def _has_real_sizes(self) -> bool:
        """Whether no setting gives the clusters' sizes, so that they come from the file."""
        return not (self.prompts or self.sizes or self.size_pool)

    @property
    def _size_distribution(self) -> LognormalSizes | PooledSizes | None:
        return PooledSizes(tuple(self._real_sizes)) if self._has_real_sizes else super()._size_distribution

    def _draw_sizes(self, replications: int, rng: np.random.Generator) -> Array:
        """Draw the cluster sizes. As many clusters as the file has keep its sizes; others draw from them."""
        if self._has_real_sizes and self.clusters == len(self._real_sizes):
            return self._real_sizes.copy()
        return super()._draw_sizes(replications, rng)

    def _most_prompts(self, chance: float) -> int:
        if not self._has_real_sizes:
            return super()._most_prompts(chance)
        total = PooledSizes(tuple(self._real_sizes)).upper_total(self._cluster_count, chance)
        return int(total + (self.overweight - 1) * self._real_sizes.max())

    def most_cells(self, chance: float = 1e-3) -> int:
        return max(super().most_cells(chance), self._most_prompts(chance) * (self.skills + _GENERAL_FACTORS))

    def _draw_loadings(self, replications: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return what turns standard normals into the models' effects in a cluster, and on a prompt.

        Both are (replications or 1, models, factors), in probits. Unless they were fitted, each model's
        skills point in a new direction in each replication. Their length is fixed, and so is its true score.
        """
        if self.file is not None:
            return self._fit.cluster_loadings[None], self._fit.prompt_loadings[None]
        skills = rng.standard_normal((replications, self.models_drawn, self.skills))
        skills = self.skill_sd * skills / np.linalg.norm(skills, axis=-1, keepdims=True)
        # A score is Φ(ability / √(others + discrimination_sd²·ability²)), which is solved for the ability.
        sds = self.cluster_sd, self.prompt_sd, self.interaction_sd, self.skill_sd if self.skills else 0
        others, probits = _LOGITS_PER_PROBIT**2 + np.square(sds).sum(), special.ndtri(self.true_scores)
        abilities = probits * np.sqrt(others / (1 - (self.discrimination_sd * probits) ** 2))
        ones = np.ones((replications, self.models_drawn, 1))
        of_cluster = self.cluster_sd * ones, np.sqrt(self.skill_icc) * skills
        of_prompt = (
            self.prompt_sd * ones,
            self.discrimination_sd * abilities[:, None] * ones,
            np.sqrt(1 - self.skill_icc) * skills,
        )
        return np.dstack(of_cluster) / _LOGITS_PER_PROBIT, np.dstack(of_prompt) / _LOGITS_PER_PROBIT

    def _draw_prompts(self, replications: int, rng: np.random.Generator) -> Cells:
        """Draw every model's theta on each prompt.

        Every effect is normal, and E[Φ(x + sd·Z)] = Φ(x / √(1 + sd²)), so each truth has a closed form.
        """
        shape = replications, self.models_drawn, self._cluster_count
        of_cluster, of_prompt = self._draw_loadings(replications, rng)
        own_sd = (self.interaction_sd or 0) / _LOGITS_PER_PROBIT
        within = 1 + np.square(of_prompt).sum(axis=-1, keepdims=True)
        between = own_sd**2 + np.square(of_cluster).sum(axis=-1, keepdims=True)
        effects = of_cluster @ rng.standard_normal((replications, of_cluster.shape[-1], shape[2]))
        effects += own_sd * rng.standard_normal(shape)
        effects[..., shape[2] - self.redundant :] = effects[..., :1]
        probits = special.ndtri(self.true_scores)[:, None] * np.sqrt(within + between) + effects

        present, layout = self._draw_layout(replications, rng)
        originals = self._draw_originals(layout, replications, rng)
        traits = rng.standard_normal((replications, of_prompt.shape[-1], layout.codes.shape[-1]))
        if originals is not None:
            traits = np.take_along_axis(traits, originals[:, None], axis=-1)
        thetas = special.ndtr(layout.spread(probits) + of_prompt @ traits)
        return Cells(thetas, lambda: special.ndtr(probits / np.sqrt(within)), present, layout, originals)


def _fullest_models(board: Leaderboard) -> list[int]:
    """Choose the models with the most prompts, and so many of them that their complete table is largest."""
    present = board.outcomes.trials > 0
    order = np.argsort(-present.sum(axis=1), kind="stable")
    shared = np.logical_and.accumulate(present[order]).sum(axis=1)
    count = 1 + (shared * np.arange(1, len(order) + 1)).argmax()
    return sorted(order[:count].tolist())


_fit_cached = lru_cache(maxsize=32)(fit_items)
