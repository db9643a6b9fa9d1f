"""The least and the most that a user allows each count of a design to be."""

from collections.abc import Mapping

from simkit.analyses.plan.basis import Basis
from simkit.analyses.plan.forecast import Goal
from simkit.core.errors import InputError, check_whole
from simkit.core.targets import Target
from simkit.planning.designs import MAX_COUNTS, Counts
from simkit.planning.search import Range
from simkit.planning.suite_pilot import FEWEST_PILOT_LABELS

_ARGUMENTS = {name: name for name in Counts._fields} | {"prompts": "prompts_per_cluster"}
"""The argument of `plan` that fixes each count. With "max_" before it, it caps the count."""


def count_ranges(
    basis: Basis, target: Target, goal: Goal, given: Mapping[str, int | None]
) -> dict[str, Range]:
    """Find the range of each count, from the arguments of `plan` that are `given` to fix or cap it.

    A count that the target does not draw afresh is held at the pilot's, unless the user fixed it. For the
    least detectable difference, all are held.
    """
    fixed = {name: given[argument] for name, argument in _ARGUMENTS.items()}
    fixed["clusters"] = _clusters_or_prompts(basis, given["clusters"], given["total_prompts"])
    _check_unchangeable(basis, fixed)
    chosen = [] if goal.kind == "least" else basis.drawn(target)
    usual = basis.own or (None, None if basis.clustered else 1, 1, 1, 0)
    ranges = {}
    for (name, argument), own in zip(_ARGUMENTS.items(), usual, strict=True):
        least, most = fewest(basis, target, name), getattr(MAX_COUNTS, name)
        if (cap := given.get(f"max_{argument}")) is not None:
            most = check_whole(f"max_{argument}", cap, least, most)
        if (count := fixed[name]) is not None:
            least = most = check_whole(argument, count, least, most)
        elif name not in chosen and own is not None:
            least = most = check_whole(f"the pilot's {argument}", own, least, most)
        elif name not in chosen:
            other_goals = "--delta or --width, or " if goal.kind == "least" else ""
            flag = argument.replace("_", "-") if basis.clustered else "total-prompts"
            raise InputError(f"the design's size is not known: give {other_goals}--{flag}")
        ranges[name] = least, most
    return ranges


def fewest(basis: Basis, target: Target, name: str) -> int:
    """Return the least that a count may be. A variance needs two of what is drawn."""
    if name == "gold_labels":
        return FEWEST_PILOT_LABELS * basis.benchmarks * ("gold" in basis.features)
    drawn = basis.drawn(target)
    return 2 if name == drawn[0] or (name == "crossed_values" and name in drawn) else 1


def _clusters_or_prompts(basis: Basis, clusters: int | None, total_prompts: int | None) -> int | None:
    """Return the number of clusters that the user fixed. Without clusters, it is a benchmark's prompts."""
    if total_prompts is None:
        return clusters
    if basis.clustered or clusters is not None:
        raise InputError(
            "total_prompts is for prompts without clusters: give --clusters and --prompts-per-cluster"
        )
    least = 2 * basis.benchmarks
    return check_whole("total_prompts", total_prompts, least, MAX_COUNTS.clusters) // basis.benchmarks


def _check_unchangeable(basis: Basis, fixed: Mapping[str, int | None]) -> None:
    """Refuse a cluster size or a number of generations of which the variances say nothing."""
    if not basis.clustered and fixed["prompts"] not in (None, 1):
        labels = "a pilot with labels" if basis.own else "--cluster-variance"
        raise InputError(
            f"nothing says how clusters differ: give {labels}; or, for independent prompts, --total-prompts"
        )
    if basis.fixed_generations and fixed["generations"] not in (None, basis.fixed_generations):
        needed = "no gold labels" if "gold" in basis.features else "several 0/1 generations for each prompt"
        raise InputError(
            f"these variances hold for generations={basis.fixed_generations} alone: to vary it, give "
            + (f"a pilot with {needed}" if basis.own else "--generation-variance")
        )
