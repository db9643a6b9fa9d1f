"""Differences between the models of a leaderboard."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from simkit.analyses.compare.pair_tables import PairTests
from simkit.analyses.designs import best_models_first, column_noun
from simkit.analyses.label_checks import label_warning
from simkit.analyses.result import Result
from simkit.core.arrays import Seed
from simkit.core.errors import InputError, counted, listed
from simkit.core.interval import Interval
from simkit.core.leaderboard import Leaderboard, check_board
from simkit.core.memory import check_memory
from simkit.core.targets import Average, Target, check_question, significance
from simkit.core.units import Units
from simkit.core.unscored import check_two_scored
from simkit.estimators.differences import PairedWildBootstrap
from simkit.estimators.registry import by_name

# The two sizes are rough figures for the forecast of memory; how they were found is not recorded.
_BYTES_FOR_A_PAIR = 320  # its row of the table, and the arrays that the row is made from
_BYTES_FOR_A_CELL = 36  # of models × prompts, while the first model is set against all the others


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """The result of `compare`: the difference between each pair of models.

    Attributes
    ----------
    differences : DataFrame
        A row for each pair, in which `a` is the model with the better score on its own prompts. With
        benchmarks the differences are of the suite's average, and with gold labels of the corrected score.
        docs/compare.md describes the columns.
    notes : tuple of str
        What was assumed in reading, and which results not to trust.
    labelled : bool
        Whether the prompts had cluster labels.
    models : tuple of str
        The models' names, best first.
    benchmarks : DataFrame or None
        For a suite, a row for each benchmark and pair.
    features, units
        What the report needs to know of the design and of the scores' range. For internal use.

    Examples
    --------
    >>> import pandas as pd
    >>> import simkit
    >>> rows = [(m, p, int(p < right)) for m, right in [("old", 60), ("new", 80)] for p in range(100)]
    >>> board = simkit.read(pd.DataFrame(rows, columns=["model", "prompt_id", "score"]))
    >>> simkit.compare(board).models
    ('new', 'old')
    """

    differences: pd.DataFrame
    notes: tuple[str, ...]
    labelled: bool
    models: tuple[str, ...]
    benchmarks: pd.DataFrame | None = None
    features: frozenset[str] = frozenset()
    units: Units = field(default_factory=Units)


def compare(
    board: Leaderboard,
    method: str | Callable[..., Interval] = "robust",
    *,
    target: Target = "new_clusters",
    average: Average = "micro",
    confidence_level: float = 0.95,
    rng: Seed = 0,
) -> Comparison:
    """Test the difference between each pair of models, on the prompts that both have.

    The verdicts follow the p-values after Holm's adjustment over all pairs. The intervals are each
    pair's own, and are not simultaneous. A difference is always a's score less b's, so where lower is
    better, the better model has a negative one.

    Parameters
    ----------
    board : Leaderboard
        The results of two or more models, as `read` returns them. Their benchmarks, crossed factor, gold
        labels, range and direction are all used.
    method : str or callable, default "robust"
        The name of a method for differences, or your own function, as in `difference`.
    target : {"new_clusters", "new_prompts", "these_prompts"}, default "new_clusters"
        What the tests speak for: the population that the clusters were drawn from, fresh prompts from
        these clusters, or fresh generations on these prompts.
    average : {"micro", "macro"}, default "micro"
        Whether every prompt or every cluster counts the same.
    confidence_level : float, default 0.95
        The level of each interval. The tests are at one minus this.
    rng : int or numpy.random.Generator, default 0
        For methods that draw at random.

    Returns
    -------
    Comparison
        The pairs are in its table `differences`, and for a suite also in `benchmarks`.

    Examples
    --------
    >>> import pandas as pd
    >>> import simkit
    >>> rows = [(m, p, int(p < right)) for m, right in [("old", 60), ("new", 80)] for p in range(100)]
    >>> board = simkit.read(pd.DataFrame(rows, columns=["model", "prompt_id", "score"]))
    >>> simkit.compare(board).differences[["a", "b", "difference", "verdict"]]
         a    b  difference   verdict
    0  new  old         0.2  a better

    In a suite, the average can hide what the benchmarks show.

    >>> right = {("old", "code"): 40, ("new", "code"): 80, ("old", "law"): 90, ("new", "law"): 55}
    >>> rows = [(m, b, f"{b}{p}", int(p < right[m, b])) for m, b in right for p in range(100)]
    >>> table = pd.DataFrame(rows, columns=["model", "suite", "prompt_id", "score"])
    >>> result = simkit.compare(simkit.read(table, benchmark="suite"))
    >>> result.differences["verdict"].tolist(), result.benchmarks["verdict"].tolist()
    (['unclear'], ['a better', 'b better'])
    """
    check_board(board)
    if len(board.models) < 2:
        raise InputError(f"there is only one model, {board.models[0]}: give results for two or more")
    check_two_scored(board)
    if board.outcomes.result_counts(axis=0).max() < 2:
        raise InputError(
            "no two models share a prompt: check that their prompt ids match, or name their column with "
            "--id-column"
        )
    model_count, prompts = board.outcomes.shape
    pair_count = model_count * (model_count - 1) // 2
    rows = pair_count * (1 + len(board.benchmarks or ()))
    check_memory(
        max(_BYTES_FOR_A_PAIR * rows, _BYTES_FOR_A_CELL * model_count * prompts),
        f"comparing {counted(pair_count, 'pair')} of {model_count:,} models on {counted(prompts, 'prompt')}",
        "choose fewer models with --model, or keep fewer prompts",
    )
    asked = check_question(target, average, confidence_level)
    order = best_models_first(board, average)
    outcomes, models = board.outcomes[order], np.array(board.models, dtype=object)[order]
    method, settings = by_name(method, {})
    tests = PairTests(models, board.units.sign, method, settings, asked, rng)
    if board.benchmarks is None:
        table, by_benchmark = tests.overall(outcomes), None
    else:
        table, by_benchmark = tests.of_suite(outcomes, board.benchmarks)
    notes = [
        *board.notes,
        *label_warning(board, "differences"),
        *_incomplete_note(table, board),
        *_test_notes(table),
    ]
    if by_benchmark is not None:
        notes += _test_notes(by_benchmark[by_benchmark["prompts"] > 0], already_noted=table)
    if method == PairedWildBootstrap.name:
        clusters = max(int(part.summary.clusters.max()) for part in outcomes.by_benchmark)
        tested = int((table if by_benchmark is None else by_benchmark)["p_value"].count())
        least_p = PairedWildBootstrap(**settings).least_p_value(clusters)
        notes += _resolution_note(least_p, tested, confidence_level)
    return Comparison(
        table.drop(columns="warning"),
        tuple(notes),
        board.clusters is not None,
        tuple(models),
        None if by_benchmark is None else by_benchmark.drop(columns="warning"),
        outcomes.features,
        board.units,
    )


def _resolution_note(least_p: float, tests: int, level: float) -> Iterator[str]:
    """Note that no pair can differ, if Holm's first step needs a p-value below the least possible."""
    if tests > 1 and least_p * tests > significance(level):
        yield (
            "Expect no verdicts from wild_bootstrap, however far apart the models are: its resamples and "
            f"clusters allow p-values down to about {least_p:.2g}, and Holm's adjustment for {tests:,} pairs "
            f"needs {(1 - level) / tests:.2g}. Use robust, or choose fewer models with --model."
        )


def _incomplete_note(table: pd.DataFrame, board: Leaderboard) -> Iterator[str]:
    """Note the pairs that lack some of the prompts, or with a crossed factor some of the cells."""
    total, unit = int(board.outcomes.present.sum()), column_noun(board)
    if incomplete := int((table[f"{unit}s"] < total).sum()):
        yield (
            f"For {counted(incomplete, 'pair')} some of the {total:,} {unit}s have no result. "
            f"Each pair is compared on the {unit}s that both have, "
            "so a difference may not be the gap between two scores."
        )


def _test_notes(table: pd.DataFrame, already_noted: pd.DataFrame | None = None) -> Iterator[str]:
    """Note the rows that have no test or have a warning, unless another table's notes give the same cause."""
    for column, opening in ("reason", "No test for"), ("warning", "Do not trust"):
        known = ["", *(() if already_noted is None else already_noted[column].unique())]
        for cause, rows in table[~table[column].isin(known)].groupby(column, sort=False):
            pairs = rows["a"] + " against " + rows["b"]
            names = pairs + " in " + rows["benchmark"] if "benchmark" in rows else pairs
            yield f"{opening} {listed(names, 2)}: {cause}."
