"""How every analysis treats a suite, a crossed factor, gold labels and scores in their own units."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from simkit.core.arrays import Array
from simkit.core.errors import InputError
from simkit.core.leaderboard import Leaderboard
from simkit.core.numbering import benchmark_numbers
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.estimators.judge import corrected
from simkit.ranking.ranks import best_first

WOULD_POOL = "the method would pool the benchmarks, which is not the suite's average: use the default method"
"""Why a method that does not use benchmarks is run on each, and gives no interval for their average."""


def best_models_first(board: Leaderboard, average: Average) -> Array:
    """List the models' positions by their scores, corrected by any gold labels. Those without come last."""
    return best_first(board.units.sign * corrected(board.outcomes, average).mean(average))


def column_noun(board: Leaderboard) -> str:
    """Name what a column of the results is: a prompt, or a test case if prompts are crossed with a factor."""
    return "test case" if board.crossed else "prompt"


def each_benchmark(outcomes: Outcomes, names: Sequence[str]) -> Iterator[tuple[str, Outcomes]]:
    """Yield each benchmark that has prompts, with its name, as a suite of that one benchmark.

    `Outcomes.by_benchmark` may give each model clusters of its own, which a paired test could not use.
    """
    numbers = benchmark_numbers(outcomes)
    for number in np.unique(numbers):
        yield names[number], outcomes.take(numbers == number)


def benchmarks_without_results(data: Outcomes, names: Sequence[str] | None) -> list[str]:
    """Name the benchmarks in which one model has no result. `names` is None if there is no suite."""
    parts = zip(names or (), data.by_benchmark, strict=False)
    return [name for name, part in parts if not part.summary.prompts]


def ignores_column(data: Outcomes, uses: Collection[str]) -> dict[str, str | None]:
    """Give the column `ignores` of a method that `uses` these, if there is a crossed factor or gold."""
    features = data.features & {"crossed", "gold"}
    return {"ignores": ", ".join(sorted(features.difference(uses))) or None} if features else {}


def check_passes_and_failures(board: Leaderboard, needed_by: str) -> None:
    """Refuse gold labels and scores in their own units, for a command or flag that counts passes."""
    if not board.units.is_proportion:
        low, high = board.units.bounds
        raise InputError(
            f"{needed_by} needs each generation to pass or fail, and these scores run from {low:g} to "
            f"{high:g}: turn them into 0 and 1, and leave out --range"
        )
    if "gold" in board.outcomes.features:
        raise InputError(
            f"{needed_by} needs each generation's result, which a prompt's gold label cannot correct: leave "
            "out --gold to take the judge to be right"
        )
