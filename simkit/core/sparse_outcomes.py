"""The outcomes of models that each have few of the prompts, in memory that grows with the results alone."""

from functools import cached_property
from typing import Any

import numpy as np

from simkit.core.arrays import Array, Floats, frozen
from simkit.core.layout import Layout
from simkit.core.memory import check_memory
from simkit.core.outcomes import FIELDS, Outcomes
from simkit.core.targets import Average

SHARE_IDS = "if the models answered the same prompts, name the column that says which with --id-column"


class SparseOutcomes(Outcomes):
    """Outcomes of shape (models, prompts) that store only the cells with results.

    `cells` holds those cells' sorted flat positions, and `successes` and `trials` their values. One model's
    outcomes, the means and the counts come straight from them. Anything else builds the whole table on first
    use, if there is memory for it.
    """

    def __init__(self, models: int, cells: Array, successes: Floats, trials: Array, layout: Layout) -> None:
        for name in FIELDS.keys() - {"successes", "trials"}:
            setattr(self, f"_{name}", None)
        self._clusters, self.memo, self._weighted = layout, {}, {}
        self.shape = models, len(layout.codes)
        self._cells, self._cell_successes, self._cell_trials = cells, successes, trials

    @cached_property
    def _successes(self) -> Array:  # type: ignore[override]
        return self._dense(self._cell_successes)

    @cached_property
    def _trials(self) -> Array:  # type: ignore[override]
        return self._dense(self._cell_trials)

    def _dense(self, values: Array) -> Array:
        """Spread the cells' values into a whole table, or refuse if it would not fit in memory."""
        models, prompts = self.shape
        check_memory(
            models * prompts * values.itemsize,
            f"a table of {models:,} models × {prompts:,} prompts, most of it empty,",
            f"{SHARE_IDS}; if not, choose some with --model",
        )
        table = np.zeros(self.shape, values.dtype)
        table.ravel()[self._cells] = values
        return frozen(table)

    def __getitem__(self, index: Any) -> Outcomes:
        """Select models, without building the whole table if the index is a single integer."""
        if type(index) is bool or not isinstance(index, int | np.integer):
            return super().__getitem__(index)
        models, prompts = self.shape
        start = range(models)[index] * prompts
        own = slice(*np.searchsorted(self._cells, [start, start + prompts]))
        successes, trials = np.zeros(prompts), np.zeros(prompts, self._cell_trials.dtype)
        places = self._cells[own] - start
        successes[places], trials[places] = self._cell_successes[own], self._cell_trials[own]
        return Outcomes.trusted(successes, trials, self.layout)

    def mean(self, average: Average = "micro") -> Floats:
        """Compute each model's observed score, one model at a time."""
        return np.array([self[model].without_absent().mean(average) for model in range(self.shape[0])])

    @property
    def present(self) -> Array:
        """For each prompt, whether any model has a result for it."""
        return self.result_counts(axis=0) > 0

    def result_counts(self, axis: int) -> Array:
        """Count the models that have each prompt (axis 0), or the prompts that each model has (axis 1)."""
        models, prompts = np.divmod(self._cells[self._cell_trials > 0], self.shape[1])
        return np.bincount(models if axis else prompts, minlength=self.shape[0 if axis else 1])
