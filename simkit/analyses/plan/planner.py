"""Find the cheapest design within some limits that meets a goal.

The formula only chooses the proportions of a design. Its size is set by simulation, since with few clusters,
crossed values or labels the default interval is wider than any formula says.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from simkit.analyses.plan.forecast import Forecast, Goal
from simkit.core.arrays import Array, Floats
from simkit.planning.designs import MAX_COUNTS, Counts, Prices
from simkit.planning.search import Range, cheapest

# All of these are judgements; reports/plans measures the power that plans then have.
_MAX_CHECKS = 8  # the designs, or the differences, that are simulated for one goal
_AIM = 0.99  # the share of the goal that each new design aims at, so that most pass
_NEAR_ENOUGH = 0.975  # a design that passes is kept if its size is at least this share of the goal
_NEAR_FLOOR = 1.02  # a design stands for unlimited counts if its size is within this factor of theirs
_FAR_DEARER = 1.5  # other proportions are tried if a design costs this many times the formula's
_SETTLED = 0.02  # a least detectable difference is kept if it is within this share of the one simulated
# The points of the cost curve: powers, or multiples of the width that was asked for.
_CURVE_POWERS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
_CURVE_WIDTH_FACTORS = (3, 2.2, 1.7, 1.3, 1, 0.8, 0.65, 0.5)


class Checked(NamedTuple):
    """A design, with its width or detectable difference (its size) by formula and in simulation."""

    design: Counts
    by_formula: float
    size: float
    goal: Goal
    value: float
    """Its mean width, or its power at the goal's difference."""
    mcse: float
    replications: int
    """0 if a smaller design was simulated, and the formula was scaled by what that showed."""

    @property
    def meets_goal(self) -> bool:
        """Whether the design is as precise as was asked."""
        return self.size <= self.goal.size


class Solved(NamedTuple):
    """The outcome of one search."""

    planner: "Planner"
    found: Checked
    """The cheapest design that meets the goal; or, if none does, the best."""
    by_formula: Checked
    """The first design or difference that was tried, which is the formula's."""
    unreachable: bool = False
    """Whether there was a choice of designs, and even the largest falls short."""


@dataclass(frozen=True)
class Planner:
    """The search for one kind of design, within a range for each of the `Counts`."""

    forecast: Forecast
    ranges: Mapping[str, Range]
    prices: Prices
    spares_clusters: bool = False
    """Whether to minimise cost × clusters, which keeps both within twice their least, and not the cost."""
    evened: frozenset[str] = frozenset()
    """The counts in which the `forecast` does not follow the pilot's unevenness."""

    @property
    def fixed(self) -> bool:
        """Whether only one design is allowed."""
        return all(least == most for least, most in self.ranges.values())

    @property
    def unlimited(self) -> list[str]:
        """The names of the counts that nothing limits."""
        return [name for name, (_, most) in self.ranges.items() if most == getattr(MAX_COUNTS, name)]

    def within(self, **ranges: Range) -> "Planner":
        """Return the planner with other ranges for some counts."""
        return replace(self, ranges={**self.ranges, **ranges})

    def holding(self, design: Counts) -> "Planner":
        """Return the planner that allows only this design."""
        return self.within(**{name: (count, count) for name, count in design._asdict().items()})

    def up_to(self, design: Counts) -> "Planner":
        """Return the planner whose counts are at most this design's, as far as its ranges allow."""
        limits = zip(self.ranges.items(), design, strict=True)
        return self.within(**{name: (low, max(min(top, at), low)) for (name, (low, top)), at in limits})

    def from_at_least(self, design: Counts) -> "Planner":
        """Return the planner whose counts are at least this design's, as far as its ranges allow."""
        limits = zip(self.ranges.items(), design, strict=True)
        return self.within(**{name: (min(max(low, at), top), top) for (name, (low, top)), at in limits})

    def cost(self, design: Counts) -> float:
        """Compute a design's total cost."""
        return float(self.forecast.cost(self.prices, *design.arrays()))

    def added_cost(self, design: Counts) -> float:
        """Compute the cost of what a design has beyond the pilot."""
        added = self.cost(design) - self.forecast.cost_in_hand(self.prices, design)
        return added if added > 1e-9 * self.cost(design) else 0.0  # less is a rounding error

    def solve(self, goal: Goal) -> Solved:
        """Find the cheapest design that meets the goal in simulation, or else the best."""
        if self.fixed:
            design = self._largest(goal)
            if goal.kind == "least":
                return self.least_detectable(goal, design)
            return Solved(self, found := self._check(goal, design), found)
        solved = self._in_the_formulas_proportions(goal)
        (least, most), first = self.ranges["clusters"], solved.by_formula.design
        others = any(low < high for name, (low, high) in self.ranges.items() if name != "clusters")
        if least == most or not others or self.cost(solved.found.design) <= _FAR_DEARER * self.cost(first):
            return solved
        # The default has floors that only more clusters can lower, which the formula does not know. So this
        # adds clusters alone to the formula's design, and then chooses the other counts again.
        more = self.holding(first).within(clusters=(first.clusters, most)).solve(goal).found
        again = self.within(clusters=(more.design.clusters,) * 2).solve(goal).found
        best = self._best([solved.found, more, again])
        return solved._replace(found=best) if best else solved

    def _best(self, checks: Iterable[Checked]) -> Checked | None:
        """Return the cheapest of the designs that meet their goal, if any does."""
        passed = (each for each in checks if each.meets_goal)
        return min(passed, key=lambda each: float(self._objective(*each.design.arrays())), default=None)

    def _in_the_formulas_proportions(self, goal: Goal) -> Solved:
        """Ask more or less of the formula, until its cheapest design just meets the goal in simulation."""
        checks: dict[Counts, Checked] = {}
        aim = goal.size
        for _ in range(_MAX_CHECKS):
            design = self._cheapest(goal, aim) or self._largest(goal)
            if design in checks:
                break
            checks[design] = found = self._check(goal, design)
            if found.meets_goal and found.size >= _NEAR_ENOUGH * goal.size:
                break
            aim = _next_aim(list(checks.values()), goal.size)
        first = next(iter(checks.values()))
        if passed := self._best(checks.values()):
            return Solved(self, passed, first)
        best = self._check(goal, self._largest(goal))
        if not best.meets_goal:
            return Solved(self, best, best, unreachable=True)
        return Solved(self, min(checks.values(), key=lambda each: each.size), first)

    def least_detectable(self, goal: Goal, design: Counts) -> Solved:
        """Find the least difference that a design detects. It is NaN if the scores have no room for it.

        The variance may depend on the difference, so both formula and simulation iterate to a fixed point.
        """
        delta, checks = 0.0, []
        for _ in range(50):
            delta = float(self.forecast.at_gap(delta).size(goal, *design.arrays()))
        while delta < self.forecast.largest_delta:
            planner = replace(self, forecast=self.forecast.at_gap(delta))
            checks.append(planner._check(simulated_at := replace(goal, size=delta), design))
            delta, settled = checks[-1].size, abs(checks[-1].size / delta - 1) < _SETTLED
            if (settled or len(checks) == _MAX_CHECKS) and delta < self.forecast.largest_delta:
                return Solved(
                    self, planner._check(replace(goal, size=delta), design, simulated_at), checks[0]
                )
        nothing = Checked(design, math.nan, math.nan, replace(goal, size=math.nan), math.nan, math.nan, 0)
        return Solved(self, nothing, nothing)

    def by_formula(self, goal: Goal, design: Counts, scale: float = 1) -> float:
        """Compute a design's width or power, if its size is `scale` times the formula's.

        The default's floors lengthen the interval and leave the estimate's variance alone. So what they add
        to the detectable difference is taken off the true one.
        """
        forecast, counts = self.forecast.at_gap(goal.size), design.arrays()
        size = float(forecast.size(goal, *counts))
        if goal.kind == "width":
            return scale * size
        return float(forecast.power(max(goal.size - (scale - 1) * size, 0), *counts))

    def curve(self, goal: Goal, anchors: Sequence[Checked]) -> Iterator[tuple[Counts, float]]:
        """Yield the cheapest designs for other goals, each with its width or its power at this goal.

        They are by the formula, scaled to agree with the simulated `anchors` and interpolated between them.
        """
        known = sorted((each.by_formula, each.size) for each in anchors if 0 < each.size < math.inf)
        if not known:
            return
        by_formula, sizes = np.transpose(known)
        planner = replace(self, forecast=self.forecast.at_gap(goal.size))
        for each in _curve_goals(goal):
            scale = np.interp(each.size, np.maximum.accumulate(sizes), sizes / by_formula)
            if design := planner._cheapest(each, each.size / scale):
                size = planner.forecast.size(goal, *design.arrays())
                scale = np.interp(size, by_formula, sizes / by_formula)
                yield design, self.by_formula(goal, design, float(scale))

    def _objective(self, *counts: Array) -> Floats:
        """Compute what the search minimises."""
        return self.forecast.cost(self.prices, *counts) * (counts[0] if self.spares_clusters else 1)

    def _cheapest(self, goal: Goal, aim: float) -> Counts | None:
        """Find by formula the cheapest design whose width or detectable difference is at most `aim`."""
        counts = cheapest(partial(self.forecast.size, goal), aim, [*self.ranges.values()], self._objective)
        return self.with_labels_capped(Counts(*counts)) if counts else None

    def with_labels_capped(self, design: Counts) -> Counts:
        """Give a design no more gold labels than it has cells."""
        return design._replace(gold_labels=min(design.gold_labels, self.forecast.totals(design)[1]))

    def _largest(self, goal: Goal) -> Counts:
        """Return the largest design allowed; or, if that is unlimited, one that is nearly as good."""
        largest = Counts(*(most for _, most in self.ranges.values()))
        if self.fixed or {*self.unlimited} <= {"gold_labels"}:
            return self.with_labels_capped(largest)
        floor = float(self.forecast.size(goal, *largest.arrays()))
        return self._cheapest(goal, _NEAR_FLOOR * floor) or largest

    def _check(self, goal: Goal, design: Counts, simulated_at: Goal | None = None) -> Checked:
        """Simulate a design. Its detectable difference is the `power` quantile of the intervals' reach.

        The true difference in the simulation is that of `simulated_at`, and by default the goal's.
        """
        found = self.forecast.simulate(simulated_at or goal, design)
        by_formula, count = float(self.forecast.size(goal, *design.arrays())), len(found.widths)
        with np.errstate(over="ignore", invalid="ignore"):
            if goal.kind == "width":
                size = value = float(found.widths.mean())
                mcse = float(found.widths.std(ddof=1) / math.sqrt(count))
            else:
                size = float(np.quantile(found.reaches, goal.power, method="inverted_cdf"))
                value = float(np.mean(found.reaches <= goal.size))
                mcse = math.sqrt(value * (1 - value) / count)
        if found.design == design:
            return Checked(design, by_formula, size, goal, value, mcse, count)
        scale = size / float(self.forecast.size(goal, *found.design.arrays()))
        value = self.by_formula(goal, design, scale)
        return Checked(design, by_formula, scale * by_formula, goal, value, math.nan, 0)


def _curve_goals(goal: Goal) -> list[Goal]:
    """List the goals at the points of the cost curve."""
    if goal.kind == "width":
        return [replace(goal, size=goal.size * factor) for factor in _CURVE_WIDTH_FACTORS]
    return [replace(goal, power=power) for power in _CURVE_POWERS]


def _next_aim(checks: Sequence[Checked], goal: float) -> float:
    """Guess what the formula gives for a design that just meets the goal in simulation.

    Between a design that passed and one that failed, this interpolates. Otherwise it takes simulation to be
    in proportion to the formula, and steps further after each failure, since the default has floors.
    """
    passed = max((each for each in checks if each.meets_goal), key=lambda each: each.by_formula, default=None)
    failed = [
        each for each in checks if not each.meets_goal and (not passed or each.by_formula > passed.by_formula)
    ]
    nearest = min(failed, key=lambda each: each.by_formula, default=None)
    if passed and nearest:
        share = (_AIM * goal - passed.size) / (nearest.size - passed.size)
        # Staying inside the bracket narrows it even where the sizes are far from linear.
        return passed.by_formula + min(max(share, 0.1), 0.9) * (nearest.by_formula - passed.by_formula)
    if nearest:
        return nearest.by_formula * max(_AIM * goal / nearest.size, 0.5) ** len(checks)
    assert passed
    return passed.by_formula * _AIM * goal / passed.size
