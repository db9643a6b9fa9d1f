"""The outcomes of models that each have few of the prompts, in memory that grows with the results alone."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from simkit.core.arrays import Array, Floats, frozen
from simkit.core.layout import Layout
from simkit.core.memory import check_memory
from simkit.core.outcomes import FIELDS, Feature, Outcomes
from simkit.core.targets import Average
from simkit.core.units import UNIT_BOUNDS

SHARE_IDS = "if the models answered the same prompts, name the column that says which with --id-column"


class SparseOutcomes(Outcomes):
    """Outcomes of shape (models, prompts) that store only the cells with results.

    `cells` holds those cells' sorted flat positions, and `successes` and `trials` their values, as does
    `extras` for any gold and variances. `shared` has the fields that all models share: labels and bounds.
    One model's outcomes, the means and the counts come straight from these. Anything else builds the whole
    table on first use, if there is memory for it.
    """

    def __init__(
        self,
        models: int,
        cells: Array,
        successes: Floats,
        trials: Array,
        layout: Layout,
        extras: Mapping[str, Floats] = {},
        **shared: Any,
    ) -> None:
        for name in FIELDS.keys() - {"successes", "trials", "gold", "variances"}:
            setattr(self, f"_{name}", shared.get(name))
        self._bounds = None if self._bounds == UNIT_BOUNDS else self._bounds
        self._clusters, self.memo, self._weighted = layout, {}, {}
        self.shape = models, len(layout.codes)
        self._cells, self._shared = cells, shared
        self._values: dict[str, Array] = {"successes": successes, "trials": trials, **extras}

    @cached_property
    def _successes(self) -> Array:  # type: ignore[override]
        return self._dense("successes")

    @cached_property
    def _trials(self) -> Array:  # type: ignore[override]
        return self._dense("trials")

    @cached_property
    def _gold(self) -> Floats | None:  # type: ignore[override]
        return self._dense("gold") if "gold" in self._values else None

    @cached_property
    def _variances(self) -> Floats | None:  # type: ignore[override]
        return self._dense("variances") if "variances" in self._values else None

    @property
    def features(self) -> frozenset[Feature]:
        """Which features these outcomes have, as any one model's do."""
        return self[0].features

    def _dense(self, name: str) -> Array:
        """Spread one field's values into a whole table, or refuse if it would not fit in memory."""
        (models, prompts), values = self.shape, self._values[name]
        check_memory(
            models * prompts * values.itemsize,
            f"a table of {models:,} models × {prompts:,} prompts, most of it empty,",
            f"{SHARE_IDS}; if not, choose some with --model",
        )
        table = _padding(name, self.shape, values)
        table.ravel()[self._cells] = values
        return frozen(table)

    def __getitem__(self, index: Any) -> Outcomes:
        """Select models, without building the whole table if the index is a single integer."""
        if type(index) is bool or not isinstance(index, int | np.integer):
            return super().__getitem__(index)
        models, prompts = self.shape
        start = range(models)[index] * prompts
        own = slice(*np.searchsorted(self._cells, [start, start + prompts]))
        fields = {name: _padding(name, (prompts,), values) for name, values in self._values.items()}
        for name, field in fields.items():
            field[self._cells[own] - start] = self._values[name][own]
        return Outcomes.trusted(layout=self.layout, **fields, **self._shared)

    def mean(self, average: Average = "micro") -> Floats:
        """Compute each model's observed score, one model at a time."""
        return np.array([self[model].without_absent().mean(average) for model in range(self.shape[0])])

    @property
    def present(self) -> Array:
        """For each prompt, whether any model has a result for it."""
        return self.result_counts(axis=0) > 0

    def result_counts(self, axis: int) -> Array:
        """Count the models that have each prompt (axis 0), or the prompts that each model has (axis 1)."""
        models, prompts = np.divmod(self._cells[self._values["trials"] > 0], self.shape[1])
        return np.bincount(models if axis else prompts, minlength=self.shape[0 if axis else 1])


def _padding(name: str, shape: tuple[int, ...], like: Array) -> Array:
    """Make the field `name` for prompts that are all absent. Zeros take no memory until they are written."""
    return np.zeros(shape, like.dtype) if FIELDS[name] == 0 else np.full(shape, FIELDS[name])
