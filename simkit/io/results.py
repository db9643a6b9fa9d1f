"""The rows of all the files, end to end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.io.column import Column
from simkit.io.design import cell_ids
from simkit.io.rows import Rows


@dataclass(frozen=True, eq=False)
class Results:
    """Rows of results, and the cells that they fall in. Without a crossed factor, a cell is a prompt."""

    cells: Column
    """Each row's cell. Its labels may end with cells that have no row."""
    successes: Floats
    """Each row's summed score, or NaN."""
    trials: Array
    gold: Floats | None
    """Each row's gold label, or NaN."""
    ids: Column
    """The prompts' ids: for each cell if there is a crossed factor, and else the same as `cells`."""
    crossed: Column | None
    """Each cell's crossed value."""
    benchmarks: Column | None
    """The benchmark of each of `ids.labels`."""

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> "Results":
        """Put the files' rows end to end."""
        ids, gold = Column.concat([rows.ids for rows in parts]), None
        crossed = _concat_labels([rows.crossed for rows in parts])
        benchmarks = _concat_labels([rows.benchmarks for rows in parts])
        benchmarks = benchmarks and benchmarks.take(ids.first_rows())
        if any(rows.gold is not None for rows in parts):
            gold = _concat(
                [np.full(len(rows.table), np.nan) if rows.gold is None else rows.gold for rows in parts]
            )
        cells = cell_ids(ids, crossed)
        if crossed:
            ids, crossed = ids.take(first := cells.first_rows()), crossed.take(first)
        successes = _concat([rows.successes for rows in parts])
        trials = _concat([rows.trials for rows in parts])
        return cls(cells, successes, trials, gold, ids, crossed, benchmarks)

    @property
    def prompt_of_cell(self) -> Array:
        """For each cell, its prompt's place in `ids.labels`."""
        return self.ids.codes if self.crossed else np.arange(len(self.cells.labels))

    def take(self, kept: Array) -> "Results":
        """Keep the rows in a mask, and their cells.

        A benchmark that loses all its rows keeps its cells, empty, so that the suite stays the same one.
        """
        old = self.cells.codes[kept]
        if self.benchmarks:
            of_cell = self.benchmarks.codes[self.prompt_of_cell]
            old = np.concatenate([old, np.flatnonzero(~np.isin(of_cell, of_cell[old]))])
        cells = Column(np.arange(len(self.cells.labels)), self.cells.labels).take(old)
        old_cells = old[cells.first_rows()]
        ids = cells = Column(cells.codes[: np.count_nonzero(kept)], cells.labels)
        old_prompts = old_cells
        if self.crossed:
            ids = self.ids.take(old_cells)
            old_prompts = self.ids.codes[old_cells[ids.first_rows()]]
        return Results(
            cells,
            self.successes[kept],
            self.trials[kept],
            None if self.gold is None else self.gold[kept],
            ids,
            self.crossed and self.crossed.take(old_cells),
            self.benchmarks and self.benchmarks.take(old_prompts),
        )


def _concat(arrays: list[Floats]) -> Floats:
    """Put arrays end to end, without copying a lone one."""
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]


def _concat_labels(columns: list[Column | None]) -> Column | None:
    """Put end to end the labels that either all files have, or none."""
    return columns[0] and Column.concat([column for column in columns if column])
