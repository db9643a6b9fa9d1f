"""Rank a leaderboard's models, and find how far another mix of prompts would move them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from simkit.analyses.complete_cases import completed
from simkit.analyses.label_checks import label_warning
from simkit.analyses.rank import embeddings as embedding
from simkit.analyses.rank import failures, parts, reweighting
from simkit.analyses.rank.notes import moved_score_note, ranking_notes
from simkit.analyses.rank.ranked_board import RankedBoard, without_lone_benchmark
from simkit.analyses.result import Result
from simkit.core.arrays import Floats, Seed, generator
from simkit.core.errors import check_choice, check_number, check_whole, counted, listed
from simkit.core.interval import Interval
from simkit.core.leaderboard import Leaderboard, check_board
from simkit.core.memory import check_memory
from simkit.core.outcomes import Feature
from simkit.core.progress import Progress, part_of
from simkit.core.targets import Average, Target, check_question
from simkit.core.units import Units
from simkit.estimators.judge import Correction, corrected
from simkit.estimators.registry import difference
from simkit.io.weights import read_weights
from simkit.ranking import noise
from simkit.ranking.bounds import flip_shift, rank_bounds
from simkit.ranking.dependence import EXTENTS
from simkit.ranking.families import PairFamily
from simkit.ranking.pairs import all_pairs
from simkit.ranking.ranks import MEASURES, Spread, beats, ranks, spread
from simkit.ranking.schemes import EMBEDDED, SCHEMES, Reweighting

_MAX_DRAWN_SCORES = 50_000_000  # draws × models; a judgement, which holds a scheme's scores to 400 MB
_BYTES_PER_CELL = 56  # a low forecast of the working memory for one model on one prompt (docs/input.md)


@dataclass(frozen=True, eq=False)
class Ranking(Result):
    """The result of `rank`. docs/rank.md describes the columns of its tables.

    Attributes
    ----------
    models : DataFrame
        Each model's score, rank and simultaneous rank interval, and its best and worst rank under
        reweighting. The best model comes first. With gold labels these are of the corrected score, and the
        judge's own score and rank are beside them.
    pairs : DataFrame
        Each pair's difference, the least shift of weight that ties it, and its chance of reversing.
    noise : DataFrame
        One row: the share of pairs that random weights reverse, beside the share that noise explains.
    schemes, shifts : DataFrame
        How far scores and ranks move under each weighting scheme: overall, and for each model.
    rank_chances, flips : DataFrame
        Under each scheme, each model's chance of each rank, and each pair's chance of reversing.
    dependence : DataFrame
        Permutation tests of whether the same models pass and fail groups of prompts.
    failed_prompts, failed_clusters : DataFrame
        The prompts that over half of the models fail, and their count in each cluster.
    explanation, explained_prompts : DataFrame
        Whether prompts with similar embeddings have similar results: overall, and for each prompt. Both are
        empty if the prompts have neither text nor embeddings.
    notes : tuple of str
        What was assumed, left out or not proved.
    labelled : bool
        Whether the prompts have cluster labels. If not, each prompt is its own cluster.
    benchmarks : DataFrame or None
        For a suite, each model's score and rank in each benchmark, and in the average without it.
    crossed, crossed_flips, crossed_noise : DataFrame or None
        With a crossed factor: each model's score and rank under each value; the share of pairs that each
        value reverses, beside the share that noise explains; and one row that tests the two over all values.
    units : Units
        The scores' `bounds`, whether `lower_is_better`, and the `digits` that they are shown with.
    features : frozenset of str
        Which of "crossed", "benchmarks", "gold" and "unbounded" the results have.

    Examples
    --------
    >>> import pandas as pd
    >>> import simkit
    >>> scores = {"model": ["a"] * 4 + ["b"] * 4, "prompt_id": [1, 2, 3, 4] * 2}
    >>> board = simkit.read(pd.DataFrame(scores).assign(score=[1, 1, 1, 0, 1, 0, 0, 0]))
    >>> ranking = simkit.rank(board, draws=100, dependence="none")
    >>> ranking.pairs[["a", "b", "difference"]]
       a  b  difference
    0  a  b         0.5
    >>> ranking.failed_prompts["prompt_id"].tolist()
    ['4']
    """

    models: pd.DataFrame
    pairs: pd.DataFrame
    noise: pd.DataFrame
    schemes: pd.DataFrame
    shifts: pd.DataFrame
    rank_chances: pd.DataFrame
    flips: pd.DataFrame
    dependence: pd.DataFrame
    failed_prompts: pd.DataFrame
    failed_clusters: pd.DataFrame
    explanation: pd.DataFrame
    explained_prompts: pd.DataFrame
    notes: tuple[str, ...]
    labelled: bool
    benchmarks: pd.DataFrame | None = None
    crossed: pd.DataFrame | None = None
    crossed_flips: pd.DataFrame | None = None
    crossed_noise: pd.DataFrame | None = None
    units: Units = field(default_factory=Units)
    features: frozenset[Feature] = frozenset()


def rank(
    board: Leaderboard,
    *,
    target: Target = "new_clusters",
    average: Average = "micro",
    confidence_level: float = 0.95,
    max_ratio: float = 2.0,
    weights: str | os.PathLike[str] | Mapping[str, float] | None = None,
    encoding: str | None = None,
    incomplete: Literal["prompts", "models"] | None = None,
    concentration: float | None = None,
    draws: int = 10_000,
    dependence: Literal["none", "quick", "full"] = "quick",
    shuffles: int | None = None,
    time_limit: float = 20.0,
    embedder: str | os.PathLike[str] | None = None,
    embeddings: Any = None,
    rng: Seed = 0,
    progress: Progress | None = None,
) -> Ranking:
    """Rank models with simultaneous intervals, and find how the ranks move under other weights.

    A suite is ranked by its average, and weight moves between its benchmarks. With a crossed factor, the
    models are ranked under each value too. With gold labels, the corrected scores are ranked. If lower is
    better, rank 1 has the lowest score.

    Parameters
    ----------
    board : Leaderboard
        The results of 2 to 1,000 models, from `read`.
    target : {"new_clusters", "new_prompts", "these_prompts"}
        The population that the rank intervals speak for. All else describes the observed scores.
    average : {"micro", "macro"}
        Whether every prompt or every cluster counts the same in a score.
    confidence_level : float
        The chance that all the rank intervals hold at once.
    max_ratio : float
        The best and worst rank keep each cluster's or benchmark's weight within this factor of today's.
    weights : path or mapping, optional
        A weighting of your own: a file of cluster or prompt weights, or a mapping from clusters to weights.
        For a suite, either one weights the benchmarks.
    encoding : str, optional
        The encoding of the file of weights, as in `read`.
    incomplete : {"prompts", "models"}, optional
        What to drop when results are missing. By default prompts are dropped, and it is an error if over a
        fifth would go, or over a fifth of a benchmark's. A model that lacks a whole benchmark is left out.
    concentration : float, optional
        The sum of the Dirichlet parameters of the random weights of clusters or benchmarks; by default
        their number. A higher value keeps them nearer to the observed weights.
    draws : int
        The number of weightings for each random scheme.
    dependence : {"none", "quick", "full"}
        Whether to skip the dependence test, to take its two cosine means, or to take all its statistics.
    shuffles : int, optional
        The number of shuffles for each permutation test; by default 999, or fewer on large leaderboards.
    time_limit : float
        The seconds allowed for proving all the best and worst ranks.
    embedder, embeddings : optional
        As in `cluster`. By default TF-IDF is used if every prompt has text; ``embedder="none"`` prevents it.
    rng : int or numpy.random.Generator
        The source of the random weights and shuffles.
    progress : callable, optional
        Called with each further share of the work that is done.

    Returns
    -------
    Ranking
        The tables that ``simkit rank`` writes.

    Examples
    --------
    Model a leads on these prompts, but two clusters cannot show that it leads on others. Doubling the weight
    of one cluster is enough to put it second.

    >>> import pandas as pd
    >>> import simkit
    >>> results = pd.DataFrame({
    ...     "model": ["a"] * 6 + ["b"] * 6,
    ...     "prompt_id": [1, 2, 3, 4, 5, 6] * 2,
    ...     "cluster": (["law"] * 3 + ["maths"] * 3) * 2,
    ...     "score": [1, 1, 1, 0, 0, 1] + [0, 0, 0, 1, 1, 1],
    ... })
    >>> ranking = simkit.rank(simkit.read(results), draws=100, dependence="none")
    >>> ranking.models[["model", "rank", "rank_low", "rank_high", "best_rank", "worst_rank"]]
      model  rank  rank_low  rank_high  best_rank  worst_rank
    0     a     1         1          2          1           2
    1     b     2         1          2          1           2
    """
    check_board(board)
    question = check_question(target, average, confidence_level)
    check_number("max_ratio", max_ratio, 1, 1e6)
    time_limit = check_number("time_limit", 1e9 if time_limit == np.inf else time_limit, 0)
    check_choice("choice for dependence", dependence, EXTENTS)
    concentration = None if concentration is None else check_number("concentration", concentration, 1e-3, 1e9)
    shuffles = None if shuffles is None else check_whole("shuffles", shuffles, 1, 10**6)
    notes: list[str] = []
    as_read = without_lone_benchmark(board)
    user_weights = None if weights is None else read_weights(weights, as_read, encoding, notes)
    complete = completed(as_read, incomplete)
    ranked = RankedBoard.of(complete, average)
    notes += [*moved_score_note(as_read, ranked), *label_warning(complete, "ranking")]
    board = ranked.board
    del complete  # the sorted copy takes its place in memory
    draws = check_whole("draws", draws, 2, _MAX_DRAWN_SCORES // len(board.models))
    shuffles = shuffles or failures.default_shuffles(board)
    schemes = reweighting.schemes_for(ranked)
    random_scheme = next(scheme for scheme in schemes if scheme.startswith("dirichlet"))
    _check_fits(ranked, draws, random_scheme)
    vectors = embedding.embed_if_possible(as_read, embedder, embeddings, notes, part_of(progress, 0.2))
    advance = part_of(progress, 0.2 if vectors else 1)
    # Each step has a random stream of its own. A new step spawns from one, so that the others keep theirs.
    steps = [*SCHEMES, "groups", "noise", "dependence", "explanation"]
    streams = dict(zip(steps, generator(rng).spawn(len(steps)), strict=True))
    streams["dirichlet_benchmarks"], streams["pooled"], streams["crossed"] = streams["noise"].spawn(3)

    scores, mixes = ranked.scores, Reweighting(ranked.outcomes[None], average, streams["groups"])
    spreads = {}
    if user_weights is not None:
        spreads["weights"] = spread(scores, reweighting.weighted_scores(ranked, user_weights))
    for scheme in schemes:
        mixed = reweighting.corrected_for(scheme, ranked, streams["groups"]) or mixes
        spreads[scheme] = spread(scores, mixed.scores(scheme, draws, streams[scheme], concentration)[0])
        advance(0.3 / len(schemes))
    if (exact := reweighting.exact_beat_chances(ranked.judged, average)) is not None:
        spreads["dirichlet_prompts"] = replace(spreads["dirichlet_prompts"], beat_chances=exact)
    explanation = pd.DataFrame(columns=embedding.EXPLANATION_COLUMNS)
    explained_prompts = pd.DataFrame(columns=embedding.EXPLAINED_PROMPT_COLUMNS)
    if vectors:
        with embedding.skip_if_out_of_memory(vectors.requested, notes):
            rate, stream = round(1 - confidence_level, 12), streams["explanation"]
            explanation, explained_prompts, macro_scores = embedding.explain_by_embeddings(
                ranked, vectors, rate, shuffles, stream, part_of(progress, 0.6)
            )
            spreads[EMBEDDED] = spread(scores, macro_scores)

    tested_pairs = all_pairs(board.outcomes, partial(difference, **question))
    models = _models_table(
        ranked, tested_pairs, mixes, question, max_ratio, time_limit, part_of(advance, 0.2)
    )
    null, alpha_sum = None, np.nan
    if random_scheme != "dirichlet_prompts":
        alphas = mixes.dirichlet_alphas(concentration)[0]
        null, alpha_sum = _noise_flips(ranked, alphas, streams["noise"], notes), float(alphas.sum())
    tests = pd.DataFrame(columns=failures.DEPENDENCE_COLUMNS)
    if dependence != "none" and len(ranked.prompt_ids) > 1 and ranked.has_range:
        tests = failures.dependence_table(
            ranked.by_prompt, dependence == "full", shuffles, streams["dependence"], part_of(advance, 0.5)
        )
    by_part = parts.crossed_tables(ranked, shuffles, streams["crossed"]) if board.crossed else {}
    if board.crossed and not by_part:
        notes.append("No benchmark has two crossed values, so the ranking cannot be compared between them.")
    if board.benchmarks:
        by_part["benchmarks"] = parts.benchmarks_table(ranked, spreads["leave_one_out"].scores, question)
    return Ranking(
        models,
        _pairs_table(ranked, models["score"].to_numpy(), mixes, spreads[random_scheme], null),
        _noise_table(random_scheme, spreads[random_scheme], null, alpha_sum),
        reweighting.schemes_table(spreads, ranked),
        reweighting.shifts_table(spreads, ranked),
        *reweighting.chance_tables(spreads, ranked.names, scores, exact_prompt_flips=exact is not None),
        tests,
        *failures.failure_tables(ranked),
        explanation,
        explained_prompts,
        (*board.notes, *notes, *ranking_notes(ranked, models, tested_pairs, len(tests) > 0)),
        board.clusters is not None,
        **by_part,
        units=as_read.units,
        features=board.outcomes.features,
    )


def _check_fits(ranked: RankedBoard, draws: int, random_scheme: str) -> None:
    """Refuse a ranking if the random schemes' draws and the largest other step cannot be held together."""
    models, prompts = ranked.board.outcomes.shape
    largest_step, random_schemes = _BYTES_PER_CELL * models * prompts, 1
    if random_scheme != "dirichlet_prompts":
        largest_step = max(largest_step, noise.bytes_needed(ranked.board.outcomes, ranked.average))
        random_schemes = 2
    check_memory(
        largest_step + random_schemes * 8 * draws * (models + len(MEASURES)),
        f"ranking {models:,} models on {counted(prompts, 'prompt')} with {draws:,} draws",
        "choose fewer models with --model, keep fewer prompts or clusters, or give fewer --draws",
    )


def _noise_flips(
    ranked: RankedBoard, alphas: Floats, rng: np.random.Generator, notes: list[str]
) -> noise.NoiseFlips | None:
    """Find how often noise alone would flip pairs, or else add a note if gold labels stand in the way."""
    judged, average = ranked.judged, ranked.average
    between_labelled_clusters = judged.gold is not None and not ranked.board.benchmarks
    if between_labelled_clusters and Correction.of(judged, average).by_whole_clusters.any():
        notes.append(
            "The gold labels cover whole clusters, so their noise cannot be told from the models' strengths "
            "by cluster, and the flips are not set against noise."
        )
        return None
    return noise.noise_flips(ranked.outcomes, average, ranked.scale.bounds, alphas, rng)


def _models_table(
    ranked: RankedBoard,
    pairs: Interval,
    mixes: Reweighting,
    question: dict[str, Any],
    max_ratio: float,
    seconds: float,
    progress: Progress,
) -> pd.DataFrame:
    """Tabulate each model's rank, its interval, and its limits under reweighting.

    `pairs` are the differences in the scores' own units, and `seconds` is the time for proving the limits.
    """
    board, average = ranked.board, ranked.average
    outcomes = board.outcomes
    family = PairFamily(outcomes, pairs, question["target"], average)
    low, high = family.rank_limits(question["confidence_level"], board.units.sign)
    bounds = rank_bounds(mixes.means[0], mixes.shares[0], max_ratio, seconds, progress, ranked.scores)
    columns = {
        "model": board.models,
        "score": corrected(outcomes, average).mean(average),
        "rank": ranks(ranked.scores),
        "rank_low": low,
        "rank_high": high,
        "best_rank": bounds.ranks[0],
        "worst_rank": bounds.ranks[1],
        "best_proved": bounds.proved[0],
        "worst_proved": bounds.proved[1],
        **question,
        "max_ratio": float(max_ratio),
        "prompts": len(ranked.prompt_ids),
        "clusters": sum(int(part.summary.clusters.max()) for part in outcomes.by_benchmark),
    }
    if board.benchmarks:
        columns["benchmarks"] = len(board.benchmarks)
    if board.crossed:
        columns |= {"crossed_values": len(board.crossed), "cells": len(board.prompt_ids)}
    if outcomes.gold is not None:
        columns["labels"] = np.isfinite(outcomes.gold).sum(axis=1)
        columns |= {"judge_score": outcomes.mean(average), "judge_rank": ranks(ranked.judged.mean(average))}
    if board.lower_is_better:
        columns["lower_is_better"] = True
    return pd.DataFrame(columns)


def _pairs_table(
    ranked: RankedBoard, scores: Floats, mixes: Reweighting, random: Spread, null: noise.NoiseFlips | None
) -> pd.DataFrame:
    """Tabulate what would tie each pair, and its chance of reversing under random weights and the null.

    `scores` are in their own units, so the better model's difference is negative if lower is better.
    """
    means, shares, groups = mixes.means[0], mixes.shares[0], ranked.groups
    first, second = np.triu_indices(len(scores), 1)
    shifts = [flip_shift(means[a] - means[b], shares) for a, b in zip(first, second, strict=True)]
    untied = beats(ranked.scores)[first, second]
    by_noise = null.beat_chances[second, first] if null else np.nan
    columns = {
        "a": ranked.names[first],
        "b": ranked.names[second],
        "difference": scores[first] - scores[second],
        "flip_shift": [shift for shift, _, _ in shifts],
        "flip_from": [listed((groups[i] for i in givers), 20) or None for _, givers, _ in shifts],
        "flip_to": [groups[taker] if len(givers) else None for _, givers, taker in shifts],
        "flip_probability": np.where(untied, random.beat_chances[second, first], np.nan),
        "noise_flip_probability": np.where(untied, by_noise, np.nan),
    }
    return pd.DataFrame(columns)


def _noise_table(
    scheme: str, random: Spread, null: noise.NoiseFlips | None, concentration: float
) -> pd.DataFrame:
    """Set the share of pairs that random weights reverse beside the share under sampling noise alone."""
    real = pd.Series(random.measures["flip_rate"])
    simulated = pd.Series(null.flip_rates if null else [np.nan])
    row = {
        "scheme": scheme,
        "concentration": concentration,
        "weightings": len(real),
        "flip_rate": real.mean(),
        "flip_rate_mcse": real.sem(),
        "noise_flip_rate": simulated.mean(),
        "noise_flip_rate_mcse": simulated.sem(),
        "p_value": null.p_value if null else np.nan,
    }
    return pd.DataFrame([row])
