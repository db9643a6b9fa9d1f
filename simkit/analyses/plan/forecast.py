"""What the search for a design needs to know: its precision by formula and in simulation, and its cost."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.engine.evaluate import evaluate
from simkit.engine.jobs import Job
from simkit.engine.measures import Replications
from simkit.engine.scenario import Scenario
from simkit.engine.store import MemoryStore
from simkit.engine.tasks import Task
from simkit.planning.designs import Counts, Prices
from simkit.studies.comparison import ComparisonStudy
from simkit.studies.coverage import CoverageStudy


@dataclass(frozen=True)
class Goal:
    """To detect a difference with some power, to reach a width, or to find the least detectable delta."""

    kind: Literal["delta", "width", "least"]
    size: float
    """The delta or the width. For the least detectable difference it is yet to be found."""
    power: float

    @property
    def measure(self) -> str:
        """The measure that tells whether a design meets the goal."""
        return "width" if self.kind == "width" else "power"


class SimulatedIntervals(NamedTuple):
    """The default's intervals on benchmarks of one design. One that was not given counts as infinite."""

    design: Counts
    """The design that was simulated, which is smaller than the one asked for if that was too large."""
    widths: Floats
    reaches: Floats
    """How far each lower limit lies below the truth. An interval detects any difference beyond that."""


class Forecast(ABC):
    """What designs of any size achieve and cost, for one set of variances and one target.

    Where a method takes `*counts`, they are the `Counts` as arrays that broadcast together.
    """

    @abstractmethod
    def size(self, goal: Goal, *counts: Array) -> Floats:
        """Compute by formula the interval's width, or the difference that is found with the goal's power."""

    @abstractmethod
    def power(self, delta: float, *counts: Array) -> Floats:
        """Compute by formula the chance of finding this difference."""

    @abstractmethod
    def simulate(self, goal: Goal, design: Counts) -> SimulatedIntervals:
        """Run the default method on benchmarks of a design. Asking twice costs no second simulation."""

    @abstractmethod
    def cost(self, prices: Prices, *counts: Array) -> Floats:
        """Compute the cost of building and running a design from nothing."""

    @abstractmethod
    def cost_in_hand(self, prices: Prices, design: Counts) -> float:
        """Compute the cost of that part of a design which the pilot already has."""

    @abstractmethod
    def totals(self, design: Counts) -> tuple[int, int]:
        """Count a design's prompts and its cells, in the whole suite."""

    @property
    @abstractmethod
    def largest_delta(self) -> float:
        """The largest difference between two models for which the variances can speak."""

    def at_gap(self, delta: float) -> Self:
        """Return the forecast for models that are `delta` apart, where the variances depend on that."""
        return self


def simulate_intervals(
    scenario: Scenario, models: int, task: Task, replications: int, seed: int
) -> tuple[Floats, Floats]:
    """Run the coverage study, or for two models the comparison study, and return the widths and reaches."""
    study, store = CoverageStudy() if models == 1 else ComparisonStudy(), MemoryStore()
    job = Job(study, seed, replications, scenario, (task,), keep=True)
    kept = Replications.concat(list(store.replications(evaluate([job], store)[0].records[task]))).values
    widths, reaches = (np.nan_to_num(kept[top] - kept["low"], nan=np.inf) for top in ("high", "truth"))
    return widths, reaches


def cut_down(design: Counts, names: Sequence[str], cells: Callable[[Counts], int], most: int) -> Counts:
    """Cut the largest of the named counts by a fifth, again and again, until at most `most` cells are left.

    A small count is what makes the default wider than the formula, so those are kept longest.
    """
    while cells(design) > most:
        name = max(names, key=lambda each: getattr(design, each))
        if getattr(design, name) <= 2:
            break
        design = design._replace(**{name: getattr(design, name) * 4 // 5})
    return design
