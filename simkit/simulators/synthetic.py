"""The design that any synthetic benchmark can have: a suite, a crossed factor, and scores in own units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, dot
from simkit.core.errors import InputError, check_choice, check_number, check_whole
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.core.truth import Draw, Truth
from simkit.core.units import UNIT_BOUNDS, Bounds
from simkit.simulators.base import Simulator, optional_setting
from simkit.simulators.cells import Cells, crossed, suite
from simkit.simulators.scales import Amounts, Grades, ScoreScale, scored
from simkit.simulators.shapes import SHAPES

# The settings of each optional part, with their defaults. These are judgements.
_SUITE_DEFAULTS = {"benchmark_spread": 2.0, "benchmark_ratio": 1.0, "benchmark_by_model": 0.0}
_CROSSED_DEFAULTS = {
    "crossed_icc": 0.1,
    "crossed_shape": "beta",
    "crossed_interaction": 0.05,
    "crossed_by_model": 0.2,
    "missing_cells": 0.0,
}
_GRADE_DEFAULTS = {"top_grade": 10}
_AMOUNT_DEFAULTS = {"magnitude": 1000.0, "score_cv": 1.0, "runaway": 0.0, "runaway_factor": 50.0}
_DEFAULTS_BY_UNITS: dict[str, dict[str, Any]] = {
    "pass_fail": {},
    "rubric": _GRADE_DEFAULTS,
    "lognormal": _AMOUNT_DEFAULTS,
    "gamma": _AMOUNT_DEFAULTS,
    "penalty": _AMOUNT_DEFAULTS,
}
_NEED_SEVERAL_MODELS = ("benchmark_by_model", "crossed_by_model")
_LIMITS = {
    "benchmark_spread": (0, 10),
    "benchmark_ratio": (0.001, 1000),
    "benchmark_by_model": (0, 10),
    "crossed_icc": (0, 0.99),
    "crossed_interaction": (0, 1),
    "crossed_by_model": (0, 1),
    "missing_cells": (0, 0.9),
    "magnitude": (1e-6, 1e9),
    "score_cv": (0.001, 100),
    "runaway": (0, 1),
    "runaway_factor": (1, 1e6),
}


@dataclass(frozen=True)
class Synthetic(Simulator):
    """The base of the simulators that draw thetas. A subclass draws those of one benchmark's prompts."""

    benchmarks: int | None = optional_setting(
        "the number of benchmarks in a suite, whose average is the true score"
    )
    benchmark_spread: float | None = optional_setting(
        "how much higher the last benchmark's true score is than the first's, in logits (default 2)"
    )
    benchmark_ratio: float | None = optional_setting(
        "how many times more clusters the last benchmark has than the first (default 1)"
    )
    benchmark_by_model: float | None = optional_setting(
        "how much the models differ in which benchmarks they are good at, in logits; at 0 (the default), all "
        "find the same benchmarks easy"
    )
    crossed_values: int | None = optional_setting(
        "the number of values of a crossed factor, such as templates or attacks"
    )
    crossed_icc: float | None = optional_setting(
        "how much the crossed values differ in difficulty, as a correlation like icc (default 0.1)"
    )
    crossed_shape: str | None = optional_setting(
        "the distribution of the crossed values' true scores: beta (the default), logit_normal or two_point"
    )
    crossed_interaction: float | None = optional_setting(
        "how much a crossed value's effect varies between clusters, as a correlation like icc (default 0.05)"
    )
    crossed_by_model: float | None = optional_setting(
        "how much the models differ in which attacks or templates they find hard, from 0 (not at all) to 1 "
        "(independently); by default 0.2"
    )
    crossed_shared: bool | None = optional_setting(
        "whether a suite's benchmarks have the same crossed values (default true)"
    )
    missing_cells: float | None = optional_setting(
        "the share of pairs of a prompt and a crossed value that have no result (default 0)"
    )
    units: str | None = optional_setting(
        "the kind of score: pass_fail (the default), rubric, lognormal, gamma or penalty"
    )
    top_grade: int | None = optional_setting(
        "the highest grade of a rubric, whose lowest grade is 1 (default 10)"
    )
    magnitude: float | None = optional_setting(
        "the scale of an unbounded score, whose average is this times simulator.mean (default 1000)"
    )
    score_cv: float | None = optional_setting(
        "an unbounded score's coefficient of variation between generations (default 1)"
    )
    runaway: float | None = optional_setting(
        "the chance that an unbounded score is multiplied by runaway_factor (default 0)"
    )
    runaway_factor: float | None = optional_setting("how many times larger a runaway score is (default 50)")

    _idle_settings = tuple[str, ...]()
    """Those that were given, and have no effect with these `units`."""

    def _draw_prompts(self, replications: int, rng: np.random.Generator) -> Cells:
        """Draw the thetas of one benchmark's prompts, without any crossed factor."""
        raise NotImplementedError

    def population_mean(self, average: Average) -> Floats | float | None:
        """Return each model's mean theta on new clusters of one benchmark, or None if there are no others."""
        raise NotImplementedError

    def _with_means(self, means: Floats) -> dict[str, Any]:
        """Return the settings that give the models these mean thetas."""
        raise NotImplementedError

    def _check_design(self) -> dict[str, Any]:
        """Check the settings of a suite, a crossed factor and own units, and fill in their defaults."""
        is_suite, is_crossed = self.benchmarks is not None, self.crossed_values is not None
        checked = self._filled(_SUITE_DEFAULTS, is_suite, "benchmarks=4")
        checked |= self._filled(_CROSSED_DEFAULTS, is_crossed, "crossed_values=5")
        switch = "crossed_values=5" if is_suite else "benchmarks=4"
        checked |= self._filled({"crossed_shared": True}, is_suite and is_crossed, switch)
        checked |= self._check_units()
        for name in _NEED_SEVERAL_MODELS if self.models_drawn == 1 else ():
            if getattr(self, name) is not None:
                raise InputError(f"simulator.{name} sets models apart, and there is one: leave it out")
            checked[name] = None
        for name, (low, high) in _LIMITS.items():
            if checked[name] is not None:
                checked[name] = check_number(f"simulator.{name}", checked[name], low, high)
        if not isinstance(self.crossed_shared, bool | None):
            raise InputError(f"simulator.crossed_shared is {self.crossed_shared!r}: give true or false")
        if is_crossed:
            checked["crossed_values"] = check_whole("simulator.crossed_values", self.crossed_values, 1)
            check_choice("choice for simulator.crossed_shape", checked["crossed_shape"], list(SHAPES))
        if is_suite:
            checked["benchmarks"] = check_whole("simulator.benchmarks", self.benchmarks, 2, 1000)
            if self.sizes and checked["benchmark_ratio"] != 1:
                raise InputError("simulator.sizes fixes each benchmark's clusters: leave out benchmark_ratio")
            if round(self._cluster_count * min(checked["benchmark_ratio"], 1)) < 2:
                raise InputError(
                    "each benchmark of a suite needs 2 or more clusters: raise simulator.clusters, and for "
                    "prompts that have no clusters give simulator.prompts=1"
                )
        return checked

    def _check_units(self) -> dict[str, Any]:
        """Check `units`, and blank the settings of other units, so that a sweep can cross them."""
        checked = self._filled(_GRADE_DEFAULTS | _AMOUNT_DEFAULTS, self.units is not None, "units=NAME")
        units = check_choice(
            "choice for simulator.units", self.units or "pass_fail", list(_DEFAULTS_BY_UNITS)
        )
        idle = [name for name in checked if name not in _DEFAULTS_BY_UNITS[units]]
        if units == "rubric":
            checked["top_grade"] = check_whole("simulator.top_grade", checked["top_grade"], 2, 1000)
        return {
            **checked,
            **dict.fromkeys(idle),
            "units": None if units == "pass_fail" else units,
            "_idle_settings": tuple(name for name in idle if getattr(self, name) is not None),
        }

    @property
    def notes(self) -> tuple[str, ...]:
        units = self.units or "pass_fail"
        idle = (f"simulator.{name} has no effect where units is {units}." for name in self._idle_settings)
        return tuple(idle)

    @property
    def features(self) -> frozenset[str]:
        has = {"crossed": self.crossed_values, "benchmarks": self.benchmarks, "unbounded": self.magnitude}
        return super().features | {name for name, setting in has.items() if setting}

    @property
    def bounds(self) -> Bounds:
        return self._scale.bounds if self._scale else UNIT_BOUNDS

    @property
    def _scale(self) -> ScoreScale | None:
        """How a generation is scored, or None if it passes or fails."""
        if self.top_grade:
            return Grades((1.0, float(self.top_grade)), self.top_grade - 1)
        if self.units:
            return Amounts(self.units, *(getattr(self, name) for name in _AMOUNT_DEFAULTS))
        return None

    def most_cells(self, chance: float = 1e-3) -> int:
        if self.benchmarks:
            return sum(each.most_cells(chance) for each in self._each_benchmark)
        return (
            super().most_cells(chance) * (self.crossed_values or 1) * (self.generations if self._scale else 1)
        )

    @property
    def _means(self) -> Floats:
        """Each model's mean theta over the population of clusters."""
        return np.atleast_1d(np.asarray(self.population_mean("macro"), dtype=float))

    @cached_property
    def _each_benchmark(self) -> list[Self]:
        """A simulator for each benchmark of the suite, or this one alone.

        The benchmarks' scores are evenly spaced in logits, and their numbers of clusters in logarithms.
        """
        if not self.benchmarks:
            return [self]
        places = np.linspace(0, 1, self.benchmarks)
        by_model = (self.benchmark_by_model or 0) * np.linspace(-0.5, 0.5, self.models_drawn)
        means = _spread_around(self._means, np.outer(places - 0.5, (self.benchmark_spread or 0) + by_model))
        clusters = np.rint(self._cluster_count * (self.benchmark_ratio or 1) ** places)
        alone: dict[str, Any] = dict.fromkeys(["benchmarks", "crossed_shared", *_SUITE_DEFAULTS])
        return [
            replace(self, **alone, clusters=int(count), **self._with_means(own))
            for count, own in zip(clusters, means, strict=True)
        ]

    def _true_thetas(self, average: Average) -> Floats | None:
        """Return each model's mean theta on new clusters, averaged over any benchmarks.

        The benchmarks' means average to the models' own, so only what the average adds to them is summed.
        Equal models then stay exactly equal.
        """
        if self.population_mean(average) is None:
            return None
        added = [
            np.subtract(np.asarray(each.population_mean(average)), each._means)
            for each in self._each_benchmark
        ]
        return np.asarray(self._means + np.mean(added, axis=0))

    def __call__(self, replications: int, rng: np.random.Generator) -> Draw:
        """Draw outcomes of shape (replications, models, prompts), without the middle axis for one model."""
        cells, scale = self._draw_cells(replications, rng), self._scale
        thetas = self._without_lone_model(cells.thetas * cells.present)
        outcomes, generations = self._draw_outcomes(cells, thetas, rng)

        def score(mean_theta: Floats) -> Floats:
            return scale.mean(mean_theta) if scale else mean_theta

        def these_prompts(average: Average) -> Floats:
            return score(dot(outcomes.weights(average), thetas))

        def new_prompts(average: Average) -> Floats:
            weights = outcomes.weights(average) if cells.labels else outcomes.weighted(average).shares
            return score(dot(weights, self._without_lone_model(cells.mean_thetas())))

        def new_clusters(average: Average) -> Floats:
            mean = self._true_thetas(average)
            return new_prompts(average) if mean is None else score(mean.squeeze())

        truth = Truth(new_clusters, new_prompts, these_prompts, thetas=thetas, clusters=outcomes.clusters)
        if scale is None or generations is None:
            return self._as_observed(outcomes, truth, cells.originals, rng)
        judged = outcomes
        if self.judge_errs:
            generations = scale.misjudge(generations, *self._draw_error_rates(outcomes, rng), rng)
            judged = scored(outcomes, generations)
        draw = self._as_observed(outcomes, truth, cells.originals, rng, judged)
        return replace(draw, generation_scores=np.moveaxis(generations, 0, -1))

    def _draw_cells(self, replications: int, rng: np.random.Generator) -> Cells:
        """Draw each benchmark's prompts, cross them with any second factor, and join the benchmarks."""
        shared = self._draw_value_difficulties(replications, rng) if self.crossed_shared else None
        benchmarks = []
        for each in self._each_benchmark:
            cells = each._draw_prompts(replications, rng)
            if self.crossed_values:
                difficulties = self._draw_value_difficulties(replications, rng) if shared is None else shared
                noise = self.crossed_interaction or 0, self.missing_cells or 0
                cells = crossed(cells, each._value_thetas(difficulties), each._means, *noise, rng)
            benchmarks.append(cells)
        return suite(benchmarks, bool(self.crossed_shared)) if self.benchmarks else benchmarks[0]

    def _draw_value_difficulties(self, replications: int, rng: np.random.Generator) -> Floats:
        """Draw each crossed value's standard normal difficulty, in (replications, models, values)."""
        values, own = self.crossed_values or 1, self.crossed_by_model or 0
        common = rng.standard_normal((replications, 1, values))
        by_model = rng.standard_normal((replications, self.models_drawn, values))
        return np.asarray(np.sqrt(1 - own) * common + np.sqrt(own) * by_model)

    def _value_thetas(self, difficulties: Floats) -> Floats:
        """Convert the crossed values' difficulties to thetas, whose mean is each model's own."""
        if not self.crossed_icc:
            return np.broadcast_to(self._means[:, None], difficulties.shape)
        shape = SHAPES[self.crossed_shape or "beta"]
        thetas = [shape(mean, self.crossed_icc, difficulties[:, at]) for at, mean in enumerate(self._means)]
        return np.stack(thetas, axis=1)

    def _draw_outcomes(
        self, cells: Cells, thetas: Floats, rng: np.random.Generator
    ) -> tuple[Outcomes, Floats | None]:
        """Draw the true outcomes, and unless they pass or fail the scores of (generations, ..., cells)."""
        trials = self._without_lone_model(np.asarray(cells.present * self.generations))
        clusters = Layout(self._without_lone_model(cells.clusters.codes), cells.clusters.count)
        unscored = Outcomes.trusted(
            thetas, trials, clusters.broadcast_to(thetas.shape), bounds=self.bounds, **cells.labels
        )
        if (scale := self._scale) is None:
            is_single = self.generations == 1
            passes = (
                rng.random(thetas.shape) < thetas if is_single else rng.binomial(self.generations, thetas)
            )
            return unscored.replace_trusted(successes=passes), None
        scores = scale.draw(np.broadcast_to(thetas, (self.generations, *thetas.shape)), rng)
        return scored(unscored, scores), scores

    def _without_lone_model(self, values: Array) -> Array:
        """Drop the axis of models from an array of `Cells`, if it has that axis and there is one model."""
        return values[:, 0] if values.ndim == 3 and self.models_drawn == 1 else values


def _spread_around(means: Floats, offsets: Floats) -> Floats:
    """Find chances whose logits differ by these (benchmarks, models) offsets, with each model's mean."""
    centres, step = special.logit(means), np.abs(offsets).max()
    for _ in range(60):  # enough halvings for the precision of a float
        centres = centres + step * np.sign(means - special.expit(centres + offsets).mean(axis=0))
        step /= 2
    return np.asarray(special.expit(centres + offsets))
