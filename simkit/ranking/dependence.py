"""Test whether prompts are passed and failed by the same models more than chance allows.

The test is that of Siska et al. (2024), with a stricter null added. A prompt's row is its 0/1 result from
each model. Tables are (leaderboards, models, prompts), and `present` is (leaderboards, prompts).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.progress import Progress

NULLS = {
    "margins": "keeps each model's score and each prompt's difficulty, so it tests for real structure",
    "columns": "keeps each model's score only, so prompts that merely differ in difficulty break it",
}
# With both margins kept, groups of similar prompts raise some cosines and lower others, and can leave
# their mean where it was. The mean square sees that spread, so it is computed beside the paper's statistics.
STATISTICS = (
    *("mean_cosine", "mean_squared_cosine", "p75_cosine", "p95_cosine"),
    *(f"{summary}_{kind}" for kind in ("jaccard", "hamming") for summary in ("mean", "p75", "p95")),
)
EXTENTS = ("none", "quick", "full")  # no test, the first two statistics, or all
_TRADE_ROUNDS = 2
"""The rounds of trades between shuffled tables. A judgement, which affects power but not validity."""


@dataclass(frozen=True)
class Dependence:
    """The permutation test's results, in arrays of shape (statistics, leaderboards)."""

    statistics: tuple[str, ...]
    observed: Floats
    expected: Floats
    """The mean over the shuffled tables."""
    p_value: Floats
    """For rows more alike than the null allows, as in the paper; `p_below` is for less alike."""
    p_below: Floats


def one_generation(scores: Floats, rng: np.random.Generator) -> Array:
    """Draw a 0/1 table, with each score as the chance of success.

    A threshold would instead give models with more generations steeper curves, which the test would take for
    structure.
    """
    return rng.random(scores.shape) < scores


def dependence(
    table: Array,
    present: Array,
    null: str,
    shuffles: int,
    rng: np.random.Generator,
    pairs: int = 0,
    progress: Progress | None = None,
) -> Dependence:
    """Compare the similarity of prompts' rows with that in `shuffles` tables drawn under one of NULLS.

    If `pairs` is 0, only the first two STATISTICS are tested, since they need no list of pairs. Otherwise all
    are, on up to that many pairs of prompts. The same pairs serve the real table and every shuffle, so
    sampling them costs power but not validity.
    """
    order = np.argsort(~present, axis=1, kind="stable")
    table, prompts = np.take_along_axis(table & present[:, None], order[:, None], axis=2), present.sum(axis=1)
    chosen = _choose_pairs(prompts, pairs, rng) if pairs else None
    observed = _similarity_statistics(table, prompts, chosen)
    total, as_large, as_small = np.zeros((3, *observed.shape))
    if null == "margins":
        shuffled_tables = _shuffles_keeping_margins(table, shuffles, rng)
    else:
        shuffled_tables = _shuffles_keeping_scores(table, prompts, shuffles, rng)
    for shuffled in shuffled_tables:
        values = _similarity_statistics(shuffled, prompts, chosen)
        total += values
        as_large += values >= observed - 1e-11
        as_small += values <= observed + 1e-11
        if progress:
            progress(1 / shuffles)
    p_value, p_below = (1 + as_large) / (1 + shuffles), (1 + as_small) / (1 + shuffles)
    return Dependence(STATISTICS[: len(observed)], observed, total / shuffles, p_value, p_below)


def _choose_pairs(prompts: Array, most: int, rng: np.random.Generator) -> Array:
    """List every pair of prompts if there are at most `most`, and else a random sample of that many.

    `prompts` is each leaderboard's number of prompts. The result has shape (2, leaderboards, pairs).
    """
    n = int(prompts.max())
    if n * (n - 1) // 2 <= most and (prompts == n).all() and n > 1:
        return np.repeat(np.array(np.triu_indices(n, 1))[:, None], len(prompts), axis=1)
    count, shape = np.maximum(prompts, 2)[:, None], (len(prompts), most)
    first = rng.integers(count, size=shape)
    return np.minimum([first, (first + rng.integers(1, count, size=shape)) % count], n - 1)


def _similarity_statistics(table: Array, prompts: Array, pairs: Array | None) -> Floats:
    """Compute STATISTICS for each leaderboard, or only the first two if `pairs` is None.

    The cosine and Hamming means use all pairs, and the others use `pairs`. A row of zeros has cosine and
    Jaccard similarity 0 to every row.
    """
    models, sums, all_pairs = table.shape[1], table.sum(axis=1, dtype=np.int32), prompts * (prompts - 1)
    scales = np.r_[0, 1 / np.sqrt(np.arange(1, models + 1))]
    units = table * scales[sums][:, None]
    direction, gram = units.sum(axis=2), (units @ units.swapaxes(1, 2)).reshape(len(table), -1)
    cosines = ratio([dot(direction, direction), dot(gram, gram)] - np.count_nonzero(sums, axis=1), all_pairs)
    if pairs is None:
        return cosines
    cells = pairs + table.shape[2] * np.arange(len(table))[:, None]
    first, second = sums.ravel()[cells]
    both = np.zeros(first.shape, dtype=np.int32)
    for start in range(0, models, 62):  # Count joint successes in bits, 62 models to an integer.
        part = table[:, start : start + 62]
        words = np.einsum("bmp,m->bp", part, 1 << np.arange(part.shape[1])).ravel()
        both += np.bitwise_count(words[cells[0]] & words[cells[1]])
    either = first + second - both
    values = []
    cosine, hamming = both * scales[first] * scales[second], 1 - (either - both) / models
    for similarity in (cosine, ratio(both, either), hamming):
        similarity.sort(axis=1)
        places = [int(np.ceil(share * similarity.shape[1])) - 1 for share in (0.75, 0.95)]
        values += [similarity.mean(axis=1), *similarity[:, places].T]
    model_totals = table.sum(axis=2)
    # The mean Hamming similarity over all pairs has a closed form, which replaces the sample's.
    values[6] = 1 - ratio(2 * dot(model_totals, prompts[:, None] - model_totals), models * all_pairs)
    return np.array([*cosines, *values[1:]])


def _shuffles_keeping_scores(
    table: Array, prompts: Array, shuffles: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield tables with each model's outcomes in a random order, and any padding left at the end.

    Each outcome rides in the lowest bit of a random key, since sorting those is the quickest shuffle.
    """
    last = (np.arange(table.shape[2]) >= prompts[:, None, None]) * np.uint32(2**32 - 2)
    for _ in range(shuffles):
        keys = rng.integers(2**31 - 1, size=table.shape, dtype=np.uint32) << 1 | last | table
        keys.sort(axis=2)
        yield (keys & 1).astype(bool)


def _shuffles_keeping_margins(table: Array, shuffles: int, rng: np.random.Generator) -> Iterator[Array]:
    """Yield random tables that keep each model's total and each prompt's. The same array is reused.

    Two chains of trades run out from the real table, which thus has a random place in one long chain. That
    makes the p-value exact however slowly the chain mixes (Besag and Clifford 1989).
    """
    restart, state = rng.integers(shuffles + 1, size=len(table)), table.copy()
    for step in range(shuffles):
        state[restart == step] = table[restart == step]
        for _ in range(_TRADE_ROUNDS):
            trade(state, rng)
        yield state


def trade(table: Array, rng: np.random.Generator) -> None:
    """Shuffle a table in place by one round of the curveball algorithm, which keeps both margins.

    The models pair off, and each pair redeals the prompts on which just one of the two succeeds.
    """
    leaderboards, models, prompts = table.shape
    order = rng.permuted(np.tile(np.arange(models), (leaderboards, 1)), axis=1)
    rows, half = np.arange(leaderboards)[:, None], models // 2
    firsts, seconds = order[:, :half], order[:, half : 2 * half]
    first = table[rows, firsts]
    differ = first ^ table[rows, seconds]
    cells = np.flatnonzero(differ)
    # A key is the pair of models, random bits, then the outcome, so one sort shuffles within every pair.
    keys = (cells // prompts) << 36 | rng.integers(2**35, size=len(cells)) << 1 | first.ravel()[cells]
    keys.sort()
    first.ravel()[cells] = keys & 1
    table[rows, firsts], table[rows, seconds] = first, first ^ differ
