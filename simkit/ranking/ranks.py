"""Ranks of scores, and how they move under reweighting."""

import math
from dataclasses import dataclass, replace

import numpy as np

from simkit.core.arrays import Array, Floats, count_true, ratio, slices

# The one rule for ties: a model is ahead only if it leads by more than this, about 1.8e-12. It is no round
# decimal, since rounding would then decide every pair of scores written exactly that far apart.
TIE = 2.0**-39
_CELLS = 2**22
"""The most values in one temporary array. It bounds memory, and changes no result."""


def beats(scores: Floats) -> Array:
    """Say whether model i leads model j by more than `TIE`, in an array of shape (..., models, models)."""
    return scores[..., :, None] > scores[..., None, :] + TIE


def ranks(scores: Floats) -> Array:
    """Rank the scores along the last axis. 1 is best, and tied models share the better rank."""
    return np.asarray(1 + beats(scores).sum(axis=-2))


def best_first(scores: Floats) -> Array:
    """List the models' positions, highest score first. Ties keep their order, and NaN comes last."""
    ahead = np.searchsorted(np.sort(-scores), -(scores + TIE))  # as in `beats`, without a table of all pairs
    return np.argsort(ahead, kind="stable")


def untied_ranks(scores: Floats, lots: Floats) -> Array:
    """Give each model a rank of its own. Of tied models, the one with the lower lot, in [0, 1), is ahead."""
    return np.asarray(1 + np.argsort(np.argsort(ranks(scores) + lots, axis=-1), axis=-1))


@dataclass(frozen=True)
class Change:
    """How scores and their ranks differ from a reference. Arrays are (...), or (..., models) for `ranks`."""

    ranks: Array
    mean_score_shift: Floats
    max_score_shift: Floats
    mean_rank_shift: Floats
    max_rank_shift: Array
    kendall_tau: Floats
    """Tau-b; NaN if either side ties every model."""
    flip_rate: Floats
    """The share of the reference's untied pairs whose order is reversed."""
    top_changes: Floats
    """The share of the models that come first which are not first in the reference."""
    tie_rate: Floats
    """The share of pairs that are tied."""


def change_from_truth(truth: Floats, true_ranks: Array, scores: Floats, lots: Floats) -> Change:
    """Compare scores with a true order that has no ties, such as `untied_ranks` gives.

    For the rank shifts, `lots` break the ties among `scores`: shared ranks would move every tied model
    towards first place. The other measures have their own allowance for those ties.
    """
    moved = np.abs(untied_ranks(scores, lots) - true_ranks)
    found = _measure_change(truth, scores, beats(-true_ranks), beats(scores))
    return replace(found, mean_rank_shift=moved.mean(axis=-1), max_rank_shift=moved.max(axis=-1))


def movement(observed: Floats, scores: Floats, lots: Floats) -> dict[str, Floats]:
    """Measure how far the ranks of reweighted `scores` are from those of the `observed` ones.

    The same `lots` break the ties on both sides, as a tiny bonus for each model would. Unchanged scores then
    move nothing, and a scheme that parts two tied leaders changes the leader half of the time.
    """
    before, after = untied_ranks(observed, lots), untied_ranks(scores, lots)
    moved = np.abs(after - before)
    return {
        "mean_rank_move": moved.mean(axis=-1),
        "max_rank_move": moved.max(axis=-1),
        "leader_changes": before.argmin(axis=-1) != after.argmin(axis=-1),
    }


def _measure_change(reference: Floats, scores: Floats, before: Array, after: Array) -> Change:
    """Measure how scores differ from a reference. `before` and `after` say who beats whom in each."""
    old, new = 1 + count_true(before, -2), 1 + count_true(after, -2)
    kept = count_true(after & before, -2).sum(axis=-1)
    flipped = count_true(after & np.ascontiguousarray(before.swapaxes(-2, -1)), -2).sum(axis=-1)
    untied = (old - 1).sum(axis=-1)
    moved, shifted = np.abs(new - old), np.abs(scores - reference)
    return Change(
        new,
        shifted.mean(axis=-1),
        shifted.max(axis=-1),
        moved.mean(axis=-1),
        moved.max(axis=-1),
        ratio(kept - flipped, np.sqrt(untied * (new - 1).sum(axis=-1)), np.nan),
        ratio(flipped, untied, np.nan),
        ((new == 1) & (old > 1)).sum(axis=-1) / (new == 1).sum(axis=-1),
        1 - (new - 1).sum(axis=-1) / math.comb(scores.shape[-1], 2),
    )


MEASURES = tuple(name for name in Change.__annotations__ if name != "ranks")


@dataclass(frozen=True)
class Spread:
    """The distribution of one leaderboard's scores and ranks over the weightings of a scheme."""

    scores: Floats
    """The scores under each weighting, of shape (weightings, models)."""
    measures: dict[str, Floats]
    """Each of MEASURES, for each weighting."""
    rank_chances: Floats
    """The share of weightings that give each model each rank, of shape (models, ranks)."""
    beat_chances: Floats
    """(models, models): how often model i scores above model j."""


def spread(reference: Floats, weighted: Floats) -> Spread:
    """Summarise how (weightings, models) scores move the ranks away from those of the reference scores."""
    models, before = len(reference), beats(reference)
    changes, wins, counts = [], np.zeros((models, models)), np.zeros(models * models)
    for rows in slices(len(weighted), _CELLS // models**2):
        after = beats(weighted[rows])
        changes.append(_measure_change(reference, weighted[rows], before, after))
        wins += count_true(after, 0)
        cells = changes[-1].ranks - 1 + models * np.arange(models)
        counts += np.bincount(cells.ravel(), minlength=models**2)
    measures = {
        name: np.concatenate([getattr(each, name) for each in changes]).astype(float) for name in MEASURES
    }
    return Spread(weighted, measures, counts.reshape(models, models) / len(weighted), wins / len(weighted))
