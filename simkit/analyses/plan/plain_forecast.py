"""The forecast for one benchmark with scores of 0 to 1, from the variances of its three levels."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from simkit.analyses.plan.forecast import Forecast, Goal, SimulatedIntervals, cut_down, simulate_intervals
from simkit.core.arrays import Array, Floats
from simkit.core.interval import Interval
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.engine.methods import LabelledMethod
from simkit.engine.scenario import Scenario
from simkit.engine.tasks import Task
from simkit.estimators.base import BuiltIn
from simkit.estimators.registry import METHODS
from simkit.estimators.robust_difference import RobustDifference
from simkit.planning.designs import Counts, Prices
from simkit.planning.goals import Formulas
from simkit.planning.variances import Pilot, Variances
from simkit.simulators import planned
from simkit.simulators.base import Simulator

# All of these are judgements, which weigh a check's precision against its time.
_REPLICATIONS = {"power": (2000, 10_000), "width": (20, 1000)}  # the fewest and the most
_PROMPTS_DRAWN = {"power": 6_000_000, "width": 2_000_000}  # in one check, unless that gives too few
_MOST_PROMPTS = {"power": 10_000, "width": 200_000}  # drawn for one benchmark; a larger design is cut down
_TALLY_EFFORT = 10  # a tallied cluster counts as this many prompts


class _TalliedLayout(Layout):
    """A layout in which each entry stands for as many prompts as it has `counts`."""

    def __init__(self, layout: Layout, counts: Array) -> None:
        super().__init__(layout.codes, layout.count)
        self._counts = counts.astype(float)

    def total(self, values: Array) -> Floats:
        return super().total(values * self._counts)

    def total_of_squares(self, values: Array) -> Floats:
        return self.total(np.square(values, dtype=float))

    def sum_of_cubes(self, values: Array) -> Floats:
        return np.asarray(self.total(values * values * values).sum(axis=-1))


class _OnTallies(RobustDifference):
    """The default difference for a `PlannedPair` that is tallied, with the sums that its prompts give."""

    def __call__(self, a: Outcomes, b: Outcomes, **asked: Any) -> Interval:
        layout = _TalliedLayout(a.layout, a.trials)
        a, b = (Outcomes.trusted(each.scores, np.array(1), layout) for each in (a, b))
        return super().__call__(a, b, **asked)


@dataclass(frozen=True, eq=False)
class PlainForecast(Forecast):
    """Miller's formulas, and simulators that have the same variances."""

    formulas: Formulas
    binary: bool
    """Whether each generation can be simulated as a 0 or a 1."""
    baseline: float | None
    pilot: Pilot | None
    seed: int
    variances_at_gap: Callable[[float], Variances] | None = None
    _simulated: dict[tuple[Counts, float], SimulatedIntervals] = field(default_factory=dict, init=False)

    def size(self, goal: Goal, *counts: Array) -> Floats:
        if goal.kind == "width":
            return self.formulas.width(*counts[:3])
        return self.formulas.detectable(goal.power, *counts[:3])

    def power(self, delta: float, *counts: Array) -> Floats:
        return self.formulas.power(delta, *counts[:3])

    def cost(self, prices: Prices, *counts: Array) -> Floats:
        clusters, prompts, generations = counts[:3]
        return _cost(prices, clusters, clusters * prompts * self._unrounding, generations)

    def cost_in_hand(self, prices: Prices, design: Counts) -> float:
        if self.pilot is None:
            return 0.0
        clusters = min(design.clusters, self.pilot.clusters)
        if self.formulas.uneven.sizes:
            prompts = clusters * min(design.prompts, self.pilot.prompts) * self._unrounding
        else:  # equal clusters take what they need from the pilot's largest
            prompts = np.minimum(np.sort(self.pilot.summary.sizes)[-clusters:], design.prompts).sum()
        return float(_cost(prices, clusters, prompts, min(design.generations, self.pilot.generations)))

    def totals(self, design: Counts) -> tuple[int, int]:
        prompts = round(design.clusters * design.prompts * self._unrounding)
        return prompts, prompts

    @property
    def _unrounding(self) -> float:
        """The mean size of uneven clusters, over the whole number that stands for it in a design."""
        mean = float(np.mean(self.formulas.uneven.sizes or 1))
        return mean / round(mean)

    @property
    def largest_delta(self) -> float:
        return max(self.baseline or 0, 1 - (self.baseline or 0))

    def at_gap(self, delta: float) -> Self:
        if self.variances_at_gap is None:
            return self
        variances = self.variances_at_gap(delta).under(self.formulas.target)
        return replace(self, formulas=replace(self.formulas, variances=variances))

    def simulate(self, goal: Goal, design: Counts) -> SimulatedIntervals:
        delta = 0 if goal.kind == "width" else goal.size
        if (design, delta) not in self._simulated:
            self._simulated[design, delta] = self._simulate(design, goal.measure, delta)
        return self._simulated[design, delta]

    def _simulate(self, design: Counts, measure: str, delta: float) -> SimulatedIntervals:
        """Simulate a design, or a smaller one if it is too large, at the true difference `delta`."""
        formulas = self.formulas
        # A `PlannedPair` takes no longer for larger clusters, so only their number is cut.
        names = ["clusters"] if self._draws_fresh_pairs else ["clusters", "prompts"]
        design = cut_down(design, names, self._prompts_drawn, _MOST_PROMPTS[measure])
        simulator = self._simulator(design, delta)
        method: BuiltIn = RobustDifference() if formulas.score is None else METHODS["robust"]()
        if self._is_tallied(design):
            method = _OnTallies()
        equalised = isinstance(simulator, planned.FixedPromptsPair)
        average = "micro" if equalised else formulas.uneven.average
        task = Task(LabelledMethod("robust", method), formulas.target, average, formulas.level)
        count = np.clip(_PROMPTS_DRAWN[measure] // self._prompts_drawn(design), *_REPLICATIONS[measure])
        found = simulate_intervals(Scenario(simulator), simulator.models_drawn, task, int(count), self.seed)
        return SimulatedIntervals(design, *found)

    @property
    def _draws_fresh_pairs(self) -> bool:
        """Whether the plan is for two models' difference on prompts that are drawn afresh."""
        return self.formulas.score is None and self.formulas.target != "these_prompts"

    def _is_tallied(self, design: Counts) -> bool:
        return self._draws_fresh_pairs and planned.is_tallied(design.prompts)

    def _prompts_drawn(self, design: Counts) -> int:
        """Count the prompts that are drawn for one benchmark of a design, or as many as take as long."""
        return design.clusters * (_TALLY_EFFORT if self._is_tallied(design) else design.prompts)

    def _simulator(self, design: Counts, delta: float) -> Simulator:
        """Build a simulator of the design that has the formulas' variances."""
        variances, uneven, score = self.formulas.variances, self.formulas.uneven, self.formulas.score
        if score is not None:
            if self.formulas.target == "these_prompts":  # all that is not chance is in the prompts' thetas
                variances = replace(variances, prompt=score * (1 - score) - variances.generation)
            return planned.score_simulator(score, variances, design, uneven.sizes)
        if self._draws_fresh_pairs:
            return planned.PlannedPair(
                *design[:3],
                delta=delta,
                cluster_variance=variances.cluster,
                within_variance=float(variances.of_prompt(design.generations)),
                skew=variances.skew,
                slope=variances.slope,
                level=variances.level,
                dispersion=variances.dispersion(design.generations),
                binary=self.binary,
                relative_sizes=uneven.sizes,
            )
        # Equal clusters stand for the uneven ones, in which `uneven.within` prompts do the work of one.
        prompts = max(round(design.prompts / uneven.within), min(design.prompts, 2))
        variance = variances.generation * prompts * uneven.within / design.prompts  # undoes the rounding
        return planned.FixedPromptsPair(
            design.clusters, prompts, design.generations, delta=delta, generation_variance=variance
        )


def _cost(prices: Prices, clusters: Array | int, prompts: Array | float, generations: Array | int) -> Floats:
    """Compute the cost of so many clusters and prompts in all, with so many generations for each prompt."""
    return np.asarray(prices.cluster * clusters + prompts * (prices.prompt + prices.generation * generations))
