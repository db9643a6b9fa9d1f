"""Check a design on the pilot's own cells: how wide the default interval is, and what it detects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simkit.core.arrays import Floats
from simkit.engine.evaluate import evaluate
from simkit.engine.jobs import Job
from simkit.engine.measures import Replications
from simkit.engine.methods import LabelledMethod
from simkit.engine.scenario import Scenario
from simkit.engine.store import MemoryStore
from simkit.engine.tasks import Task
from simkit.planning.suite_formulas import Counts, SuiteFormulas
from simkit.simulators.pilot_cells import PilotCells
from simkit.studies.comparison import ComparisonStudy
from simkit.studies.coverage import CoverageStudy

# All of these are judgements, which weigh a check's precision against its time.
_REPLICATIONS = {"power": (1000, 4000), "width": (100, 1000)}  # the fewest and the most
_CELLS_DRAWN = {"power": 4_000_000, "width": 1_000_000}  # in one check, unless that gives too few
_MOST_CELLS = {"power": 10_000, "width": 50_000}  # of a design that is simulated at its full size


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


@dataclass(frozen=True)
class SimulatedIntervals:
    """The default's intervals on benchmarks of one design. One that was not given counts as infinite."""

    design: Counts
    """The design that was simulated, which is smaller than the one asked for if that was too large."""
    widths: Floats
    reaches: Floats
    """How far each lower limit lies below the truth. An interval detects any difference beyond that."""


def simulate_design(
    formulas: SuiteFormulas, design: Counts, measure: str, level: float, seed: int
) -> SimulatedIntervals:
    """Run the default method on benchmarks of a design, often enough to measure "power" or "width"."""
    design = _small_enough(formulas, design, _MOST_CELLS[measure])
    layout, labels = formulas.laid_out(design)
    without_judge = None if formulas.uses_judge else formulas.target
    simulator = PilotCells(
        pilot=formulas.pilot, design=layout, label_counts=labels, without_judge=without_judge
    )
    fewest, most = _REPLICATIONS[measure]
    replications = int(np.clip(round(_CELLS_DRAWN[measure] / layout.shape[-1], -2), fewest, most))
    study, store = CoverageStudy() if formulas.pilot.models == 1 else ComparisonStudy(), MemoryStore()
    task = Task(LabelledMethod("robust", study.known["robust"]()), formulas.target, formulas.average, level)
    job = Job(study, seed, replications, _InMemory(simulator, replications), (task,), keep=True)
    kept = Replications.concat(list(store.replications(evaluate([job], store)[0].records[task]))).values
    widths, reaches = (np.nan_to_num(kept[top] - kept["low"], nan=np.inf) for top in ("high", "truth"))
    return SimulatedIntervals(design, widths, reaches)


def _small_enough(formulas: SuiteFormulas, design: Counts, most_cells: int) -> Counts:
    """Cut a design's largest count by a fifth, again and again, until it has few enough cells.

    A small count is what makes the default wider than the formula, so those are kept longest. The share of
    cells with a gold label is kept too, down to the pilot's number of labels.
    """
    cells = before = formulas.totals(design)[1]
    while cells > most_cells:
        name = max(("clusters", "prompts", "crossed_values"), key=lambda each: getattr(design, each))
        if getattr(design, name) <= 2:
            break
        design = design._replace(**{name: getattr(design, name) * 4 // 5})
        cells = formulas.totals(design)[1]
    fewest = min(design.gold_labels, sum(each.scores.shape[1] for each in formulas.pilot.benchmarks))
    return design._replace(gold_labels=max(round(design.gold_labels * cells / before), fewest))
