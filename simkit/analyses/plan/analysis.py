"""Find how large a benchmark must be, and what it will cost."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.plan.assumptions import Assumptions, from_pilot, from_stated, worse_score
from simkit.analyses.plan.planner import MAX_DESIGN, Goal, Planner, Ranges
from simkit.analyses.plan.simulation import DesignChecker
from simkit.analyses.plan.suite_plan import SuitePlan, read_pilot
from simkit.analyses.result import Result
from simkit.core.arrays import Seed, generator
from simkit.core.errors import InputError, check_number, check_whole
from simkit.core.leaderboard import Leaderboard, check_board
from simkit.core.progress import Progress, part_of
from simkit.core.targets import Average, Target, check_question, serves
from simkit.core.units import Units
from simkit.planning.goals import Formulas
from simkit.planning.search import Costs, Dimensions, Range
from simkit.planning.suite_formulas import Prices
from simkit.planning.variances import Unevenness

_EXTRAPOLATION_FACTOR = 3  # a note warns of a design with this many times the pilot's counts; a judgement
_NOTABLE_UNEVENNESS = 1.15  # and of uneven clusters that raise a variance by this factor; a judgement
_GOLD_COST = 10  # of a label, where a generation costs 1; a judgement, which a plan prints
_COUNT_NAMES = ("clusters", "prompts_per_cluster", "generations")
_OUTERMOST_DRAWN = {"new_clusters": 0, "new_prompts": 1, "these_prompts": 2}
"""The position among a design's three counts of the outermost one that each target draws afresh."""


@dataclass(frozen=True, eq=False)
class Plan(Result):
    """The result of `plan`. docs/plan.md describes the columns of its tables.

    Attributes
    ----------
    designs : DataFrame
        The answer in the first row, and then alternatives to it. Each has its counts, its cost, and its power
        or width both in simulation and by formula.
    curve : DataFrame
        The cheapest designs for a range of other powers or widths, by formula.
    assumptions : DataFrame
        One row: the goal, and the variances and costs that the plan rests on.
    notes : tuple of str
        What was assumed, and what to be careful of.
    purchases : DataFrame or None
        What doubling each count of the pilot would cost, and how much narrower it would make the interval.
        It is given for a pilot with a crossed factor, gold labels, several benchmarks or its own units.

    Examples
    --------
    >>> import simkit
    >>> result = simkit.plan(baseline=0.5, width=0.2, one_model=True)
    >>> result.assumptions[["quantity", "goal", "prompt_variance"]]
      quantity   goal  prompt_variance
    0    score  width             0.25
    """

    designs: pd.DataFrame
    curve: pd.DataFrame
    assumptions: pd.DataFrame
    notes: tuple[str, ...]
    purchases: pd.DataFrame | None = None


def plan(
    board: Leaderboard | None = None,
    *,
    delta: float | None = None,
    width: float | None = None,
    power: float = 0.8,
    clusters: int | None = None,
    prompts_per_cluster: int | None = None,
    generations: int | None = None,
    total_prompts: int | None = None,
    crossed_values: int | None = None,
    gold_labels: int | None = None,
    max_clusters: int | None = None,
    max_prompts_per_cluster: int | None = None,
    max_generations: int | None = None,
    cluster_cost: float = 0,
    prompt_cost: float = 0,
    generation_cost: float = 1,
    crossed_cost: float | None = None,
    gold_cost: float | None = None,
    baseline: float | None = None,
    correlation: float | None = None,
    cluster_variance: float | None = None,
    prompt_variance: float | None = None,
    generation_variance: float | Sequence[float] | None = None,
    one_model: bool = False,
    target: Target = "new_clusters",
    average: Average = "micro",
    confidence_level: float = 0.95,
    rng: Seed = 0,
    progress: Progress | None = None,
) -> Plan:
    """Find the cheapest design that detects a difference between two models, or gives an interval's width.

    With neither `delta` nor `width`, find the least difference that a given design detects. Each design is
    found by formula, checked by simulation, and enlarged if it falls short.

    Parameters
    ----------
    board : Leaderboard, optional
        A pilot of two models, or of one for the width of its score. Without it, state the variances. It may
        have a crossed factor, gold labels and several benchmarks. The goal is then for the gold score and the
        suite's average, and counts are for each benchmark.
    delta : float, optional
        The difference in score to detect, in the scores' own units, in a two-sided test.
    width : float, optional
        The mean width that the interval should have, from its lower limit to its upper one, in those units.
    power : float
        The chance of detecting the difference.
    clusters, prompts_per_cluster, generations : int, optional
        Fix these counts. `generations` is for each prompt.
    total_prompts : int, optional
        Fix the number of prompts, where they have no clusters.
    crossed_values : int, optional
        Fix the number of templates, or other crossed values, under each of which every prompt is run.
    gold_labels : int, optional
        Fix the number of each model's prompts that get a gold label, in the whole suite.
    max_clusters, max_prompts_per_cluster, max_generations : int, optional
        Cap these counts.
    cluster_cost, prompt_cost, generation_cost : float
        The cost of one more of each, in any one unit. A generation is one model's.
    crossed_cost, gold_cost : float, optional
        The same for a crossed value, by default 0, and for one model's gold label, by default 10.
    baseline, correlation : float, optional
        In place of a pilot: one model's score, and the correlation of the two models' 0/1 outcomes.
    cluster_variance, prompt_variance : float, optional
        In place of a pilot: the variances of the true difference between clusters, and between the prompts
        of a cluster.
    generation_variance : float or pair of float, optional
        In place of a pilot: each model's variance between the generations of a prompt.
    one_model : bool
        Whether the stated figures are for one model's score, and not for a difference.
    target : {"new_clusters", "new_prompts", "these_prompts"}
        The population that the test or interval speaks for.
    average : {"micro", "macro"}
        Whether every prompt or every cluster counts the same in a score.
    confidence_level : float
        The level of the interval; the test is at one minus this.
    rng : int or numpy.random.Generator
        The source of randomness for the simulations.
    progress : callable, optional
        Called with each further share of the work that is done.

    Returns
    -------
    Plan
        The tables that ``simkit plan`` writes.

    Examples
    --------
    With 200 prompts, two models that score about 0.7 must differ by over 9 points for 80% power. The last row
    is the formula's answer, which the first row raises if simulation finds it too hopeful.

    >>> import simkit
    >>> result = simkit.plan(baseline=0.7, correlation=0.5, total_prompts=200)
    >>> print(result.designs["delta"].iloc[-1].round(3))
    0.094
    """
    question = check_question(target, average, confidence_level)
    stated = baseline, correlation, cluster_variance, prompt_variance, generation_variance
    if board is not None:
        check_board(board)
        if one_model or any(each is not None for each in stated):
            raise InputError("the pilot gives the scores and variances: leave out those stated, or the pilot")
    features, units = (board.outcomes.features, board.units) if board else (frozenset(), Units())
    goal = _parse_goal(delta, width, power, confidence_level, units)
    prices = {"cluster_cost": cluster_cost, "prompt_cost": prompt_cost, "generation_cost": generation_cost}
    prices |= _feature_price("crossed", features, "crossed_values", crossed_values, crossed_cost, 0)
    prices |= _feature_price("gold", features, "gold_labels", gold_labels, gold_cost, _GOLD_COST)
    caps = max_clusters, max_prompts_per_cluster, max_generations
    seed = int(generator(rng).integers(2**31))
    if board and (features or not units.is_proportion):
        given = dict(zip(_COUNT_NAMES, (clusters, prompts_per_cluster, generations), strict=True))
        given |= {f"max_{name}": cap for name, cap in zip(_COUNT_NAMES, caps, strict=True)}
        given |= {
            "crossed_values": crossed_values,
            "gold_labels": gold_labels,
            "total_prompts": total_prompts,
        }
        return _plan_suite(board, goal, given, prices, question, seed, part_of(progress, 1))
    assumed = from_pilot(board) if board else from_stated(1 if one_model else 2, delta or 0, *stated)
    served: Target = "new_clusters" if serves("new_clusters", target, assumed.clustered) else target
    _check_models(goal, assumed.models, assumed.baseline if board else None, units)
    _check_target(assumed, served)
    costs = Costs(*_checked_prices(prices, assumed.models)[:3])
    clusters = _clusters_or_prompts(clusters, total_prompts, assumed.clustered)
    fixed = clusters, prompts_per_cluster, generations
    ranges = _count_ranges(assumed, served, goal, fixed, caps)
    # A design that keeps the pilot's own clusters keeps their uneven sizes. Any other has equal clusters.
    resized = clusters or prompts_per_cluster or (goal.kind != "least" and served == "new_clusters")
    usual, cautious = _build_formulas(assumed, served, None if resized else average, confidence_level)
    planner = Planner(assumed, usual, costs, DesignChecker(assumed.binary, seed))
    searches = _list_searches(planner, cautious, goal, ranges)
    designs, curve = _design_tables(searches, goal, ranges.fixed, part_of(progress, 1))
    used = assumed.variances
    if goal.kind == "least" and assumed.variances_at_gap:
        used = assumed.variances_at_gap(designs["delta"][0])
    facts = {
        **_opening_facts(assumed.source, assumed.models, goal, assumed.baseline),
        "clustered": assumed.clustered,
        **{f"{name}_variance": getattr(used, name) for name in ("cluster", "prompt", "generation")},
        **prices,
    }
    notes = (*assumed.notes, *_plan_notes(planner, goal, designs, average if resized else None))
    return Plan(designs.assign(**question), curve.assign(**question), pd.DataFrame([facts | question]), notes)


def _plan_suite(
    board: Leaderboard,
    goal: Goal,
    given: dict[str, int | None],
    prices: dict[str, float],
    question: dict[str, Any],
    seed: int,
    progress: Progress,
) -> Plan:
    """Plan from a pilot with a crossed factor, gold labels, several benchmarks or its own units."""
    pilot, cautious, served, notes = read_pilot(board, question["target"])
    scores = np.mean([each.scores.mean(axis=1) for each in pilot.benchmarks], axis=0)
    baseline = worse_score(scores, board)
    _check_models(goal, pilot.models, baseline, board.units)
    total, benchmarks = given["total_prompts"], len(pilot.benchmarks)
    given = given | {"clusters": _clusters_or_prompts(given["clusters"], total, pilot.clustered, benchmarks)}
    costs, level = _checked_prices(prices, pilot.models), question["confidence_level"]
    suite = SuitePlan(pilot, cautious, served, question["average"], goal, given, costs, level, seed)
    suite.check()
    tables = {name: table.assign(**question) for name, table in suite.tables(progress).items()}
    facts = _opening_facts(" and ".join(board.models), pilot.models, goal, baseline) | suite.facts() | prices
    notes += suite.notes(tables["designs"])
    return Plan(**tables, assumptions=pd.DataFrame([facts | question]), notes=tuple(notes))


def _opening_facts(source: str, models: int, goal: Goal, baseline: float | None) -> dict[str, Any]:
    """Return the first columns of `Plan.assumptions`."""
    return {
        "source": source,
        "quantity": "score" if models == 1 else "difference",
        "goal": goal.kind,
        "wanted_power": np.nan if goal.kind == "width" else goal.power,
        "baseline": baseline,
    }


def _feature_price(
    feature: str, features: Collection[str], name: str, count: int | None, cost: float | None, usual: float
) -> dict[str, float]:
    """Return the price of a crossed value or gold label by name. Refuse it, or a count, if there are none."""
    if feature in features:
        return {f"{feature}_cost": usual if cost is None else cost}
    if count is not None or cost is not None:
        given = name if cost is None else f"{feature}_cost"
        raise InputError(f"{given} needs a pilot that is read with --{feature}: give one, or leave it out")
    return {}


def _checked_prices(prices: dict[str, float], models: int) -> Prices:
    """Check the prices, and charge each generation and gold label once for every model."""
    checked = {name: check_number(name, value, 0) for name, value in prices.items()}
    cluster, prompt, generation, crossed, gold = (checked.get(f"{name}_cost", 0) for name in Prices._fields)
    if not (cluster or prompt or generation or crossed or gold):
        raise InputError("every cost is 0, so no design is cheapest: give one above 0")
    return Prices(cluster, prompt, generation * models, crossed, gold * models)


def _clusters_or_prompts(
    clusters: int | None, total_prompts: int | None, clustered: bool, benchmarks: int = 1
) -> int | None:
    """Return the number of clusters that the user fixed. Without clusters, it is a benchmark's prompts."""
    if total_prompts is None:
        return clusters
    if clustered or clusters is not None:
        raise InputError(
            "total_prompts is for prompts without clusters: give --clusters and --prompts-per-cluster"
        )
    return check_whole("total_prompts", total_prompts, 2 * benchmarks, MAX_DESIGN.clusters) // benchmarks


def _build_formulas(
    assumed: Assumptions, target: Target, uneven: Average | None, level: float
) -> list[Formulas]:
    """Set up the formulas twice: with the assumed variances, and with a pilot's upper limits on them.

    `uneven` is the average to use if the clusters have the pilot's sizes, and None if they are equal.
    """
    pilot, score = assumed.pilot, assumed.baseline if assumed.models == 1 else None
    sizes = pilot.unevenness(uneven) if pilot and uneven else Unevenness()
    clustered = assumed.clustered and target == "new_clusters"
    return [
        Formulas(each.under(target), target, level, clustered, score, sizes)
        for each in (assumed.variances, pilot.cautious if pilot else assumed.variances)
    ]


def _parse_goal(delta: float | None, width: float | None, power: float, level: float, units: Units) -> Goal:
    """Check the arguments that state the goal, and allow only one of `delta` and `width`."""
    power = check_number("power", power, max(1 - level, 0.1), 0.999, "(]")
    if delta is not None and width is not None:
        raise InputError("delta and width are two different goals: give one")
    span = units.bounds[1] - units.bounds[0]
    for name, value in {"width": width, "delta": delta}.items():
        if units.is_proportion and isinstance(value, Real) and abs(float(value)) > 1:
            raise InputError(
                f"{name} is {value:g}: give a number below 1 (for 3% give 0.03), or the scores' --range"
            )
    if width is not None:
        return Goal("width", check_number("width", width, 0, span, "()"), power)
    if delta is None:
        return Goal("least", np.nan, power)
    size = abs(check_number("delta", delta, -span, span))
    return Goal("delta", check_number("the size of delta", size, 0, span, "()"), power)


def _check_models(goal: Goal, models: int, worse: float | None, units: Units) -> None:
    """Refuse a difference with one model, or one that would take a pilot's `worse` score out of its range."""
    if models == 1 and goal.kind != "width":
        raise InputError("a difference needs two models: give a pilot with both, or --width for one score")
    best = units.bounds[0] if units.lower_is_better else units.bounds[1]
    if worse is not None and goal.kind == "delta" and goal.size > abs(best - worse):
        most, better = ("most", "lower") if units.lower_is_better else ("least", "higher")
        raise InputError(
            f"both models score at {most} {worse:.4g}, so one {goal.size:g} {better} would pass {best:g}: "
            "lower --delta"
        )


def _check_target(assumed: Assumptions, target: Target) -> None:
    """Refuse a target that the assumptions cannot serve."""
    if target == "new_clusters" and assumed.pilot and assumed.pilot.clusters < 2:
        raise InputError("one cluster cannot show how clusters vary: give --target new_prompts")
    if target == "these_prompts" and not assumed.variances.generation:
        raise InputError(
            "these_prompts needs the variance between generations: give a pilot with several 0/1 generations "
            "for each prompt, or --generation-variance"
        )


def _count_ranges(
    assumed: Assumptions, target: Target, goal: Goal, fixed: Sequence[int | None], caps: Sequence[int | None]
) -> Ranges:
    """Find the least and the most that the search may give each of a design's three counts.

    A count that the target does not draw afresh is held at the pilot's, unless it is `fixed` by the user.
    For the least detectable difference, all three are held.
    """
    pilot, given = assumed.pilot, list(fixed)
    if not assumed.clustered:
        if given[1] not in (None, 1):
            raise InputError(
                "nothing says how clusters differ: give --cluster-variance or a pilot with labels; or, "
                "for independent prompts, --total-prompts"
            )
        given[1] = 1
    if assumed.fixed_generations and given[2] not in (None, assumed.fixed_generations):
        raise InputError(
            f"these variances hold for generations={assumed.fixed_generations} alone: to vary it, give "
            "a pilot with several 0/1 generations for each prompt, or --generation-variance"
        )
    given[2] = assumed.fixed_generations or given[2]
    held = 3 if goal.kind == "least" else _OUTERMOST_DRAWN[target]
    usual = (pilot.clusters, pilot.prompts, pilot.generations) if pilot else (None, None, 1)
    ranges: list[Range] = []
    for place, (name, cap, ceiling) in enumerate(zip(_COUNT_NAMES, caps, MAX_DESIGN, strict=True)):
        count = usual[place] if given[place] is None and place < held else given[place]
        fewest = 2 if place == _OUTERMOST_DRAWN[target] else 1  # a variance needs two of what is drawn
        most = ceiling if cap is None else check_whole(f"max_{name}", cap, fewest, ceiling)
        if count is not None:
            fewest = most = check_whole(name, count, fewest, most)
        elif place < held:
            other_goals = "--delta or --width, or " if goal.kind == "least" else ""
            flag = name.replace("_", "-") if assumed.clustered else "total-prompts"
            raise InputError(f"the design's size is not known: give {other_goals}--{flag}")
        ranges.append((fewest, most))
    return Ranges(*ranges)


def _list_searches(
    planner: Planner, cautious: Formulas, goal: Goal, ranges: Ranges
) -> dict[str, tuple[Planner, Ranges]]:
    """List the kinds of design to search for, each with its planner and ranges. The first is the answer.

    The others keep the pilot's cluster size or number of clusters, or allow for larger variances.
    """
    pilot, searches = planner.assumed.pilot, {"given" if ranges.fixed else "cheapest": (planner, ranges)}
    if pilot and planner.formulas.clustered:
        kept = {}
        if ranges.prompts[0] < pilot.prompts <= ranges.prompts[1]:
            kept["pilot_size"] = planner, ranges._replace(prompts=(pilot.prompts, pilot.prompts))
        if ranges.clusters[0] < pilot.clusters <= ranges.clusters[1]:
            kept["pilot_clusters"] = planner, ranges._replace(clusters=(pilot.clusters, pilot.clusters))
        searches |= kept
        # Free clusters would each get one prompt, which is no benchmark that anyone can build.
        if "pilot_size" in kept and not planner.costs.cluster and ranges.clusters[1] == MAX_DESIGN.clusters:
            best = min(kept, key=lambda kind: planner.least_cost(goal, kept[kind][1]))
            searches = {best: kept[best], **searches}
    if cautious != planner.formulas:
        searches["cautious"] = replace(planner, formulas=cautious), next(iter(searches.values()))[1]
    return searches


def _design_tables(
    searches: dict[str, tuple[Planner, Ranges]], goal: Goal, given: bool, progress: Progress
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Run each search, and return the tables `designs` and `curve`. If `given`, every count is fixed."""
    rows: list[dict[str, Any]] = []
    curve: list[dict[str, Any]] = []
    for kind, (planner, ranges) in searches.items():
        answer, *by_formula = planner.solve(goal, ranges)
        if not rows and goal.kind == "least" and np.isnan(answer["delta"]):
            raise InputError(f"this design is too small, since {answer['reason']}: enlarge it")
        rows.append({"kind": kind} | answer)
        if len(rows) == 1:
            rows += [{"kind": "formula"} | row for row in by_formula]
        if given:  # the curve then grows what the target draws afresh
            place = _OUTERMOST_DRAWN[planner.formulas.target]
            ranges = ranges._replace(**{Dimensions._fields[place]: (2, MAX_DESIGN[place])})
        aim = goal
        if goal.kind == "least":
            aim = replace(goal, kind="delta", size=rows[0]["delta"])
            planner = planner.at_gap(aim.size)
        curve += [{"kind": kind} | point for point in planner.curve(aim, ranges)]
        progress(1 / len(searches))
    whole = dict.fromkeys([*Dimensions._fields, "total_prompts"], "Int64")
    points = pd.DataFrame(curve, columns=["kind", *whole, "cost", "power", "width"]).drop_duplicates()
    return pd.DataFrame(rows).astype(whole), points.astype(whole)


def _plan_notes(planner: Planner, goal: Goal, designs: pd.DataFrame, evened: Average | None) -> Iterator[str]:
    """Note what the plan takes for granted, and where it goes beyond what a pilot or a simulation shows.

    `evened` is the average if the designs have equal clusters in place of the pilot's, and otherwise None.
    """
    assumed, pilot = planner.assumed, planner.assumed.pilot
    prompts, generations = designs[["prompts", "generations"]].fillna(0).iloc[0]
    if not assumed.clustered:
        remedy = "name them with --cluster" if pilot else "give --cluster-variance"
        yield (
            f"Prompts are taken to be independent. If they come in related groups, {remedy}: far more may "
            "be needed."
        )
    if planner.formulas.clustered and not planner.costs.cluster and designs["prompts"].eq(1).any():
        yield (
            "A new cluster costs nothing here, so one prompt from each is cheapest. If finding a new "
            "subject or source takes work, give --cluster-cost."
        )
    if pilot and assumed.fixed_generations:
        yield (
            f"Generations stay at the pilot's {assumed.fixed_generations}: what more would bring shows only "
            "with several 0/1 generations for each prompt."
        )
    uneven = pilot.unevenness(evened) if pilot and evened else planner.formulas.uneven
    if (factor := max(uneven.between, uneven.within)) > _NOTABLE_UNEVENNESS:
        yield (
            f"Each design has equal clusters. With sizes as uneven as the pilot's, the {evened} average "
            f"needs up to {factor:.1f} times as many."
            if evened
            else f"The clusters are as uneven as the pilot's, which have {min(uneven.sizes):,} to "
            f"{max(uneven.sizes):,} prompts. The table gives their mean size."
        )
    growth = max(prompts / pilot.prompts, generations / pilot.generations) if pilot else 1
    if growth > _EXTRAPOLATION_FACTOR and "cautious" in set(designs["kind"]):
        yield (
            "The answer goes far beyond the pilot's cluster size or generations, so it leans on a variance "
            "that the pilot hardly shows. Prefer the cautious design."
        )
    if goal.kind == "least" and assumed.variances_at_gap:
        yield (
            "The other model's score is taken to lie on the side of 0.5, where a difference is harder to see."
        )
    if (designs["cost"].notna() & designs["reason"].isna() & (designs["replications"] == 0)).any():
        yield "A design with no ± was too large to simulate, and has the formula's figure."
