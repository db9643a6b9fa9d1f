"""Tables of what each weighting scheme does to the scores and ranks of one complete leaderboard."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from simkit.analyses.rank.ranked_board import RankedBoard, by_prompt
from simkit.analyses.result import stacked
from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError, listed
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.estimators.judge import corrected
from simkit.io.weights import Weights
from simkit.ranking.ranks import Spread, beats, ranks
from simkit.ranking.schemes import (
    BETWEEN_BENCHMARKS,
    BY_SIMILAR_ROWS,
    NEED_CLUSTERS,
    RANDOM,
    SCHEMES,
    Reweighting,
    group_scores,
)

_AVERAGE_OF_SCHEME: dict[str, Average] = {"micro": "micro", "pooled": "micro", "macro": "macro"}


def schemes_for(ranked: RankedBoard, slow_too: bool) -> list[str]:
    """List the built-in schemes that apply to a leaderboard. Its first random one gives the flips.

    The slow ones weight single prompts. Where there is no other random scheme, dirichlet_prompts stays.
    """
    schemes = [scheme for scheme in SCHEMES if ranked.has_clusters or scheme not in NEED_CLUSTERS]
    if ranked.board.benchmarks:
        averages = ["micro", "macro"] if ranked.has_clusters else ["micro"]
        schemes = [*averages, *BETWEEN_BENCHMARKS, "dirichlet_prompts", *BY_SIMILAR_ROWS]
    if not slow_too and (ranked.board.benchmarks or ranked.has_clusters):
        schemes.remove("dirichlet_prompts")
    groups_rows = slow_too and ranked.has_range and ranked.judged.gold is None
    return [scheme for scheme in schemes if groups_rows or scheme not in BY_SIMILAR_ROWS]


def corrected_for(scheme: str, ranked: RankedBoard, rng: np.random.Generator) -> Reweighting | None:
    """Correct the judge's scores afresh for a scheme that is another average, or else return None.

    The scheme's scores are then those that `rank` gives under that average.
    """
    average = _AVERAGE_OF_SCHEME.get(scheme, ranked.average)
    if ranked.judged.gold is None or average == ranked.average:
        return None
    return Reweighting(corrected(ranked.judged, average)[None], average, rng)


def why_not_weighted(ranked: RankedBoard, weights: Weights) -> str:
    """Say if the table lacks a cluster that has weight, or every such prompt. Otherwise return ""."""
    if not (weighted := [name for name, value in weights.values.items() if value]):
        raise InputError("every weight is 0: give at least one that is above 0")
    if weights.unit == "prompt":
        has_none = set(ranked.prompt_ids).isdisjoint(weighted)
        return "no complete prompt has a weight above 0: choose other models with --model" if has_none else ""
    if gone := sorted(set(weighted) - set(ranked.groups)):
        return f"no complete prompt is left in {listed(gone, 3)}: weight it 0, or choose models with --model"
    return ""


def weighted_scores(ranked: RankedBoard, weights: Weights) -> Floats:
    """Score the models by a user's weights, as (1, models) on the ranking scale.

    A cluster's prompts share its weight equally, and so do a prompt's cells.
    """
    if weights.unit == "prompt":
        names = ranked.prompt_ids
        table = by_prompt(replace(ranked.board, outcomes=ranked.outcomes)).outcomes.scores
    else:
        names, table = ranked.groups, group_scores(ranked.outcomes, ranked.average)[0]
    values = np.array([weights.values[name] for name in names])
    values /= values.max()
    return np.asarray(table @ values / values.sum())[None]


def exact_beat_chances(outcomes: Outcomes, average: Average) -> Floats | None:
    """Compute each model's chance of beating each other under prompt weights that are uniform on the simplex.

    If A alone passes a prompts and B alone passes b, then P(A > B) = P(Beta(a, b) > ½). That needs 0/1 scores
    of equal weight in the average, in one benchmark, without a crossed factor or gold; otherwise the
    result is None.
    """
    scores = outcomes.scores
    if outcomes.features or np.ptp(outcomes.weights(average)[0]) > 1e-15 or (scores % 1).any():
        return None
    wins = scores @ (1 - scores).T
    chances = np.where(wins.T > 0, special.betainc(np.maximum(wins.T, 1), np.maximum(wins, 1), 0.5), 1)
    return np.where(wins > 0, chances, 0)


def schemes_table(spreads: Mapping[str, Spread], ranked: RankedBoard) -> pd.DataFrame:
    """Average each measure over a scheme's weightings, with a Monte Carlo SE where those are random."""
    rows = []
    for scheme, spread in spreads.items():
        measures = pd.DataFrame(spread.measures)
        measures[["mean_score_shift", "max_score_shift"]] *= np.abs(ranked.scale.unit)
        errors = (measures.sem() * (scheme in RANDOM)).where(measures.count() != 1, 0).add_suffix("_mcse")
        rows.append({"scheme": scheme, "weightings": len(measures), **measures.mean(), **errors})
    return pd.DataFrame(rows)


def shifts_table(spreads: Mapping[str, Spread], ranked: RankedBoard) -> pd.DataFrame:
    """Tabulate each model's score, in its own units, and rank under each scheme, and their shifts."""
    parts, places = [], np.arange(1, len(ranked.names) + 1)
    for scheme, spread in spreads.items():
        scores, rank = ranked.in_own_units(spread.scores), spread.rank_chances @ places
        score = scores.mean(axis=0)
        columns = {
            "scheme": scheme,
            "model": ranked.names,
            "score": score,
            "score_shift": score - ranked.in_own_units(ranked.scores),
            "score_sd": scores.std(axis=0),
            "score_min": scores.min(axis=0),
            "score_max": scores.max(axis=0),
            "rank": rank,
            "rank_shift": rank - ranks(ranked.scores),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def chance_tables(
    spreads: Mapping[str, Spread], models: Array, reference: Floats, *, exact_prompt_flips: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Tabulate each model's chance of each rank, and each pair's chance of reversing, without those of 0.

    `exact_prompt_flips` says that the pairs' chances under dirichlet_prompts have no Monte Carlo error.
    """
    placed, flipped = {}, {}
    for scheme, spread in spreads.items():
        draws = len(spread.scores) if scheme in RANDOM else np.inf
        model, rank = np.nonzero(spread.rank_chances)
        chances = spread.rank_chances[model, rank]
        placed[scheme] = _chance_rows(chances, draws, model=models[model], rank=rank + 1)
        a, b = np.nonzero(beats(reference) & (spread.beat_chances.T > 1e-12))
        draws = np.inf if exact_prompt_flips and scheme == "dirichlet_prompts" else draws
        flipped[scheme] = _chance_rows(spread.beat_chances[b, a], draws, a=models[a], b=models[b])
    return stacked(placed, "scheme"), stacked(flipped, "scheme")


def _chance_rows(chances: Floats, draws: float, **keys: Array) -> pd.DataFrame:
    """Tabulate chances with their binomial Monte Carlo SEs. `draws` is infinite for exact chances."""
    errors = np.sqrt(chances * (1 - chances) / draws)
    return pd.DataFrame({**keys, "probability": chances, "probability_mcse": errors})
