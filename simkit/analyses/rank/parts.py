"""Tables of the ranking in parts of the results: in each benchmark, and under each crossed value."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.rank.ranked_board import RankedBoard
from simkit.core.arrays import Floats
from simkit.estimators.registry import interval
from simkit.ranking.crossed import CrossedMoves, crossed_moves, net_overtaken
from simkit.ranking.ranks import TIE, ranks

NOISE_RANGE = 0.95  # the share of the shuffles between noise_low and noise_high


def benchmarks_table(ranked: RankedBoard, left_out: Floats, question: dict[str, Any]) -> pd.DataFrame:
    """Tabulate each model's score and rank in each benchmark, and in the average of the others.

    `left_out` holds the (benchmarks, models) scores without each benchmark, on the ranking scale.
    """
    board, tables = ranked.board, []
    for name, part, others in zip(ranked.groups, board.outcomes.by_benchmark, left_out, strict=True):
        limits = interval(part, **question)
        scores = (limits.estimate - ranked.scale.origin) / ranked.scale.unit
        columns = {
            "model": board.models,
            "benchmark": name,
            "estimate": limits.estimate,
            "low": limits.low,
            "high": limits.high,
            "rank": ranks(scores),
            "score_without": ranked.in_own_units(others),
            "rank_without": ranks(others),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables).sort_index(kind="stable", ignore_index=True)


def crossed_tables(ranked: RankedBoard, shuffles: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Build the tables `crossed`, `crossed_flips` and `crossed_noise`, or none if no value has a rival."""
    board, scores, flips = ranked.board, [], []
    found = crossed_moves(ranked.outcomes, ranked.average, shuffles, rng)
    found = {benchmark: moves for benchmark, moves in found.items() if len(moves.values) > 1}
    if not found:
        return {}
    for number, moves in found.items():
        benchmark = None if number is None else ranked.groups[number]
        names, places = np.array(board.crossed, dtype=object)[moves.values], ranks(moves.scores)
        columns = {
            "benchmark": benchmark,
            "crossed": np.repeat(names, len(board.models)),
            "model": np.tile(ranked.names, len(names)),
            "score": ranked.in_own_units(moves.scores).ravel(),
            "rank": places.ravel(),
            "rank_shift": (places - ranks(moves.reference)).ravel(),
            "overtaken": np.ravel([net_overtaken(moves.reference, own) for own in moves.scores]),
        }
        scores.append(pd.DataFrame(columns))
        flips.append(pd.DataFrame({"benchmark": benchmark, "crossed": names, **_flip_columns(moves)}))
    return {
        "crossed": pd.concat(scores, ignore_index=True),
        "crossed_flips": pd.concat(flips, ignore_index=True),
        "crossed_noise": _noise_row(list(found.values()), float(np.abs(ranked.scale.unit))),
    }


def _flip_columns(moves: CrossedMoves) -> dict[str, Any]:
    """Set each value's share of reversed pairs beside that share's mean and range in the shuffles."""
    shuffled = pd.DataFrame(moves.flip_rates[1:])
    return {
        "new_leader": moves.leader_changes[0] > 0,
        "flip_rate": moves.flip_rates[0],
        "noise_flip_rate": shuffled.mean(),
        "noise_flip_rate_mcse": shuffled.sem(),
        "noise_low": shuffled.quantile((1 - NOISE_RANGE) / 2),
        "noise_high": shuffled.quantile((1 + NOISE_RANGE) / 2),
    }


def _noise_row(found: list[CrossedMoves], unit: float) -> pd.DataFrame:
    """Average the moves over all the values, and test whether the reversals are larger than in the shuffles.

    `unit` is that of the ranking scale. There is no test if some of the rankings could not be shuffled.
    """
    rows = min(len(moves.flip_rates) for moves in found)

    def mean_over_values(arrays: Iterable[Floats]) -> "pd.Series[float]":
        return pd.DataFrame(np.hstack([each[:rows] for each in arrays])).mean(axis=1)

    sizes = mean_over_values(moves.flip_sizes for moves in found)
    row: dict[str, Any] = {"values": sum(len(moves.values) for moves in found), "shuffles": rows - 1}
    for name, means in (
        ("flip_rate", mean_over_values(moves.flip_rates for moves in found)),
        ("flip_size", unit * sizes),
        ("leader_changes", mean_over_values(moves.leader_changes for moves in found)),
    ):
        row |= {name: means[0], f"noise_{name}": means[1:].mean(), f"noise_{name}_mcse": means[1:].sem()}
    tested = rows > 1 and not np.isnan(sizes[0])
    return pd.DataFrame([row | {"p_value": (sizes >= sizes[0] - TIE).mean() if tested else np.nan}])
