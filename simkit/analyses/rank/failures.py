"""Tables of what the models of a complete leaderboard get wrong together."""

import numpy as np
import pandas as pd

from simkit.analyses.rank.ranked_board import RankedBoard
from simkit.analyses.result import stacked
from simkit.core.arrays import Array
from simkit.core.leaderboard import Leaderboard
from simkit.core.progress import Progress, part_of
from simkit.ranking.dependence import NULLS, dependence, one_generation

_SAMPLED_PAIRS = 500_000  # of prompts, for the statistics that need each pair's similarity; a judgement
_TEST_COLUMNS = ["observed", "expected", "p_value", "p_below"]
DEPENDENCE_COLUMNS = ["null", "statistic", *_TEST_COLUMNS, "shuffles"]
_SHUFFLES_UP_TO_CELLS = {100_000: 999, 2_000_000: 199, np.inf: 99}  # a judgement, to keep large tables quick


def default_shuffles(board: Leaderboard) -> int:
    """Choose the number of shuffles for a permutation test: fewer, the more results there are."""
    cells = len(board.models) * len(board.prompt_ids)
    return next(shuffles for limit, shuffles in _SHUFFLES_UP_TO_CELLS.items() if cells <= limit)


def dependence_table(
    board: Leaderboard, full: bool, shuffles: int, rng: np.random.Generator, progress: Progress
) -> pd.DataFrame:
    """Test under each null whether prompts' rows of successes are more alike than in shuffled tables.

    `full` adds the statistics that are computed on a sample of the pairs of prompts.
    """
    table, parts = one_generation(board.outcomes.scores, rng)[None], {}
    present = np.ones((1, table.shape[-1]), dtype=bool)
    pairs = _SAMPLED_PAIRS if full else 0
    for null in NULLS:
        test = dependence(table, present, null, shuffles, rng, pairs, part_of(progress, 1 / len(NULLS)))
        columns = {name: getattr(test, name)[:, 0] for name in _TEST_COLUMNS}
        parts[null] = pd.DataFrame({"statistic": test.statistics, **columns, "shuffles": shuffles})
    return stacked(parts, "null")


def failure_tables(ranked: RankedBoard) -> tuple[pd.DataFrame, pd.DataFrame]:
    """List the prompts that over half of the models fail, hardest first, and count them in each cluster.

    A model fails a prompt if it scores in the worse half of the range. Without a range the tables are
    empty.
    """
    board = ranked.by_prompt
    outcomes = board.outcomes
    labels: dict[str, Array | None] = {}
    if outcomes.benchmarks is not None:
        labels["benchmark"] = np.array(board.benchmarks, dtype=object)[outcomes.benchmarks[0]]
    labels["cluster"] = (
        np.array(board.clusters, dtype=object)[outcomes.clusters[0]] if board.clusters else None
    )
    failed = (outcomes.scores < 0.5).mean(axis=0)
    prompts = pd.DataFrame({"prompt_id": board.prompt_ids, **labels, "failure_rate": failed})
    counts = prompts.assign(prompts=1, failed_by_most=failed > 0.5, failed_by_all=failed == 1)
    clusters = counts.groupby(list(labels), dropna=False)[
        ["prompts", "failed_by_most", "failed_by_all"]
    ].sum()
    clusters["share"] = clusters["failed_by_most"] / clusters["prompts"]
    hardest = prompts[failed > 0.5].sort_values("failure_rate", ascending=False, kind="stable")
    clusters = clusters.sort_values("share", ascending=False, kind="stable")
    rows = slice(None if ranked.has_range else 0)
    return hardest.reset_index(drop=True)[rows], clusters.reset_index()[rows]
