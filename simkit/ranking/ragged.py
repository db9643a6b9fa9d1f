"""Leaderboards on which models ran different prompts: comparable scores, an order, and a complete part."""

import numpy as np

from simkit.core.arrays import Array, Floats, ratio
from simkit.core.numbering import benchmark_numbers
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.estimators.judge import single_values
from simkit.ranking.ranks import ranks

_RIDGE = 1e-7
"""A penalty on the prompts' effects that is too small to move them, and only makes the fit unique."""
_ENOUGH_KEPT = 0.8
"""If the prompts that all the models have are this share of every benchmark, no model is left out of the
complete table. A judgement."""


def adjusted_scores(outcomes: Outcomes, average: Average) -> Floats:
    """Correct each model's score for how easy its own prompts are, beside all the prompts.

    `outcomes` is (models, prompts). Ease is the prompt's effect in a least-squares fit of score = model +
    prompt to the results of its benchmark. A model that has every prompt keeps its score, and two that have
    the same prompts keep their gap.
    """
    present, scores = outcomes.trials > 0, outcomes.mean(average)
    if (is_complete := (present == outcomes.present).all(axis=1)).all():
        return scores
    ease, benchmarks = np.zeros(outcomes.shape[-1]), benchmark_numbers(outcomes)
    for number in np.unique(benchmarks):
        own = benchmarks == number
        ease[own] = _prompt_effects(outcomes.scores[:, own], present[:, own].astype(float))
    on_own_prompts = single_values(outcomes, ease * present, present).mean(average)
    on_all_prompts = single_values(outcomes[:1], ease[None], outcomes.present[None]).mean(average)
    return np.where(is_complete, scores, scores - on_own_prompts + on_all_prompts)


def _prompt_effects(scores: Floats, present: Floats) -> Floats:
    """Fit score = model + prompt where `present` is 1, and return the prompts' effects.

    The prompts' effects are eliminated from the normal equations, which leaves one equation for each model.
    Among models that are linked by shared prompts they average 0, so unlinked groups keep their own level.
    """
    shares, totals = present / (present.sum(axis=0) + _RIDGE), scores.sum(axis=0)
    information = np.diag(present.sum(axis=1)) - shares @ present.T
    abilities = np.linalg.solve(information, scores.sum(axis=1) - shares @ totals)
    return ratio(totals - abilities @ present, present.sum(axis=0))


def ranks_respecting(shown_ahead: Array, scores: Floats) -> Array:
    """Rank models by their scores, but never ahead of one that is shown to beat them.

    `shown_ahead[i, j]` says that model i is shown to beat model j. Each next place goes to the highest score
    among the models that no unplaced one beats, or if a cycle leaves none, among all that are unplaced.
    """
    by_score, places = ranks(scores), np.zeros(len(scores), dtype=int)
    if not (shown_ahead & (by_score[:, None] >= by_score)).any():
        return by_score
    while (unplaced := places == 0).any():
        free = unplaced & ~shown_ahead[unplaced].any(axis=0)
        eligible = free if free.any() else unplaced
        places[eligible & (by_score == by_score[eligible].min())] = 1 + np.count_nonzero(places)
    return places


def models_of_complete_table(outcomes: Outcomes) -> Array:
    """Choose the models whose shared prompts make a large complete table, and return their positions.

    All are chosen if that keeps `_ENOUGH_KEPT` of the prompts. Otherwise those with the most prompts are, so
    many that their pairs times the share of prompts kept is greatest. In a suite that share is the least
    among the benchmarks. None is chosen if no two of those models share a prompt of every benchmark.
    """
    order = np.argsort(-outcomes.result_counts(axis=1), kind="stable")
    shared, benchmarks = np.logical_and.accumulate(outcomes.trials[order] > 0), benchmark_numbers(outcomes)
    parts = ((benchmarks == number) & outcomes.present for number in np.unique(benchmarks))
    kept = np.min([shared[:, own].mean(axis=1) for own in parts], axis=0)
    if kept[-1] >= _ENOUGH_KEPT:
        return np.sort(order)
    counts = np.arange(1, len(order) + 1)
    sizes = counts * (counts - 1) * kept
    return np.sort(order[: counts[sizes.argmax()] if sizes.any() else 0])
