"""Plan from a pilot with a crossed factor, gold labels, several benchmarks or its own units."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simkit.analyses.plan.assumptions import shared_results
from simkit.analyses.plan.planner import Goal, Row
from simkit.analyses.plan.suite_planner import MAX_COUNTS, Checked, SuitePlanner
from simkit.core.errors import InputError, check_whole, listed
from simkit.core.leaderboard import Leaderboard
from simkit.core.progress import Progress
from simkit.core.targets import Average, Target, serves
from simkit.planning.search import Range
from simkit.planning.suite_formulas import Counts, Prices, SuiteFormulas, pilot_counts
from simkit.planning.suite_pilot import FEWEST_PILOT_LABELS, PilotSuite, values_of

_ARGUMENTS = {name: name for name in Counts._fields} | {"prompts": "prompts_per_cluster"}
"""The argument of `plan` that fixes each count."""
_ONLY_WITH = {"crossed_values": "crossed", "gold_labels": "gold"}
"""The counts that only some pilots have, each with its feature."""
_FEW_LEVELS = 10  # a note warns that fewer crossed values than this hardly show their variance; a judgement
_FEW_LABELS = 50  # and that fewer labels in a benchmark hardly show the judge's errors; a judgement


class _Solved(NamedTuple):
    """One kind of design, with the reason if it does not meet the goal."""

    planner: SuitePlanner
    found: Checked
    reason: str | None


@dataclass(frozen=True)
class SuitePlan:
    """A pilot, and what a user asked of it."""

    pilot: PilotSuite
    cautious: PilotSuite
    """The same, with the components at their upper limits."""
    target: Target
    """The one that is simulated. Where that is the same thing, new prompts are new clusters."""
    average: Average
    goal: Goal
    given: Mapping[str, int | None]
    """The arguments of `plan` that fix or cap a count."""
    prices: Prices
    level: float
    seed: int

    def tables(self, progress: Progress) -> dict[str, pd.DataFrame]:
        """Search for each kind of design, and return the tables `designs`, `curve` and `purchases`."""
        solved, aim = self._solve_each_kind(progress), self.goal
        rows = [{"kind": kind} | own.row(aim, found, reason) for kind, (own, found, reason) in solved.items()]
        if aim.kind == "least":
            aim = replace(aim, kind="delta", size=solved["given"].found.size)
            self._check_room(aim.size, "this design detects only a difference of", "enlarge the design")
        curve = [
            {"kind": kind} | point
            for kind, (own, found, _) in solved.items()
            for point in (self._grown(own) if own.fixed else own).curve(aim, found)
        ]
        columns = ["kind", *Counts._fields, "total_prompts", "cost", "power", "width"]
        return {
            "designs": self._tidied(pd.DataFrame(rows)),
            "curve": self._tidied(pd.DataFrame(curve, columns=columns).drop_duplicates()),
            "purchases": pd.DataFrame(self._purchases(), columns=["doubled", "added_cost", "narrowing"]),
        }

    def _solve_each_kind(self, progress: Progress) -> dict[str, _Solved]:
        """Find each kind of design, and then the variations on the first that is given or meets the goal."""
        planners, has_gold = self._planners(), "gold" in self.pilot.features
        step = 1 / (len(planners) + has_gold + 1)

        def solve(planner: SuitePlanner) -> _Solved:
            found, reason = planner.solve(self.goal)
            progress(step)
            return _Solved(planner, found, reason)

        solved = {kind: solve(planner) for kind, planner in planners.items()}
        first = next((each for each in solved.values() if not each.reason or "given" in solved), None)
        if first is None:
            progress(step * (has_gold + 1))
            return {
                kind: each._replace(reason=each.planner.with_remedy(self.goal, each.found, each.reason))
                for kind, each in solved.items()
            }
        planner, design = first.planner, first.found.design
        if has_gold:
            alone = replace(planner, ranges=[(count, count) for count in design])
            alone = alone if planner.fixed else alone.freed("gold_labels", self._fewest("gold_labels"))
            solved["gold_alone"] = solve(replace(alone, formulas=replace(planner.formulas, uses_judge=False)))
        # The cautious design adds to the first. Its curve is free to go below that.
        cautious = replace(planner, formulas=replace(planner.formulas, pilot=self.cautious))
        larger = [(count, most) for count, (_, most) in zip(design, planner.ranges, strict=True)]
        found = solve(cautious if cautious.fixed else replace(cautious, ranges=larger))
        return solved | {"cautious": found._replace(planner=cautious)}

    def check(self) -> None:
        """Refuse a goal, a target or a count that the pilot cannot serve."""
        pilot, goal = self.pilot, self.goal
        if sum(values_of(each.scores).var() for each in pilot.benchmarks) == 0:
            raise InputError("the pilot shows no variance to plan with: run, or label, more prompts")
        if goal.kind == "delta":
            self._check_room(goal.size, "the pilot cannot speak for a difference of", "lower --delta")
        if self.target == "these_prompts" and "gold" in pilot.features:
            raise InputError("gold labels do not show how generations vary: give another --target")
        if self.target == "these_prompts" and not pilot.mean_variance("generations"):
            raise InputError(
                "these_prompts needs the variance between generations: give a pilot with several generations "
                "for each prompt"
            )
        if not pilot.clustered and self.given["prompts_per_cluster"] not in (None, 1):
            raise InputError("nothing says how clusters differ: give a pilot with labels, or --total-prompts")
        if not pilot.separable and self.given["generations"] not in (None, pilot.generations):
            needed = "no gold labels" if "gold" in pilot.features else "several generations for each prompt"
            raise InputError(
                f"these variances hold for generations={pilot.generations} alone: to vary it, give a pilot "
                f"with {needed}"
            )

    def _check_room(self, delta: float, opening: str, mend: str) -> None:
        """Refuse a difference that is larger than the two models' scores differ on a prompt, on average.

        Models that far apart must disagree more than the pilot's do, so their difference varies more.
        """
        gap = np.mean([np.abs(values_of(each.scores)).mean() for each in self.pilot.benchmarks])
        if delta > gap:
            raise InputError(
                f"{opening} {delta:.3g}, and the pilot's models differ on a prompt by only {gap:.3g} on "
                f"average: {mend}, or give a pilot of models that lie further apart"
            )

    @property
    def _drawn(self) -> list[str]:
        """The counts that a design may change under the target, outermost first."""
        pilot, new_clusters = self.pilot, self.target == "new_clusters"
        allowed = {
            "clusters": new_clusters or (self.target == "new_prompts" and not pilot.clustered),
            "prompts": pilot.clustered and self.target != "these_prompts",
            "crossed_values": new_clusters and "crossed" in pilot.features,
            "generations": pilot.separable,
            "gold_labels": "gold" in pilot.features,
        }
        return list(compress(allowed, allowed.values()))

    def _fewest(self, name: str) -> int:
        """Return the least that a count may be. A variance needs two of what is drawn."""
        if name == "gold_labels":
            return FEWEST_PILOT_LABELS * len(self.pilot.benchmarks) * ("gold" in self.pilot.features)
        return 2 if name == self._drawn[0] or (name == "crossed_values" and name in self._drawn) else 1

    def _limits(self, name: str) -> Range:
        """Return the least and the most that the user allows a count to be."""
        argument, fewest, most = _ARGUMENTS[name], self._fewest(name), getattr(MAX_COUNTS, name)
        if (cap := self.given.get(f"max_{argument}")) is not None:
            most = check_whole(f"max_{argument}", cap, fewest, most)
        if (count := self.given[argument]) is not None:
            fewest = most = check_whole(argument, count, fewest, most)
        return fewest, most

    def _planner(self, kept: Collection[str] = ()) -> SuitePlanner:
        """Set up a search in which these counts stay the pilot's, as do any that the target does not draw.

        A count that the user fixed is the user's.
        """
        ranges, own = [], set()
        for name, usual in pilot_counts(self.pilot)._asdict().items():
            fewest, most = self._limits(name)
            if self.given[_ARGUMENTS[name]] is None and (name in kept or name not in self._drawn):
                fewest = most = check_whole(f"the pilot's {_ARGUMENTS[name]}", usual, fewest, most)
                own.add(name)
            ranges.append((fewest, most))
        formulas = SuiteFormulas(
            self.pilot, self.target, self.average, "clusters" in own, "crossed_values" in own
        )
        return SuitePlanner(formulas, ranges, self.prices, self.level, self.seed)

    def _planners(self) -> dict[str, SuitePlanner]:
        """List the kinds of design to search for. The first is the answer."""
        free = self._planner(Counts._fields if self.goal.kind == "least" else ())
        if free.fixed:
            return {"given": free}
        ranges, usual = dict(zip(Counts._fields, free.ranges, strict=True)), pilot_counts(self.pilot)
        chosen = {name for name, (least, most) in ranges.items() if least < most}
        can_keep = {name for name in chosen if ranges[name][0] <= getattr(usual, name) <= ranges[name][1]}
        planners, rest = {"cheapest": free}, {*self._drawn} - {"gold_labels"}
        kinds = {"pilot_crossed": "crossed_values"}
        if self.pilot.clustered and self.target == "new_clusters":
            kinds = {"pilot_size": "prompts", "pilot_clusters": "clusters", **kinds}
        for kind, name in kinds.items():
            if name in can_keep and chosen & rest != {name}:
                planners[kind] = self._planner([name])
        # Free clusters would each get one prompt, which is no benchmark that anyone can build.
        if (
            "pilot_size" in planners
            and not self.prices.cluster
            and ranges["clusters"][1] == MAX_COUNTS.clusters
        ):
            planners = {"pilot_size": planners["pilot_size"], **planners}
        if "gold" in self.pilot.features and rest <= can_keep:
            planners = {"pilot_prompts": self._planner(rest), **planners}
        return planners

    def _grown(self, planner: SuitePlanner) -> SuitePlanner:
        """Free the gold labels of a fixed design, or else the outermost count that its target draws."""
        name = "gold_labels" if "gold" in self.pilot.features else self._drawn[0]
        return planner.freed(name, self._fewest(name))

    def _purchases(self) -> Iterator[Row]:
        """Double each count of the pilot's design in turn, and yield what that costs and gains by formula."""
        formulas = SuiteFormulas(self.pilot, self.target, self.average, own_clusters=True, own_crossed=True)
        planner, usual = replace(self._planner(), formulas=formulas), pilot_counts(self.pilot)
        width = replace(self.goal, kind="width")
        for name in self._drawn:
            both = np.array([usual, usual._replace(**{name: 2 * getattr(usual, name)})], dtype=float).T
            both[-1, 1] = min(both[-1, 1], formulas.totals(Counts(*both[:, 1]))[1])
            (before, after), costs = planner.size(width, *both), formulas.cost(self.prices, *both)
            yield {"doubled": name, "added_cost": costs[1] - costs[0], "narrowing": 1 - after / before}

    def _tidied(self, table: pd.DataFrame) -> pd.DataFrame:
        """Make a table's counts whole, and drop those that the pilot has no use for."""
        unused = [name for name, feature in _ONLY_WITH.items() if feature not in self.pilot.features]
        return table.astype(dict.fromkeys([*Counts._fields, "total_prompts"], "Int64")).drop(columns=unused)

    def facts(self) -> dict[str, Any]:
        """Describe the pilot, for `Plan.assumptions`. Its variances are means over its benchmarks."""
        pilot = self.pilot
        names = {"cluster": "clusters", "prompt": "prompts", "generation": "generations"}
        if "crossed" in pilot.features:
            names |= {
                "crossed": "crossed",
                "interaction": "interaction",
                "prompt_by_crossed": "prompts_by_crossed",
            }
        facts = {f"{name}_variance": pilot.mean_variance(source) for name, source in names.items()}  # type: ignore[arg-type]
        if "gold" in pilot.features:
            facts["unexplained_variance"] = float(np.mean([each.unexplained for each in pilot.benchmarks]))
        if "benchmarks" in pilot.features:
            facts["benchmarks"] = len(pilot.benchmarks)
        return {"clustered": pilot.clustered, **facts}

    def notes(self, designs: pd.DataFrame) -> Iterator[str]:
        """Note what the plan takes for granted, and where it goes beyond what the pilot shows."""
        pilot, benchmarks = self.pilot, self.pilot.benchmarks
        if not pilot.clustered and "clusters" in pilot.shared:
            yield "Every benchmark gets the same prompts, whose results go together as they do in the pilot."
        elif not pilot.clustered:
            yield (
                "Prompts are taken to be independent. If they come in related groups, name them with "
                "--cluster: far more may be needed."
            )
        elif self.target == "new_clusters" and not self.prices.cluster and designs["prompts"].eq(1).any():
            yield (
                "A new cluster costs nothing here, so one prompt from each is cheapest. If finding a new "
                "subject or source takes work, give --cluster-cost."
            )
        if len(benchmarks) > 1:
            mixed = pilot.clustered and not all(each.clustered for each in benchmarks)
            yield (
                "Counts are for each benchmark, but for gold labels and total prompts. Where a design keeps "
                "the pilot's, each benchmark keeps its own, and the table gives their mean."
                + (" A benchmark without clusters gets as many prompts as one with them." if mixed else "")
            )
        if shared := pilot.shared - (set() if pilot.clustered else {"clusters"}):
            names = " and ".join(sorted(each.replace("crossed", "crossed values") for each in shared))
            yield f"Benchmarks share {names}, which are taken to move them all together, at the worst."
        fewest = min(each.crossed_values for each in benchmarks)
        if "crossed_values" in self._drawn and fewest < _FEW_LEVELS:
            yield f"As few as {fewest} crossed values hardly show how they vary. Prefer the cautious design."
        if any(each.cells != each.sizes.sum() * each.crossed_values for each in benchmarks):
            yield "The pilot lacks some cells. Each design has every prompt under every crossed value."
        if "gold" in pilot.features:
            yield (
                "Gold labels are for a random sample of the prompts, not of whole clusters, and their count "
                "includes any that you have already."
            )
            if (labels := min(each.scores.shape[1] for each in benchmarks)) < _FEW_LABELS:
                yield f"As few as {labels} labels hardly show how the judge errs. Prefer the cautious design."
        elif not pilot.separable:
            yield (
                f"Generations stay at the pilot's {pilot.generations}: what more would bring shows only with "
                "several generations for each prompt."
            )
        if "unbounded" in pilot.features:
            yield "No simulated prompt scores beyond the pilot's extremes. A heavier tail would need more."
        if (designs["cost"].notna() & (designs["replications"] == 0)).any():
            yield (
                "A design with no ± was too large to simulate. Its figure is the formula's, scaled by how a "
                "smaller design fared."
            )


def read_pilot(board: Leaderboard, target: Target) -> tuple[PilotSuite, PilotSuite, Target, list[str]]:
    """Estimate a pilot's components and their upper limits. Add the target to simulate, and notes."""
    data, notes = shared_results(board)
    small = [int(part.summary.prompts.min()) < 2 for part in data.by_benchmark]
    if any(small):
        raise InputError(
            f"fewer than 2 prompts of {listed(compress(board.benchmarks or (), small), 5)} have every "
            "model's result, and the average needs every benchmark: run those, or leave them out of the file"
        )
    models = [data[index] for index in range(len(board.models))]
    pilot = PilotSuite.of(models, target)
    if sum(each.mean for each in pilot.benchmarks) < 0 and len(models) == 2:
        models = models[::-1]  # so that the difference to detect lies on the same side of 0 as the pilot's
        pilot = PilotSuite.of(models, target)
    if "crossed" not in pilot.features and serves("new_clusters", target, pilot.clustered):
        target = "new_clusters"
    return pilot, PilotSuite.of(models, target, cautious=True), target, notes
