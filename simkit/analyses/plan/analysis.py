"""Find how large a benchmark must be, and what it will cost."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.details import Detail
from simkit.analyses.plan.basis import Basis, Question
from simkit.analyses.plan.binding_limit import BindingLimit, binding_limit
from simkit.analyses.plan.forecast import Goal
from simkit.analyses.plan.options import DesignOptions
from simkit.analyses.plan.plain_basis import from_pilot, from_stated
from simkit.analyses.plan.suite_basis import SuiteBasis
from simkit.analyses.plan.tables import curve_table, designs_table, purchases_table
from simkit.analyses.result import Result
from simkit.core.arrays import Seed, generator
from simkit.core.errors import InputError, check_number
from simkit.core.leaderboard import Leaderboard, check_board
from simkit.core.nouns import Nouns
from simkit.core.progress import Progress, part_of
from simkit.core.targets import Average, Target, check_question
from simkit.core.units import Units
from simkit.planning.designs import Prices

_EXTRAPOLATION_FACTOR = 3  # a note warns of a design with this many times the pilot's counts; a judgement
_DEARER_FACTOR = 1.5  # a note explains an answer that costs this many times the formula's; a judgement
_GOLD_COST = 10  # of a label, where a generation costs 1; a judgement, which a plan prints


@dataclass(frozen=True, eq=False)
class Plan(Result):
    """The result of `plan`: the design that meets the goal, and the other designs that were weighed.

    Attributes
    ----------
    designs : DataFrame
        One row for each design, with the answer first. Nothing is in percent. The columns are:

        - `kind` says which design it is. "pilot" is the pilot as it is. "pilot_prompts", "pilot_clusters"
          and "pilot_crossed" keep the pilot's prompts, clusters or crossed values. "pilot_size" has another
          number of clusters like the pilot's. "cheapest" has the least total cost within your limits; it
          repeats one of those unless it saves 5%. "given" is the design that you fixed. "formula" is the
          textbook formula's answer, if simulation changed it. "gold_alone" has the labels that the answer
          would need without the judge. "cautious" has the variances at their 90% upper limits.
        - `clusters`, `prompts` (the mean in a cluster), `generations` (for each prompt), `total_prompts`,
          and any `crossed_values` and `gold_labels` describe the whole design. Without cluster labels, each
          prompt counts as a cluster. The same names after ``added_`` give the change from the pilot.
        - `cost` is the cost of building the design from nothing, and `added_cost` leaves out what the pilot
          already has. Both are in `cost_unit`.
        - `power` or `width` comes from `replications` simulated benchmarks, with its Monte Carlo SE in
          `power_mcse` or `width_mcse`. `by_formula` is the same figure by formula.
        - `delta` or `wanted_width` is the goal, and `reason` says why a design misses it. A design that
          cannot reach the goal has no cost, and no value for the counts that are unlimited.
        - `equalised` names the counts that are uneven in the pilot but must be even in this design.
        - `detectable` is the least difference that the pilot detects.
    curve : DataFrame
        The cheapest designs for a range of other powers or widths, by the formula scaled to the simulations.
    assumptions : DataFrame
        One row with the goal, and the variances and prices that the plan rests on.
    notes : tuple of str
        What was assumed, and what to be careful of.
    purchases : DataFrame or None
        For each count of a pilot that could be `doubled`, the `added_cost`, and the share by which the
        interval would narrow (`narrowing`), by formula.
    for_new_prompts : DataFrame or None
        The same as `designs`, for new prompts from the pilot's own clusters and crossed values. It is given
        if those cannot meet the goal for other clusters like them.
    units, nouns
        The scores' range, and your words for a cluster and a crossed value. The report uses them.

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
    for_new_prompts: pd.DataFrame | None = None
    units: Units = field(default_factory=Units)
    nouns: Nouns = Nouns()
    _binding_limit: BindingLimit | None = field(default=None, repr=False)
    _benchmark_sizes: Mapping[str, pd.DataFrame] = field(default_factory=dict, repr=False)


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
    cost_unit: str | None = None,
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
    """Find what a benchmark needs to detect a difference between two models, or to give an interval's width.

    The plan starts from the pilot as it is, and adds generations and prompts before it adds clusters. With
    neither `delta` nor `width`, it finds the least difference that a given design detects. A formula chooses
    each design's proportions, and simulation sets its size.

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
        The price of one more of each, in any one unit. A generation is one model's. Unless clusters have a
        price above 0, no design splits the pilot's clusters into more and smaller ones.
    crossed_cost, gold_cost : float, optional
        The same for a crossed value, by default 0, and for one model's gold label, by default 10.
    cost_unit : str, optional
        What the prices are in, such as "dollars". By default it is "generations" if one costs 1, and
        otherwise "price units".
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
    unit = {"cost_unit": _cost_unit(cost_unit, generation_cost)}
    given = {
        "clusters": clusters,
        "prompts_per_cluster": prompts_per_cluster,
        "generations": generations,
        "total_prompts": total_prompts,
        "crossed_values": crossed_values,
        "gold_labels": gold_labels,
        "max_clusters": max_clusters,
        "max_prompts_per_cluster": max_prompts_per_cluster,
        "max_generations": max_generations,
    }
    basis: Basis
    if board is None:
        basis = from_stated(1 if one_model else 2, delta or 0, goal.kind == "least", *stated)
    elif features or not units.is_proportion:
        basis = SuiteBasis.of(board, target)
    else:
        basis = from_pilot(board, average)
    asked = Question(basis.served(target), average, confidence_level, int(generator(rng).integers(2**31)))
    _check_models(goal, basis.models, basis.baseline if board else None, units)
    basis.check(goal, asked.target)
    options = DesignOptions(basis, asked, goal, given, _checked_prices(prices, basis.models))
    return _solve(options, prices, unit | question, units, progress)


def _solve(
    options: DesignOptions,
    prices: dict[str, float],
    labels: dict[str, Any],
    units: Units,
    progress: Progress | None,
) -> Plan:
    """Search for every kind of design, and gather the result. `labels` are columns that every table has."""
    basis, goal = options.basis, options.goal
    solved = options.solve(part_of(progress, 0.6))
    answer = next(iter(solved.values()))
    for_new_prompts = None
    if narrower := options.for_new_prompts(solved):
        found = narrower.solve(part_of(None, 1))
        for_new_prompts = designs_table(narrower, found, binding_limit(narrower, next(iter(found.values()))))
        for_new_prompts = for_new_prompts.assign(**labels | {"target": "new_prompts"})
    part_of(progress, 0.2)(1)
    solved |= options.variations(solved)
    limit = binding_limit(options, answer)
    designs = designs_table(options, solved, limit).assign(**labels)
    if np.isnan(answer.found.size):
        raise InputError(f"this design is too small, since {designs['reason'][0]}: enlarge it")
    curve, purchases = curve_table(options, solved).assign(**labels), purchases_table(options)
    part_of(progress, 0.2)(1)
    facts = {
        "source": basis.source,
        "quantity": "score" if basis.models == 1 else "difference",
        "goal": goal.kind,
        "wanted_power": np.nan if goal.kind == "width" else goal.power,
        "baseline": basis.baseline,
        "clustered": basis.clustered,
        **basis.facts(answer.found.goal.size),
    }
    notes = (
        *basis.reading_notes,
        *basis.notes(options.question, designs, answer.planner.evened),
        *_design_notes(options, designs, answer.planner.spares_clusters),
    )
    purchases = None if purchases is None else purchases.assign(**labels)
    assumptions = pd.DataFrame([facts | prices | labels])
    sizes = {
        kind: basis.benchmark_sizes(each.planner.forecast, each.found.design)
        for kind, each in solved.items()
        if isinstance(basis, SuiteBasis) and basis.benchmarks > 1 and not each.unreachable
    }
    return Plan(
        designs, curve, assumptions, notes, purchases, for_new_prompts, units, basis.nouns, limit, sizes
    )


def _cost_unit(given: object, generation_cost: float) -> str:
    """Name what costs are counted in. If a generation costs 1, every price is a number of generations."""
    if given is None:
        return "generations" if generation_cost == 1 else "price units"
    if not (isinstance(given, str) and given.strip()):
        raise InputError(f"cost_unit is {given!r}: name what your prices are in, such as dollars")
    return " ".join(given.split())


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


def _design_notes(options: DesignOptions, designs: pd.DataFrame, spares_clusters: bool) -> Iterator[str]:
    """Note what has no price, and where the designs go beyond what a pilot or a simulation shows."""
    own, answer = options.basis.own, designs[["prompts", "generations"]].fillna(0).iloc[0]
    nouns = options.basis.nouns
    if spares_clusters:
        yield (
            "You gave clusters neither a price nor a size, so the design balances the number of clusters "
            "against the cost of running them: each is about twice the least possible. To choose otherwise, "
            "give --cluster-cost, --prompts-per-cluster or --max-clusters."
        )
    unpriced = {
        "clusters": (nouns.clusters, "--cluster-cost"),
        "crossed_values": (nouns.crossed_values, "--crossed-cost"),
    }
    for name in options.groups_without_price if own else ():
        if designs[f"added_{name}"].gt(0).any():
            yield "The costs leave out the work of finding new {}. Give {} to count it.".format(
                *unpriced[name]
            )
    for name, each in {"prompts": nouns.cluster, "generations": "prompt"}.items():
        if "cautious" in set(designs["kind"]) and answer[name] > _EXTRAPOLATION_FACTOR * getattr(own, name):
            where = "" if name == "prompts" and designs["clusters"][0] == 1 else f" for each {each}"
            yield (
                f"The answer needs far more {name}{where} than you have now, so it is a rough forecast. "
                "Budget for the cautious design if you can."
            )
    for cost in designs["cost"][designs["kind"] == "formula"]:
        if (factor := designs["cost"][0] / cost) > _DEARER_FACTOR:
            yield Detail(
                f"The answer costs {factor:.1f} times what the textbook formula for a t interval gives, "
                "because simkit widens its interval in case a small sample has missed some rare cases."
            )
    if ((designs["replications"] == 0) & designs[options.goal.measure].notna()).any():
        yield (
            f"A {options.goal.measure} without a standard error belongs to a design that was too large to "
            "simulate. It comes from the formula, scaled to agree with the simulation of a smaller design."
        )
