"""What a plan assumes: variances from a pilot's results, or as stated."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from simkit.core.errors import InputError, check_number, listed
from simkit.core.leaderboard import Leaderboard
from simkit.core.outcomes import Outcomes
from simkit.core.unscored import check_scored
from simkit.planning.variances import Pilot, Variances
from simkit.ranking.ranks import best_first


@dataclass(frozen=True)
class Assumptions:
    """The variances that a plan rests on, and what else is known of the scores."""

    variances: Variances
    models: int
    """1 for a score, and 2 for a difference."""
    baseline: float | None
    """The one model's score, or the worse of two."""
    clustered: bool
    binary: bool
    """Whether each generation can be simulated as a 0 or a 1."""
    fixed_generations: int | None
    """The only number of generations allowed, where their variance cannot be told from the prompts'."""
    pilot: Pilot | None = None
    source: str = "stated"
    notes: list[str] = field(default_factory=list)
    variances_at_gap: Callable[[float], Variances] | None = None
    """If the variances follow from the two scores: a function from the gap between them to the variances."""


def shared_results(board: Leaderboard) -> tuple[Outcomes, list[str]]:
    """Select the prompts on which all of a pilot's one or two models have a result, with the notes so far."""
    if len(board.models) > 2:
        raise InputError(
            f"the pilot has {len(board.models)} models ({listed(board.models, 3)}): name two with --model, "
            "or one to plan the width of its score"
        )
    check_scored(board.models, board)
    shared = board.outcomes.result_counts(axis=0) == len(board.models)
    if shared.sum() < 2:
        raise InputError(
            "fewer than 2 of the pilot's prompts have every model's result: check that their ids match"
        )
    notes = list(board.notes)
    if not shared.all():
        unit = "cells" if board.crossed else "prompts"
        notes.append(f"The pilot is the {shared.sum():,} of {len(shared):,} {unit} that have every result.")
    return board.outcomes.restricted_to(shared), notes


def worse_score(scores: Iterable[float], board: Leaderboard) -> float:
    """Return the one model's score, or the worse of two."""
    return float(max(scores) if board.lower_is_better else min(scores))


def from_pilot(board: Leaderboard) -> Assumptions:
    """Estimate the variances from a pilot with one benchmark, one drawn factor and scores of 0 to 1."""
    data, notes = shared_results(board)
    data = data.take(data.present)  # which leaves no cluster empty
    models = [data[index] for index in best_first(data.mean())]
    pilot = Pilot.of(models, not (board.fractional or (data.successes % 1).any()))
    if pilot.variances.of_prompt(1) + pilot.variances.cluster < 1e-12:
        raise InputError("the pilot shows no variance to plan with: run more prompts, or state the variances")
    return Assumptions(
        pilot.variances,
        len(models),
        worse_score(data.mean(), board),
        data.shape[-1] > pilot.clusters,
        pilot.binary,
        None if pilot.separable else pilot.generations,
        pilot,
        " and ".join(board.models),
        notes,
    )


def from_stated(
    models: int,
    delta: float,
    baseline: float | None,
    correlation: float | None,
    cluster_variance: float | None,
    prompt_variance: float | None,
    generation_variance: float | Sequence[float] | None,
) -> Assumptions:
    """Check the figures that a user stated in place of a pilot, and turn them into variances.

    Without `prompt_variance`, the scores are taken to be single 0/1 outcomes with the mean `baseline`.
    """
    baseline = None if baseline is None else check_number("baseline", baseline, 0, 1, "()")
    if baseline is not None and not 0 <= baseline + delta <= 1:
        edge = "pass 1" if delta > 0 else "fall below 0"
        raise InputError(
            f"at a baseline of {baseline:g}, a delta of {delta:+g} would make the other score {edge}: "
            "change one"
        )
    cluster = check_number("cluster_variance", cluster_variance or 0, 0, 1)
    at_gap = None
    if prompt_variance is None:
        if generation_variance is not None:
            raise InputError(
                "generation_variance needs the variance between prompts too: give --prompt-variance"
            )
        if baseline is None:
            raise InputError("a plan needs a pilot file, --baseline, or --prompt-variance: give one")
        variances = _binary_variances(models, baseline, correlation, cluster, delta)
        at_gap = partial(_variances_towards_half, baseline, correlation, cluster)
    elif correlation is not None:
        raise InputError("correlation and the stated variances both say how prompts vary: give one of them")
    else:
        prompt = check_number("prompt_variance", prompt_variance, 0, 1)
        variances = Variances(cluster, prompt, _total_generation_variance(generation_variance or 0, models))
    if models == 1 and baseline is None:
        raise InputError("the width for one model depends on its score: give --baseline")
    most = 1 - delta**2 if models == 2 or baseline is None else baseline * (1 - baseline)
    if not 0 < (total := float(variances.of_prompt(1)) + cluster) <= most + 1e-9:
        raise InputError(
            f"the variances add up to {total:.4g}, and for these scores that must be above 0 and at most "
            f"{most:.4g}: state them on the scale of 0 to 1"
        )
    # 0/1 outcomes cannot differ by delta on average without disagreeing at least that often.
    binary = variances.of_prompt(1) >= math.hypot(delta, cluster**0.5) - delta**2 - cluster - 1e-12
    fixed = None if generation_variance is not None else 1
    clustered = cluster_variance is not None
    return Assumptions(variances, models, baseline, clustered, bool(binary), fixed, variances_at_gap=at_gap)


def _total_generation_variance(given: Any, models: int) -> float:
    """Sum the variance between generations over the models, given one value for all or one for each."""
    each = list(given) if np.ndim(given) else [given]
    if len(each) not in (1, models):
        raise InputError(f"generation_variance is {given!r}: give one number, or one for each model")
    return sum(check_number("generation_variance", one, 0, 0.25) for one in each) * models / len(each)


def _variances_towards_half(
    baseline: float, correlation: float | None, cluster: float, gap: float
) -> Variances:
    """Give the variances if the other model's score is `gap` from the baseline, on the side of 0.5.

    0/1 outcomes vary more on that side, so a difference there is the harder to detect.
    """
    nearer = min(baseline, 1 - baseline)
    return _binary_variances(2, nearer, correlation, cluster, min(gap, 1 - nearer))


def _binary_variances(
    models: int, baseline: float, correlation: float | None, cluster: float, delta: float
) -> Variances:
    """Split the variance of one 0/1 outcome, or of two models' difference, into `cluster` and the rest.

    The models score `baseline` and `baseline + delta`, which limits how far their outcomes can correlate.
    """
    first, second = baseline, baseline + delta
    total = first * (1 - first)
    if models == 2:
        sd_product = math.sqrt(total * second * (1 - second))
        highest = (min(first, second) - first * second) / sd_product if sd_product else 1
        name = f"for scores {abs(delta):.3g} apart, the correlation"
        correlation = check_number(name, correlation or 0, 0, min(highest + 1e-9, 1))
        total += second * (1 - second) - 2 * correlation * sd_product
    if cluster >= total:
        raise InputError(
            f"cluster_variance is {cluster:g}, and such scores vary by only {total:.4g} in all: lower it"
        )
    return Variances(cluster, total - cluster, 0)
