"""A complete leaderboard in the order of its ranks, with its scores in each form that `rank` needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from simkit.analyses.complete_cases import in_id_order
from simkit.core.arrays import Array, Floats
from simkit.core.errors import listed
from simkit.core.leaderboard import Leaderboard
from simkit.core.numbering import prompt_count
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.estimators.judge import FEWEST_LABELS, corrected
from simkit.estimators.usable import StandardScale
from simkit.ranking.ranks import ranks
from simkit.ranking.scale import ranking_scale


@dataclass(frozen=True, eq=False)
class RankedBoard:
    """A complete leaderboard, best model first, and the `ranking_scale` on which it is ranked."""

    board: Leaderboard
    """The results in their own units."""
    average: Average
    scale: StandardScale

    @classmethod
    def of(cls, board: Leaderboard, average: Average) -> "RankedBoard":
        """Sort models best first and prompts by id, so that no result depends on the order of the rows."""
        unsorted = cls(board, average, ranking_scale(board.outcomes, board.units))
        places = ranks(unsorted.scores)
        models = sorted(range(len(places)), key=lambda i: (places[i], board.models[i]))
        return replace(unsorted, board=in_id_order(board, np.array(models)))

    @cached_property
    def judged(self) -> Outcomes:
        """The outcomes on the ranking scale, with any gold labels not yet used."""
        units = self.board.units
        if units.is_proportion and not units.lower_is_better:
            return self.board.outcomes
        return self.scale.standardised(self.board.outcomes)

    @cached_property
    def outcomes(self) -> Outcomes:
        """What is ranked and reweighted: the outcomes on the ranking scale, corrected by any gold labels."""
        return corrected(self.judged, self.average)

    @cached_property
    def scores(self) -> Floats:
        """The models' scores on the ranking scale."""
        return self.outcomes.mean(self.average)

    def in_own_units(self, scores: Floats) -> Floats:
        """Carry scores back from the ranking scale."""
        return np.asarray(self.scale.origin + self.scale.unit * scores)

    @property
    def names(self) -> Array:
        """The models' names."""
        return np.array(self.board.models, dtype=object)

    @property
    def prompt_ids(self) -> tuple[str, ...]:
        """The ids of the prompts, each once however many cells it has."""
        return self.board.crossed_prompts or self.board.prompt_ids

    @property
    def groups(self) -> tuple[str, ...]:
        """The names of what weight moves between: benchmarks, or else clusters, or else prompts."""
        return self.board.benchmarks or self.board.clusters or self.prompt_ids

    @property
    def has_clusters(self) -> bool:
        """Whether some benchmark has several clusters, which are not all single prompts."""
        parts = self.outcomes.by_benchmark
        return any(1 < part.summary.clusters.max() < prompt_count(part) for part in parts)

    @property
    def has_range(self) -> bool:
        """Whether the scores have a best and a worst value, so that a result can be called a success."""
        return "unbounded" not in self.board.outcomes.features

    @cached_property
    def by_prompt(self) -> Leaderboard:
        """The judge's scores on the ranking scale, with a column for each prompt and no gold labels."""
        outcomes = self.judged if self.judged.gold is None else self.judged.replace_trusted(gold=None)
        return by_prompt(replace(self.board, outcomes=outcomes, lower_is_better=False))


def by_prompt(board: Leaderboard) -> Leaderboard:
    """Replace each prompt's cells, in a complete leaderboard, by one result that is their mean."""
    if not (board.crossed_prompts and (prompts := board.outcomes.prompt_layout)):
        return board
    _, first_cells, cells = np.unique(prompts.codes, return_index=True, return_counts=True)
    means = {"successes": prompts.total(board.outcomes.scores) / cells, "trials": np.array(1)}
    outcomes = board.outcomes.take(first_cells).replace_trusted(
        **means, crossed=None, prompts=None, variances=None
    )
    return replace(
        board, outcomes=outcomes, prompt_ids=board.crossed_prompts, crossed=None, crossed_prompts=None
    )


def too_few_labels(board: Leaderboard) -> str:
    """Say which models have too few gold labels in some benchmark to be corrected, or return "" if none."""
    for name, part in zip(board.benchmarks or [None], board.outcomes.by_benchmark, strict=True):
        lacks = [] if part.gold is None else [np.isfinite(own).sum() < FEWEST_LABELS for own in part.gold]
        if any(lacks):
            return (
                f"there are fewer than {FEWEST_LABELS} gold labels{f' in {name}' if name else ''} for "
                f"{listed(compress(board.models, lacks), 3)}"
            )
    return ""


def without_lone_benchmark(board: Leaderboard) -> Leaderboard:
    """Turn a suite of one benchmark into that benchmark, so that weight can move within it."""
    if board.benchmarks is None or len(board.benchmarks) > 1:
        return board
    outcomes = board.outcomes.replace_trusted(benchmarks=None)
    note = f"{board.benchmarks[0]} is the only benchmark, so the results are not taken as a suite."
    if board.clusters and len(board.clusters) == 1:
        board, outcomes = replace(board, clusters=None), board.outcomes.by_benchmark[0]
    return replace(board, outcomes=outcomes, benchmarks=None, notes=(*board.notes, note))
