"""Find one design for a pilot with a crossed factor, gold labels, several benchmarks or its own units.

The formula only chooses the shape of a design. Its size is set by simulation, since with few clusters,
crossed values or labels the default interval is far from any formula.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from simkit.analyses.plan.planner import MAX_DESIGN, Goal, Row, curve_goals
from simkit.analyses.plan.suite_simulation import simulate_design
from simkit.core.arrays import Array, Floats
from simkit.core.errors import counted
from simkit.planning.goals import detectable_shift, quick_t_quantile, t_test_power
from simkit.planning.search import Range, cheapest_by_zooming
from simkit.planning.suite_formulas import Counts, Prices, SuiteFormulas

MAX_COUNTS = Counts(*MAX_DESIGN, crossed_values=1_000_000, gold_labels=10**9)
"""The limits of the search. They are judgements, meant to lie beyond any real benchmark."""
_UNREACHABLE = "unreachable"
# These are judgements too.
_MAX_CHECKS = 8  # the designs that are simulated for one goal
_AIM = 0.99  # the share of the goal that each new design aims at, so that most pass
_NEAR_ENOUGH = 1.03  # a design that passes is kept, unless one that is smaller by this factor might
_NEAR_FLOOR = 1.02  # a design stands for unlimited counts if its size is within this factor of theirs


class Checked(NamedTuple):
    """A design, with its width or detectable difference by formula and in simulation."""

    design: Counts
    by_formula: float
    size: float
    value: float
    """Its mean width, or its power at the goal's difference."""
    mcse: float
    replications: int
    """0 if a smaller design was simulated, and the formula was scaled by what that showed."""


@dataclass(frozen=True)
class SuitePlanner:
    """The search for one kind of design, within `ranges` of the `Counts`."""

    formulas: SuiteFormulas
    ranges: Sequence[Range]
    prices: Prices
    level: float
    seed: int

    @property
    def fixed(self) -> bool:
        """Whether only one design is allowed."""
        return all(least == most for least, most in self.ranges)

    def freed(self, name: str, least: int) -> "SuitePlanner":
        """Return the planner for which one count may be anything from `least` up."""
        ranges = dict(zip(Counts._fields, self.ranges, strict=True))
        return replace(self, ranges=list((ranges | {name: (least, getattr(MAX_COUNTS, name))}).values()))

    def size(self, goal: Goal, *counts: Array) -> Floats:
        """Compute by formula the width of Student's interval, or the difference that its test detects."""
        se, df = self.formulas.se_and_df(*counts)
        if goal.kind == "width":
            return 2 * quick_t_quantile(self.level, df) * se
        return detectable_shift(goal.power, self.level, df) * se

    def solve(self, goal: Goal) -> tuple[Checked, str | None]:
        """Find the cheapest design that meets the goal in simulation; or else the best, with the reason."""
        largest = self._largest(goal)
        if self.fixed:
            found = self._check(goal, largest)
            return found, "it falls short of the goal" if found.size > goal.size else None
        floor, aim = float(self.size(goal, *largest.arrays())), goal.size
        checks: dict[Counts, Checked] = {}
        best = None
        for _ in range(_MAX_CHECKS):
            design = (self._cheapest(goal, aim) if aim > floor else None) or largest
            if design in checks or (best and _volume(best.design) < _NEAR_ENOUGH * _volume(design)):
                break
            checks[design] = self._check(goal, design)
            passed = [each for each in checks.values() if each.size <= goal.size]
            best = min(passed, key=lambda each: self._cost(each.design), default=None)
            aim = _next_aim(list(checks.values()), goal.size)
        if best:
            return best, None
        found = checks.get(largest) or self._check(goal, largest)
        if found.size > goal.size:
            return found, self._why_unreachable(found.design)
        return min(checks.values(), key=lambda each: each.size), "it still falls short"

    def row(self, goal: Goal, found: Checked, reason: str | None) -> Row:
        """Describe a design as a row of `Plan.designs`. An unreachable one has no cost or unlimited count."""
        size = found.size if goal.kind == "least" else goal.size
        figures = dict.fromkeys(
            ["power", "power_mcse", "width", "width_mcse", "delta", "wanted_width"], math.nan
        )
        figures |= {goal.measure: found.value, f"{goal.measure}_mcse": found.mcse}
        figures["wanted_width" if goal.kind == "width" else "delta"] = size
        figures["by_formula"] = self._measure(replace(goal, size=size), found.design)
        row = self._counts_and_cost(found.design) | figures
        if reason and reason.startswith(_UNREACHABLE):
            row |= dict.fromkeys(self._unlimited) | {"cost": math.nan}
            if {"clusters", "prompts"} & {*self._unlimited}:
                row["total_prompts"] = None
        return row | {"replications": found.replications, "reason": reason}

    def curve(self, goal: Goal, found: Checked) -> Iterator[Row]:
        """Yield the cheapest designs for other goals, by the formula scaled to agree with `found`."""
        scale = found.size / found.by_formula
        for each in curve_goals(goal, self.level) if math.isfinite(scale) else ():
            if design := self._cheapest(each, each.size / scale):
                yield self._counts_and_cost(design) | {goal.measure: self._measure(goal, design, scale)}

    @property
    def _unlimited(self) -> list[str]:
        """The names of the counts that nothing limits."""
        limits = zip(Counts._fields, self.ranges, MAX_COUNTS, strict=True)
        return [name for name, (_, most), ceiling in limits if most == ceiling]

    def _cost(self, design: Counts) -> float:
        return float(self.formulas.cost(self.prices, *design.arrays()))

    def _counts_and_cost(self, design: Counts) -> Row:
        """Return a design's counts and cost, as the first columns of its row."""
        totals = {"total_prompts": self.formulas.totals(design)[0], "cost": self._cost(design)}
        return design._asdict() | totals

    def _measure(self, goal: Goal, design: Counts, scale: float = 1) -> float:
        """Compute a design's width, or its power at the goal's difference, with `scale` times its SE."""
        if goal.kind == "width":
            return scale * float(self.size(goal, *design.arrays()))
        se, df = self.formulas.se_and_df(*design.arrays())
        return float(t_test_power(np.asarray(goal.size / (scale * se)), df, self.level))

    def _cheapest(self, goal: Goal, aim: float) -> Counts | None:
        """Find by formula the cheapest design whose width or detectable difference is at most `aim`."""
        cost = partial(self.formulas.cost, self.prices)
        counts = cheapest_by_zooming(partial(self.size, goal), aim, self.ranges, cost)
        return self._with_labels_capped(Counts(*counts)) if counts else None

    def _with_labels_capped(self, design: Counts) -> Counts:
        """Give a design no more gold labels than it has cells."""
        return design._replace(gold_labels=min(design.gold_labels, self.formulas.totals(design)[1]))

    def _largest(self, goal: Goal) -> Counts:
        """Return the largest design allowed; or, if that is unlimited, one that is nearly as good."""
        largest = Counts(*(most for _, most in self.ranges))
        if {*self._unlimited} <= {"gold_labels"}:
            return self._with_labels_capped(largest)
        return self._cheapest(goal, _NEAR_FLOOR * float(self.size(goal, *largest.arrays()))) or largest

    def _check(self, goal: Goal, design: Counts) -> Checked:
        """Simulate a design. Its detectable difference is the `power` quantile of the intervals' reach."""
        found = simulate_design(self.formulas, design, goal.measure, self.level, self.seed)
        by_formula, count = float(self.size(goal, *design.arrays())), len(found.widths)
        with np.errstate(over="ignore", invalid="ignore"):
            if goal.kind == "width":
                size = value = float(found.widths.mean())
                mcse = float(found.widths.std(ddof=1) / math.sqrt(count))
            else:
                size = float(np.quantile(found.reaches, goal.power, method="higher"))
                value = float(np.mean(found.reaches <= (size if goal.kind == "least" else goal.size)))
                mcse = math.sqrt(value * (1 - value) / count)
        if found.design == design:
            return Checked(design, by_formula, size, value, mcse, count)
        scale = size / float(self.size(goal, *found.design.arrays()))
        value = goal.power if goal.kind == "least" else self._measure(goal, design, scale)
        return Checked(design, by_formula, scale * by_formula, value, math.nan, 0)

    def _binding_count(self, design: Counts) -> tuple[str, str]:
        """Name the limited count that brings most of a design's variance, and one of what it counts."""
        parts = self.formulas.variance_parts(*design.arrays())
        counts = {
            "clusters": ("clusters", "cluster"),
            "crossed": ("crossed_values", "crossed value"),
            "labels": ("gold_labels", "gold label"),
            "prompts": ("prompts" if self.formulas.pilot.clustered else "clusters", "prompt"),
        }
        if self.formulas.target == "these_prompts":
            counts["prompts"] = "generations", "generation"
        elif self.formulas.target == "new_clusters":
            counts["prompts"] = counts["clusters"] if self.formulas.pilot.clustered else counts["prompts"]
        return counts[
            max(parts, key=lambda each: float(parts[each]) * (counts[each][0] not in self._unlimited))
        ]

    def _why_unreachable(self, design: Counts) -> str:
        """Name the limit that holds the best design back, and what cannot make up for it."""
        (name, noun), unlimited = self._binding_count(design), self._unlimited
        reason = f"{_UNREACHABLE} with {counted(getattr(design, name), noun)}"
        if name == "prompts":
            reason += " in a cluster"
        elif name in ("clusters", "crossed_values") and len(self.formulas.pilot.benchmarks) > 1:
            reason += " in a benchmark"
        plenty = ["prompts"] if {"clusters", "prompts"} & {*unlimited} and name not in unlimited else []
        if "gold_labels" in unlimited:
            plenty.append("gold labels")
        return f"{reason}, however many {' and '.join(plenty)}" if plenty else reason

    def with_remedy(self, goal: Goal, found: Checked, reason: str | None) -> str | None:
        """Add to the reason for an unreachable goal how large the count that binds would have to be.

        That is by the formula, scaled to agree with `found`, and with every other count at its largest.
        """
        name, noun = self._binding_count(found.design)
        count, aim = getattr(found.design, name), goal.size * found.by_formula / found.size
        ranges = replace(self, ranges=[(most, most) for _, most in self.ranges]).freed(name, count).ranges
        enough = cheapest_by_zooming(partial(self.size, goal), aim, ranges, lambda *counts: counts[0])
        if not (enough and reason and reason.startswith(_UNREACHABLE)):
            return reason
        return f"{reason}: it takes about {counted(max(getattr(Counts(*enough), name), count + 1), noun)}"


def _volume(design: Counts) -> int:
    """Multiply a design's counts, to tell how much larger one is than another."""
    return math.prod(count or 1 for count in design)


def _next_aim(checks: Sequence[Checked], goal: float) -> float:
    """Guess what the formula gives for a design that just meets the goal in simulation.

    Between a design that passed and one that failed, this interpolates. Otherwise it takes simulation to be
    in proportion to the formula, and steps further after each failure, since the default has floors.
    """
    passed = max(
        (each for each in checks if each.size <= goal), key=lambda each: each.by_formula, default=None
    )
    failed = [
        each for each in checks if each.size > goal and (not passed or each.by_formula > passed.by_formula)
    ]
    nearest = min(failed, key=lambda each: each.by_formula, default=None)
    if passed and nearest:
        share = (goal - passed.size) / (nearest.size - passed.size)
        # Staying well inside the bracket narrows it even where the sizes are far from linear.
        return passed.by_formula + min(max(share, 0.2), 0.8) * (nearest.by_formula - passed.by_formula)
    if nearest:
        return nearest.by_formula * max(_AIM * goal / nearest.size, 0.5) ** len(checks)
    assert passed
    return passed.by_formula * _AIM * goal / passed.size
