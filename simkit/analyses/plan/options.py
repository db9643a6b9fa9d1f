"""The kinds of design that a plan weighs, from the benchmark as it is outwards, and which is the answer."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter

from simkit.analyses.plan.basis import Basis, Question
from simkit.analyses.plan.forecast import Forecast, Goal
from simkit.analyses.plan.limits import count_ranges, fewest
from simkit.analyses.plan.planner import Planner, Solved
from simkit.core.progress import Progress
from simkit.planning.designs import MAX_COUNTS, Counts, Prices
from simkit.planning.search import Range

EXTENSIONS = {
    "pilot_prompts": ("clusters", "prompts", "crossed_values"),
    "pilot_clusters": ("clusters", "crossed_values"),
    "pilot_crossed": ("prompts", "crossed_values"),
    "pilot_size": ("prompts",),
}
"""The kinds that build on the pilot, from the least change to the most, with the counts that each keeps."""
_REAL_SAVING = 0.05  # a share of the cost; less is within the search's tolerance, of 2.5% in a width


@dataclass(frozen=True, eq=False)
class DesignOptions:
    """What a user asked of a pilot or of stated variances, and the searches that answer it."""

    basis: Basis
    question: Question
    """Its target is the one that is simulated."""
    goal: Goal
    given: Mapping[str, int | None]
    """The arguments of `plan` that fix or cap a count."""
    prices: Prices
    _forecasts: dict[frozenset[str], Forecast] = field(default_factory=dict, init=False)

    @cached_property
    def ranges(self) -> dict[str, Range]:
        """The user's limits on each count."""
        return count_ranges(self.basis, self.question.target, self.goal, self.given)

    @cached_property
    def drawn(self) -> list[str]:
        """The counts that a design may change under the target, outermost first."""
        return self.basis.drawn(self.question.target)

    @cached_property
    def chosen(self) -> set[str]:
        """The counts that the search may choose."""
        return {name for name, (least, most) in self.ranges.items() if least < most}

    @cached_property
    def as_it_is(self) -> Solved | None:
        """How the pilot's own design fares, whatever the user's limits."""
        return self._planner(()).holding(self.basis.own).solve(self.goal) if self.basis.own else None

    @cached_property
    def _pilot_suffices(self) -> bool:
        return bool(self.as_it_is and self.as_it_is.found.meets_goal)

    @cached_property
    def _pilot_is_answer(self) -> bool:
        """Whether the pilot meets the goal, and is among the designs that the user allows."""
        return bool(self.chosen) and self._pilot_suffices and all(map(self._allows_own, self.ranges))

    @cached_property
    def _has_free_clusters(self) -> bool:
        """Whether the search may trade prompts for clusters that have no price."""
        return {"clusters", "prompts"} <= self.chosen and not self.prices.cluster

    def solve(self, progress: Progress) -> dict[str, Solved]:
        """Find each kind of design. The answer comes first, and the others follow from the pilot outwards."""
        solved = {"pilot": self.as_it_is} if self.as_it_is else {}
        extensions = dict(self._extensions())
        for kind, planner in extensions.items():
            if self.basis.own and self._pilot_is_answer:
                planner = planner.up_to(self.basis.own)
            solved[kind] = planner.solve(self.goal)
            progress(1 / (len(extensions) + 1))
        if self.chosen:
            solved["cheapest"] = self._cheapest([solved[kind] for kind in extensions])
        else:
            solved["given"] = self._planner(self._set_by_user).solve(self.goal)
        progress(1 / (len(extensions) + 1))
        answer = self._answer(solved)
        return {answer: solved[answer]} | solved

    def variations(self, solved: Mapping[str, Solved]) -> dict[str, Solved]:
        """Find what the answer becomes without the judge, and with the variances at their upper limits."""
        kind, (planner, found, *_) = next(iter(solved.items()))
        if not self.basis.own:
            return {}
        variations, has_design = {}, found.meets_goal or not self.chosen
        if "gold" in self.basis.features and has_design:
            alone = replace(
                planner.holding(found.design), forecast=self.basis.without_judge(planner.forecast)
            )
            if "gold_labels" in self.chosen:
                alone = alone.within(gold_labels=self.ranges["gold_labels"])
            variations["gold_alone"] = alone.solve(self.goal)
        least = found.design if has_design else None
        searches = [] if kind == "pilot" else [planner]
        if kind == "pilot" or kind in EXTENSIONS:
            # What the answer keeps of the pilot may then not be enough, so freer searches follow it.
            freest_extension = [*dict(self._extensions()).values()][-1:]
            searches += [each for each in (*freest_extension, solved["cheapest"].planner) if each != planner]
        for search in searches:
            variations["cautious"] = self._cautious(search, least)
            if variations["cautious"].found.meets_goal:
                break
        return variations

    def _cautious(self, planner: Planner, least: Counts | None) -> Solved:
        """Repeat a search with the variances at their upper limits, from the design `least` upwards."""
        forecast = self.basis.forecast(self.question, planner.evened, cautious=True)
        planner = replace(planner, forecast=forecast)
        return (planner.from_at_least(least) if least else planner).solve(self.goal)

    def for_new_prompts(self, solved: Mapping[str, Solved]) -> "DesignOptions | None":
        """Ask the same for new_prompts, if the pilot's clusters and crossed values cannot meet the goal."""
        groups = self._groups
        if not (groups and self.basis.own) or not self.chosen or self._pilot_suffices:
            return None
        if self.basis.clustered and self.ranges["prompts"][1] < 2:  # which shows no variance within a cluster
            return None
        if not all(self._allows_own(name) for name in groups) or any(
            each.found.meets_goal and not self._adds(each.found.design, groups) for each in solved.values()
        ):
            return None
        return replace(self, question=replace(self.question, target="new_prompts"))

    def freed(self, planner: Planner, name: str) -> Planner:
        """Return the planner for which one count may be anything."""
        return planner.within(
            **{name: (fewest(self.basis, self.question.target, name), getattr(MAX_COUNTS, name))}
        )

    def _planner(self, evened: Collection[str]) -> Planner:
        """Set up a search within the user's limits. Searches share a forecast, and so its simulations."""
        if (key := frozenset(evened)) not in self._forecasts:
            self._forecasts[key] = self.basis.forecast(self.question, key)
        return Planner(self._forecasts[key], self.ranges, self.prices, evened=key)

    def _allows_own(self, name: str) -> bool:
        """Say whether the user's limits allow the pilot's value of a count."""
        least, most = self.ranges[name]
        return bool(self.basis.own and least <= getattr(self.basis.own, name) <= most)

    @cached_property
    def _set_by_user(self) -> set[str]:
        """The counts that the user fixed at another value than the pilot's."""
        return {name for name in self.ranges.keys() - self.chosen if not self._allows_own(name)}

    def _extensions(self) -> Iterator[tuple[str, Planner]]:
        """Yield the search for each of `EXTENSIONS` that the target and the user's limits allow.

        If the pilot falls short, these only add to it. Otherwise they find how much of it would do.
        """
        if not (self.basis.own and self.chosen):
            return
        own, planner = self.basis.own, self._planner(self._set_by_user)
        planner = planner.from_at_least(Counts(0, min(own.prompts, 2), 0) if self._pilot_suffices else own)
        applies = {
            "pilot_prompts": bool({"generations", "gold_labels"} & self.chosen),
            "pilot_clusters": "prompts" in self.drawn,
            "pilot_crossed": "crossed_values" in self.drawn,
            "pilot_size": "clusters" in self.drawn,
        }
        for kind, kept in EXTENSIONS.items():
            if applies[kind] and all(map(self._allows_own, kept)):
                yield kind, planner.within(**{name: (getattr(own, name),) * 2 for name in kept})

    def _cheapest(self, extensions: Collection[Solved]) -> Solved:
        """Find the design of least total cost. It is one of the `extensions`, unless another really saves.

        Clusters without a price would each get one prompt, which is no benchmark that anyone can build. A
        design then has no more clusters than a pilot that is the answer, and else has them at least as large.
        """
        own, evened = self.basis.own, self._set_by_user | (self.chosen & {"crossed_values"})
        if own and self._has_free_clusters:
            planner = self._planner(evened)
            searches = [planner.from_at_least(Counts(0, own.prompts, 0))]
            if self._pilot_is_answer:
                searches = [searches[0].up_to(MAX_COUNTS._replace(clusters=own.clusters))]
            if self._pilot_suffices:
                clusters = min(own.clusters, self.ranges["clusters"][1])
                searches.append(planner.from_at_least(Counts(0, 2, 0)).within(clusters=(clusters, clusters)))
        else:
            planner = self._planner(
                evened | ({"clusters", "prompts"} if "clusters" in self.chosen else set())
            )
            spares = self._has_free_clusters and "clusters" in planner.unlimited
            searches = [replace(planner, spares_clusters=spares)]
        solved = [each.solve(self.goal) for each in searches]
        candidates = [(1 - _REAL_SAVING, each) for each in extensions] + [(1, each) for each in solved]
        met = [
            (factor * each.planner.cost(each.found.design), each)
            for factor, each in candidates
            if each.found.meets_goal
        ]
        return min(met, key=itemgetter(0))[1] if met else solved[0]

    @cached_property
    def _groups(self) -> list[str]:
        """Those of the counts of clusters and of crossed values that the target draws afresh."""
        exists = {"clusters": self.basis.clustered, "crossed_values": True}
        return [name for name in self.drawn if exists.get(name)]

    @cached_property
    def groups_without_price(self) -> list[str]:
        """The drawn counts of clusters and of crossed values for which the user stated no price."""
        prices = {"clusters": self.prices.cluster, "crossed_values": self.prices.crossed}
        return [name for name in self._groups if not prices[name]]

    def _adds(self, design: Counts, names: Collection[str]) -> bool:
        """Say whether a design has more than the pilot of any of these counts."""
        return any(getattr(design, name) > getattr(self.basis.own, name) for name in names)

    def _answer(self, solved: Mapping[str, Solved]) -> str:
        """Choose the pilot if it will do, and otherwise the design that leaves least to buy.

        Nothing is taken to be free. Unless they have a price, new clusters and crossed values come last,
        and a design that gives up some of the pilot's prompts or generations comes after those.
        """
        met = [kind for kind, each in solved.items() if kind != "pilot" and each.found.meets_goal]
        if self._pilot_is_answer:
            return "pilot"
        if not (self.chosen and self.basis.own and met):
            return "cheapest" if self.chosen else "given"
        priced = self._pilot_suffices or any([self.prices.cluster, self.prices.prompt, self.prices.crossed])

        def drawbacks(kind: str) -> tuple[bool, bool, float, float]:
            planner, design = solved[kind].planner, solved[kind].found.design
            unpriced = self._adds(design, self.groups_without_price)
            return (
                kind == "cheapest" and not priced,
                unpriced,
                planner.added_cost(design),
                planner.cost(design),
            )

        return min(met, key=drawbacks)
