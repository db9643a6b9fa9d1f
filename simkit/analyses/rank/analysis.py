"""Rank a leaderboard's models, and find how far another mix of prompts would move them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from simkit.analyses.complete_cases import completed
from simkit.analyses.rank import embeddings as embedding
from simkit.analyses.rank import failures, reweighting
from simkit.analyses.result import Result
from simkit.core.arrays import Floats, Seed, generator
from simkit.core.errors import InputError, check_choice, check_number, check_whole, counted, listed
from simkit.core.leaderboard import Leaderboard, check_board
from simkit.core.memory import check_memory
from simkit.core.outcomes import Outcomes
from simkit.core.progress import Progress, part_of
from simkit.core.targets import Average, Target, check_question
from simkit.estimators.registry import difference
from simkit.io.weights import read_weights
from simkit.ranking import noise
from simkit.ranking.bounds import flip_shift, rank_bounds
from simkit.ranking.dependence import EXTENTS
from simkit.ranking.pairs import all_pairs, rank_intervals
from simkit.ranking.ranks import MEASURES, Spread, beats, ranks, spread
from simkit.ranking.schemes import EMBEDDED, NEED_CLUSTERS, SCHEMES, Reweighting

_MAX_MODELS = 1000  # a judgement: the tables of pairs grow as the square of this
_MAX_DRAWN_SCORES = 50_000_000  # draws × models; a judgement, which holds a scheme's scores to 400 MB
_BYTES_PER_CELL = 56  # a low forecast of the working memory for one model on one prompt (docs/input.md)


@dataclass(frozen=True, eq=False)
class Ranking(Result):
    """The result of `rank`. docs/rank.md describes the columns of its tables.

    Attributes
    ----------
    models : DataFrame
        Each model's score, rank and simultaneous rank interval, and its best and worst rank under
        reweighting. The best model comes first.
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
        The best and worst rank keep each cluster's weight within this factor of its weight in `average`.
    weights : path or mapping, optional
        A weighting of your own: a file of cluster or prompt weights, or a mapping from clusters to weights.
    encoding : str, optional
        The encoding of the file of weights, as in `read`.
    incomplete : {"prompts", "models"}, optional
        What to drop when results are missing. By default prompts are dropped, and it is an error if over a
        fifth would go.
    concentration : float, optional
        The sum of the Dirichlet parameters of the random cluster weights; by default the number of clusters.
        A higher value keeps them nearer to the observed weights.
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
    user_weights = None if weights is None else read_weights(weights, board, encoding, notes)
    as_read, board = board, _sort_board(completed(board, incomplete), average)
    draws = check_whole("draws", draws, 2, _MAX_DRAWN_SCORES // len(board.models))
    shuffles = shuffles or failures.default_shuffles(board)
    clustered = 1 < board.outcomes.layout.count < len(board.prompt_ids)
    _check_fits(board.outcomes, average, draws, clustered)
    vectors = embedding.embed_if_possible(as_read, embedder, embeddings, notes, part_of(progress, 0.2))
    advance = part_of(progress, 0.2 if vectors else 1)
    # Each step has a random stream of its own. Add a new step last, so that the others keep theirs.
    steps = [*SCHEMES, "groups", "noise", "dependence", "explanation"]
    streams = dict(zip(steps, generator(rng).spawn(len(steps)), strict=True))

    outcomes, names = board.outcomes, np.array(board.models, dtype=object)
    scores, mixes = outcomes.mean(average), Reweighting(outcomes[None], average, streams["groups"])
    spreads = {}
    if user_weights is not None:
        spreads["weights"] = spread(scores, reweighting.weighted_scores(board, user_weights))
    for scheme in SCHEMES:
        if clustered or scheme not in NEED_CLUSTERS:
            spreads[scheme] = spread(scores, mixes.scores(scheme, draws, streams[scheme], concentration)[0])
        advance(0.3 / len(SCHEMES))
    if (exact := reweighting.exact_beat_chances(outcomes, average)) is not None:
        spreads["dirichlet_prompts"] = replace(spreads["dirichlet_prompts"], beat_chances=exact)
    explanation = pd.DataFrame(columns=embedding.EXPLANATION_COLUMNS)
    explained_prompts = pd.DataFrame(columns=embedding.EXPLAINED_PROMPT_COLUMNS)
    if vectors:
        with embedding.skip_if_out_of_memory(vectors.requested, notes):
            rate, stream = round(1 - confidence_level, 12), streams["explanation"]
            explanation, explained_prompts, macro_scores = embedding.explain_by_embeddings(
                board, vectors, rate, shuffles, stream, part_of(progress, 0.6)
            )
            spreads[EMBEDDED] = spread(scores, macro_scores)

    models = _models_table(board, mixes.shares[0], question, max_ratio, time_limit, part_of(advance, 0.2))
    random_scheme, null, alpha_sum = "dirichlet_prompts", None, np.nan
    if clustered:
        alphas = mixes.dirichlet_alphas(concentration)[0]
        random_scheme, alpha_sum = "dirichlet_clusters", float(alphas.sum())
        null = noise.noise_flips(outcomes, mixes.shares[0], alphas, streams["noise"])
    tests = pd.DataFrame(columns=failures.DEPENDENCE_COLUMNS)
    if dependence != "none" and len(board.prompt_ids) > 1:
        tests = failures.dependence_table(
            board, dependence == "full", shuffles, streams["dependence"], part_of(advance, 0.5)
        )
    return Ranking(
        models,
        _pairs_table(board, scores, mixes.shares[0], spreads[random_scheme], null),
        _noise_table(random_scheme, spreads[random_scheme], null, alpha_sum),
        reweighting.schemes_table(spreads),
        reweighting.shifts_table(spreads, names, scores),
        *reweighting.chance_tables(spreads, names, scores, exact_prompt_flips=exact is not None),
        tests,
        *failures.failure_tables(board),
        explanation,
        explained_prompts,
        (*board.notes, *notes, *_ranking_notes(board, models, target, len(tests) > 0)),
        board.clusters is not None,
    )


def _check_fits(outcomes: Outcomes, average: Average, draws: int, clustered: bool) -> None:
    """Refuse a ranking if the random schemes' draws and the largest other step cannot be held together."""
    models, prompts = outcomes.shape
    largest_step, random_schemes = _BYTES_PER_CELL * models * prompts, 1
    if clustered:
        shares = np.atleast_2d(outcomes.weighted(average).shares)[0]
        largest_step, random_schemes = max(largest_step, noise.bytes_needed(outcomes, shares)), 2
    check_memory(
        largest_step + random_schemes * 8 * draws * (models + len(MEASURES)),
        f"ranking {models:,} models on {counted(prompts, 'prompt')} with {draws:,} draws",
        "choose fewer models with --model, keep fewer prompts or clusters, or give fewer --draws",
    )


def _sort_board(board: Leaderboard, average: Average) -> Leaderboard:
    """Sort models best first and prompts by id, so that no result depends on the order of a file's rows."""
    if not 2 <= len(board.models) <= _MAX_MODELS:
        raise InputError(
            f"cannot rank {counted(len(board.models), 'model')} ({listed(board.models, 3)}): "
            f"give complete results for 2 to {_MAX_MODELS:,}"
        )
    places = ranks(board.outcomes.mean(average))
    models = sorted(range(len(places)), key=lambda i: (places[i], board.models[i]))
    prompts = np.argsort(np.array(board.prompt_ids, dtype=object))
    outcomes = board.outcomes[models].take(prompts)
    return replace(
        board,
        outcomes=outcomes.replace(clusters=None) if board.clusters is None else outcomes,
        models=tuple(board.models[i] for i in models),
        missing=tuple(board.missing[i] for i in models),
        prompt_ids=tuple(board.prompt_ids[i] for i in prompts),
    )


def _models_table(
    board: Leaderboard,
    shares: Floats,
    question: dict[str, Any],
    max_ratio: float,
    seconds: float,
    progress: Progress,
) -> pd.DataFrame:
    """Tabulate each model's rank, its interval, and its limits under reweighting.

    `shares` are the clusters' observed weights, and `seconds` is the time allowed for proving the limits.
    """
    outcomes = board.outcomes
    scores = outcomes.mean(question["average"])
    pairs = all_pairs(outcomes, partial(difference, **question))
    low, high = rank_intervals(pairs, len(scores), question["confidence_level"])
    bounds = rank_bounds(outcomes.summary.means, shares, max_ratio, seconds, progress, scores)
    columns = {
        "model": board.models,
        "score": scores,
        "rank": ranks(scores),
        "rank_low": low,
        "rank_high": high,
        "best_rank": bounds.ranks[0],
        "worst_rank": bounds.ranks[1],
        "best_proved": bounds.proved[0],
        "worst_proved": bounds.proved[1],
        **question,
        "max_ratio": float(max_ratio),
        "prompts": len(board.prompt_ids),
        "clusters": len(shares),
    }
    return pd.DataFrame(columns)


def _pairs_table(
    board: Leaderboard, scores: Floats, shares: Floats, random: Spread, null: noise.NoiseFlips | None
) -> pd.DataFrame:
    """Tabulate what would tie each pair, and its chance of reversing under random weights and the null."""
    means, units = board.outcomes.summary.means, board.clusters or board.prompt_ids
    first, second = np.triu_indices(len(scores), 1)
    shifts = [flip_shift(means[a] - means[b], shares) for a, b in zip(first, second, strict=True)]
    untied = beats(scores)[first, second]
    by_noise = null.beat_chances[second, first] if null else np.nan
    columns = {
        "a": np.array(board.models, dtype=object)[first],
        "b": np.array(board.models, dtype=object)[second],
        "difference": scores[first] - scores[second],
        "flip_shift": [shift for shift, _, _ in shifts],
        "flip_from": [listed((units[i] for i in givers), 20) or None for _, givers, _ in shifts],
        "flip_to": [units[taker] if len(givers) else None for _, givers, taker in shifts],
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


def _ranking_notes(
    board: Leaderboard, models: pd.DataFrame, target: Target, dependence_tested: bool
) -> Iterator[str]:
    """Note a single cluster, rank limits that were not proved, and how fractional scores were treated."""
    if board.outcomes.layout.count == 1:
        yield "There is one cluster, so no weight can move between clusters."
        if target == "new_clusters":
            yield "Rank intervals for new_clusters need at least 2 clusters: try --target new_prompts."
    if unproved := int((~models[["best_proved", "worst_proved"]]).to_numpy().sum()):
        yield (
            f"Not proved in the time limit: {counted(unproved, 'best or worst rank')}. Each is a limit that "
            "cannot be passed, but may not be reached. Give a higher --time-limit."
        )
    if (board.outcomes.scores % 1).any():
        drawn = " Its dependence test draws one outcome for each score." if dependence_tested else ""
        yield f"In the report's common failures, a score below 0.5 is a failure.{drawn}"
