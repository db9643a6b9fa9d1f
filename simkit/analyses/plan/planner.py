"""Find one design for one goal by formula, check it by simulation, and enlarge it if it falls short."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from simkit.analyses.plan.assumptions import Assumptions
from simkit.analyses.plan.simulation import DesignChecker, Simulated
from simkit.core.errors import counted
from simkit.estimators import limits
from simkit.planning.goals import Formulas
from simkit.planning.search import Costs, Dimensions, Range, Size, cheapest

MAX_DESIGN = Dimensions(clusters=10_000_000, prompts=1_000_000, generations=1000)
"""The limits of the search. They are judgements, meant to lie beyond any real benchmark."""
_POWER_TOLERANCE, _WIDTH_TOLERANCE = 0.01, 0.002
"""A design may miss its power by one point, or its width by this share, and not be enlarged. Both are
judgements; reports/audits measures the power that plans then have."""
_MAX_EXCESS_POWER = 0.04  # an enlarged design with more power to spare is shrunk again; a judgement
_MAX_ADJUSTMENTS, _MAX_SE_STEP = 6, 1.5  # how often to adjust a design, and how far at a time; judgements
# The points of the cost curve: powers, or multiples of the width that was asked for.
_CURVE_POWERS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
_CURVE_WIDTH_FACTORS = (3, 2.2, 1.7, 1.3, 1, 0.8, 0.65, 0.5)

Row = dict[str, Any]


class Ranges(NamedTuple):
    """The least and the most that the search may give each count of a design."""

    clusters: Range
    prompts: Range
    generations: Range

    @property
    def fixed(self) -> bool:
        """Whether only one design is allowed."""
        return all(least == most for least, most in self)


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


def curve_goals(goal: Goal, level: float) -> list[Goal]:
    """List the goals at the points of the cost curve."""
    if goal.kind == "width":
        return [replace(goal, size=goal.size * factor) for factor in _CURVE_WIDTH_FACTORS]
    return [replace(goal, power=power) for power in _CURVE_POWERS if power > 1 - level]


@dataclass(frozen=True)
class Planner:
    """The search for designs under one set of variances and costs. A `Row` is a row of `Plan.designs`."""

    assumed: Assumptions
    formulas: Formulas
    costs: Costs
    checker: DesignChecker

    def solve(self, goal: Goal, ranges: Ranges) -> list[Row]:
        """Return the design for the goal, followed by the formula's if simulation found that too small."""
        largest = Dimensions(*(most for _, most in ranges))
        if goal.kind == "least":
            least = self._least_delta(goal, largest)
            return self._adjust(
                goal, lambda factor: self._power_row(replace(goal, size=least * factor), largest)
            )
        if ranges.fixed:
            row = self._simulated_row(goal, largest)
            return [row | {"reason": "it falls short of the goal" if self._shortfall(goal, row) else None}]

        def attempt(factor: float) -> Row:
            aim = goal.size / factor
            design = cheapest(self._size_formula(goal), aim, ranges, self.costs)
            return self._simulated_row(goal, design) if design else self._unreachable_row(goal, aim, ranges)

        return self._adjust(goal, attempt)

    def _adjust(self, goal: Goal, attempt: Callable[[float], Row]) -> list[Row]:
        """Ask more of the formula until simulation meets the goal. Return that row, and the formula's own.

        `attempt(factor)` solves and simulates as if the standard error were `factor` times the formula's. The
        factor rises by each shortfall, and is bisected if it then gives far more power than was asked.
        """
        first = row = attempt(factor := 1.0)
        too_small, enough, best = 1.0, math.inf, None
        for _ in range(_MAX_ADJUSTMENTS):
            if row["reason"]:
                break
            if shortfall := self._shortfall(goal, row):
                too_small = factor
            else:
                enough, best = factor, row
                if row is first or not row["power"] > goal.power + _MAX_EXCESS_POWER:
                    break
            row = attempt(factor := too_small * shortfall if best is None else (too_small * enough) ** 0.5)
        if best is None:
            reason = "it still falls short" if self._shortfall(goal, row) else None
            best = row | {"reason": row["reason"] or reason}
        return [best] if row is first else [best, first]

    def at_gap(self, delta: float) -> "Planner":
        """Return the planner for models that are `delta` apart, where the variances depend on that."""
        if self.assumed.variances_at_gap is None:
            return self
        variances = self.assumed.variances_at_gap(delta).under(self.formulas.target)
        return replace(self, formulas=replace(self.formulas, variances=variances))

    def _least_delta(self, goal: Goal, design: Dimensions) -> float:
        """Find a design's least detectable difference by formula.

        The variance may depend on the difference, so this iterates to a fixed point.
        """
        delta = 0.0
        for _ in range(50):
            delta = float(self.at_gap(delta)._size_formula(goal)(*design.arrays()))
        return delta

    def _power_row(self, goal: Goal, design: Dimensions) -> Row:
        """Simulate a design's power at the goal's difference, unless scores cannot lie that far apart."""
        baseline = self.assumed.baseline or 0
        if goal.size < max(baseline, 1 - baseline):
            return self.at_gap(goal.size)._simulated_row(goal, design)
        unknown = {"delta": math.nan, "power": math.nan, "by_formula": math.nan}
        reason = "it detects no difference that the scores have room for"
        return self._row(goal, design) | unknown | {"reason": reason}

    def least_cost(self, goal: Goal, ranges: Ranges) -> float:
        """Return the cost of the cheapest design by formula, or infinity if none meets the goal."""
        design = cheapest(self._size_formula(goal), goal.size, ranges, self.costs)
        return float(self.costs.of(*design.arrays())) if design else math.inf

    def curve(self, goal: Goal, ranges: Ranges) -> Iterator[Row]:
        """Yield the cheapest design for each of a range of powers or widths, by formula."""
        for each in curve_goals(goal, self.formulas.level):
            if design := cheapest(self._size_formula(each), each.size, ranges, self.costs):
                yield self._counts_and_cost(design) | {goal.measure: self._by_formula(goal, design)}

    def _size_formula(self, goal: Goal) -> Size:
        """Return the function from a design's counts to its width, or to the difference that it detects."""
        return self.formulas.width if goal.kind == "width" else partial(self.formulas.detectable, goal.power)

    def _by_formula(self, goal: Goal, design: Dimensions) -> float:
        """Compute a design's width, or its power at the goal's difference, by formula."""
        formula = self.formulas.width if goal.kind == "width" else partial(self.formulas.power, goal.size)
        return float(formula(*design.arrays()))

    def _counts_and_cost(self, design: Dimensions) -> Row:
        """Return a design's counts and cost, as the first columns of its row."""
        cost = float(self.costs.of(*design.arrays()))
        return design._asdict() | {"total_prompts": design.clusters * design.prompts, "cost": cost}

    def _row(self, goal: Goal, design: Dimensions, simulated: Simulated | None = None) -> Row:
        """Describe a design. Its power or width is the `simulated` one, or else the formula's."""
        formula = self._by_formula(goal, design)
        figures = dict.fromkeys(["power", "power_mcse", "width", "width_mcse"], math.nan)
        figures[goal.measure], figures[f"{goal.measure}_mcse"], count = simulated or (formula, math.nan, 0)
        figures |= {"delta": math.nan, "wanted_width": math.nan, "by_formula": formula}
        figures["wanted_width" if goal.kind == "width" else "delta"] = goal.size
        return self._counts_and_cost(design) | figures | {"replications": count, "reason": None}

    def _simulated_row(self, goal: Goal, design: Dimensions) -> Row:
        """Describe a design, with its power or width in simulation if it is not too large for that."""
        delta = 0 if goal.kind == "width" else goal.size
        return self._row(goal, design, self.checker.simulate(self.formulas, design, goal.measure, delta))

    def _shortfall(self, goal: Goal, row: Row) -> float:
        """Return the factor by which a design's standard error is too large, or 0 if it meets the goal.

        A miss counts only if it is beyond both the tolerance and two Monte Carlo SEs.
        """
        error = 2 * np.nan_to_num(row[f"{goal.measure}_mcse"])
        if goal.kind == "width":
            missed = row["width"] > goal.size * (1 + _WIDTH_TOLERANCE) + error
            return float(row["width"] / goal.size) if missed else 0
        z = limits.z_quantile(self.formulas.level)
        factor = (z + special.ndtri(goal.power)) / max(z + special.ndtri(row["power"]), 0.1)
        missed = row["power"] < goal.power - max(_POWER_TOLERANCE, error)
        return float(min(factor, _MAX_SE_STEP)) if missed else 0

    def _unreachable_row(self, goal: Goal, aim: float, ranges: Ranges) -> Row:
        """Describe the largest design allowed, the limits that bind, and the clusters needed."""
        largest = Dimensions(*(most for _, most in ranges))
        unlimited = {
            name: None for name, most in largest._asdict().items() if most == getattr(MAX_DESIGN, name)
        }
        unit = "cluster" if self.assumed.clustered else "prompt"
        binding = [] if "clusters" in unlimited else [counted(largest.clusters, unit)]
        if self.assumed.clustered and "prompts" not in unlimited:
            binding.append(f"{counted(largest.prompts, 'prompt')} in a cluster")
        if not self.assumed.fixed_generations and "generations" not in unlimited:
            binding.append(counted(largest.generations, "generation"))
        reason = f"unreachable with {' and '.join(binding or [counted(MAX_DESIGN.clusters, unit)])}"
        freed = (ranges.clusters[0], MAX_DESIGN.clusters), (largest.prompts,) * 2, (largest.generations,) * 2
        if enough := cheapest(self._size_formula(goal), aim, freed, Costs(1, 0, 0)):
            reason += f": it takes at least {counted(enough.clusters, unit)}"
            if "generations" in unlimited:
                reason += ", even with any number of generations"
        blank = unlimited | {"total_prompts": None, "cost": math.nan, "reason": reason}
        return (self._row(goal, largest) if unlimited else self._simulated_row(goal, largest)) | blank
