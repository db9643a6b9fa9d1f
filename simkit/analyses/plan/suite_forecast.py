"""The forecast from a pilot with a crossed factor, gold labels, several benchmarks or its own units."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from simkit.analyses.plan.forecast import Forecast, Goal, SimulatedIntervals, cut_down, simulate_intervals
from simkit.core.arrays import Array, Floats
from simkit.engine.methods import LabelledMethod
from simkit.engine.scenario import Scenario
from simkit.engine.tasks import Task
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.registry import METHODS
from simkit.planning.designs import Counts, Prices
from simkit.planning.goals import detectable_shift, quick_t_quantile, t_test_power
from simkit.planning.suite_formulas import SuiteFormulas
from simkit.simulators.pilot_cells import PilotCells

# All of these are judgements, which weigh a check's precision against its time.
_REPLICATIONS = {"power": (1000, 4000), "width": (100, 1000)}  # the fewest and the most
_CELLS_DRAWN = {"power": 4_000_000, "width": 1_000_000}  # in one check, unless that gives too few
_MOST_CELLS = {"power": 10_000, "width": 50_000}  # of a design that is simulated at its full size
_FOR_LARGE_CLUSTERS = 8  # or this many times as many, in as many times fewer replications


@dataclass(frozen=True)
class _InMemory(Scenario):
    """A scenario whose simulator holds data, which a description cannot, and that is run only once."""

    replications: int

    @cached_property
    def block_size(self) -> int:
        return min(Scenario(self.simulator).block_size, self.replications)

    @cached_property
    def description(self) -> dict[str, Any]:
        return {"name": self.simulator.name}


@dataclass(frozen=True, eq=False)
class SuiteForecast(Forecast):
    """Student's interval on the variance components, and simulation on the pilot's own cells."""

    formulas: SuiteFormulas
    level: float
    seed: int
    _simulated: dict[tuple[Counts, str], SimulatedIntervals] = field(default_factory=dict, init=False)

    def size(self, goal: Goal, *counts: Array) -> Floats:
        se, df = self.formulas.se_and_df(*counts)
        if goal.kind == "width":
            return 2 * quick_t_quantile(self.level, df) * se
        return detectable_shift(goal.power, self.level, df) * se

    def power(self, delta: float, *counts: Array) -> Floats:
        se, df = self.formulas.se_and_df(*counts)
        return t_test_power(np.asarray(delta / se), df, self.level)

    def cost(self, prices: Prices, *counts: Array) -> Floats:
        return self.formulas.cost(prices, *counts)

    def cost_in_hand(self, prices: Prices, design: Counts) -> float:
        return self.formulas.cost_in_hand(prices, design)

    def totals(self, design: Counts) -> tuple[int, int]:
        return self.formulas.totals(design)

    @property
    def largest_delta(self) -> float:
        return self.formulas.pilot.mean_absolute_value

    def simulate(self, goal: Goal, design: Counts) -> SimulatedIntervals:
        key = self._small_enough(design, _MOST_CELLS[goal.measure]), goal.measure
        if key not in self._simulated:
            self._simulated[key] = self._simulate(*key)
        return self._simulated[key]

    def _simulate(self, design: Counts, measure: str) -> SimulatedIntervals:
        """Simulate a design at the pilot's own difference, often enough to measure "power" or "width"."""
        formulas, models = self.formulas, self.formulas.pilot.models
        layout, labels = formulas.laid_out(design)
        without_judge = None if formulas.uses_judge else formulas.target
        simulator = PilotCells(
            pilot=formulas.pilot, design=layout, label_counts=labels, without_judge=without_judge
        )
        count = int(np.clip(round(_CELLS_DRAWN[measure] / layout.shape[-1], -2), *_REPLICATIONS[measure]))
        count = round(count * min(_MOST_CELLS[measure] / layout.shape[-1], 1))
        method = LabelledMethod("robust", (METHODS if models == 1 else DIFFERENCES)["robust"]())
        task = Task(method, formulas.target, formulas.average, self.level)
        found = simulate_intervals(_InMemory(simulator, count), models, task, count, self.seed)
        return SimulatedIntervals(design, *found)

    def _small_enough(self, design: Counts, most_cells: int) -> Counts:
        """Cut a design down, keeping its share of cells with a gold label, down to the pilot's labels.

        The default's floors weigh more in smaller clusters, which no scaling can undo. So a design that would
        lose prompts from its clusters may keep more cells.
        """
        names = ["clusters", "prompts", "crossed_values"]
        smaller = cut_down(design, names, lambda each: self.totals(each)[1], most_cells)
        if smaller.prompts < design.prompts:
            smaller = cut_down(
                design, names, lambda each: self.totals(each)[1], _FOR_LARGE_CLUSTERS * most_cells
            )
        labels = round(design.gold_labels * self.totals(smaller)[1] / self.totals(design)[1])
        fewest = min(design.gold_labels, sum(each.scores.shape[1] for each in self.formulas.pilot.benchmarks))
        return smaller._replace(gold_labels=max(labels, fewest))
