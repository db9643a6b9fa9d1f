"""Two models on the prompts that they share."""

from functools import cached_property

import numpy as np

from simkit.core.arrays import Array, Floats, count_true
from simkit.core.errors import InputError
from simkit.core.outcomes import Outcomes
from simkit.core.summary import ClusterSummary


class Paired:
    """Two models' outcomes on the same prompts, whose leading axes broadcast.

    `shared` marks the prompts for which both have a result. `bounds` are those of a difference.
    """

    def __init__(self, a: Outcomes, b: Outcomes) -> None:
        self.shape = _common_shape(a, b)
        self._given, self.features = (a, b), a.features
        self.bounds = a.bounds[0] - a.bounds[1], a.bounds[1] - a.bounds[0]
        self.shared = np.broadcast_to((a.trials > 0) & (b.trials > 0), self.shape)
        same_codes = np.array_equal(a.layout.codes, b.layout.codes)
        if not same_codes and ((a.clusters != b.clusters) & self.shared).any():
            raise InputError("the two models' prompts are in different clusters: give both the same labels")
        self.layout = a.layout.broadcast_to(self.shape)
        # If no prompt is absent, one row of sizes serves the whole batch.
        self._present = np.ones(self.shape[-1], dtype=bool) if self.shared.all() else self.shared

    @cached_property
    def summary(self) -> ClusterSummary:
        """The cluster summary of the first model's score less the second's, on the shared prompts."""
        gaps = self._given[0].scores - self._given[1].scores
        return ClusterSummary(
            gaps if self._present.all() else gaps * self._present, self._present, self.layout
        )

    @cached_property
    def sizes(self) -> Floats:
        """Each cluster's number of shared prompts, which costs less than `summary` if that is not needed."""
        return self.summary.sizes if "summary" in vars(self) else self.layout.total(self._present)

    @property
    def wins(self) -> tuple[Array, Array]:
        """For each model, the number of shared prompts on which it has the higher score."""
        a, b = (each.stored_scores for each in self._given)
        return count_true((a > b) & self.shared, -1), count_true((b > a) & self.shared, -1)

    @cached_property
    def models(self) -> list[Outcomes]:
        """Each model's outcomes, with the prompts that are not shared marked as absent."""
        if self.shared.all() and all(each.shape == self.shape for each in self._given):
            return list(self._given)
        return [each.masked(self.shared) for each in self._given]

    @property
    def by_benchmark(self) -> list["Paired"]:
        """The pair on each benchmark of a suite; or this pair alone, if there is no suite."""
        return [self] if self._given[0].benchmark_layout is None else self._parts

    @cached_property
    def _parts(self) -> list["Paired"]:
        a, b = self.models
        return [Paired(*parts) for parts in zip(a.by_benchmark, b.by_benchmark, strict=True)]

    def _on_all_shared(self, holds: Array) -> Array:
        """Say for each benchmark whether a condition holds on every shared prompt."""
        return np.asarray((holds | ~self.shared).all(axis=-1))

    @property
    def binary(self) -> Array:
        """For each benchmark, whether both models have a single 0/1 outcome on every shared prompt."""
        if all(each.stored_scores.dtype == bool for each in self._given):
            return np.ones(self.shape[:-1], dtype=bool)
        a, b = ((each.trials == 1) & ((each.scores == 0) | (each.scores == 1)) for each in self._given)
        return self._on_all_shared(a & b)

    @property
    def repeated(self) -> Array:
        """For each benchmark, whether both models have several generations on every shared prompt."""
        return self._on_all_shared((self._given[0].trials > 1) & (self._given[1].trials > 1))


def check_same_design(a: Outcomes, b: Outcomes) -> None:
    """Refuse two models that differ in their benchmarks or crossed factor, or if only one has gold."""
    if not (a.features or b.features):
        return
    shared = np.broadcast_to((a.trials > 0), _common_shape(a, b)) & (b.trials > 0)
    if lone := sorted((a.features ^ b.features) - {"unbounded"}):
        raise InputError(f"only one of the two models has {lone[0]}: give it to both, or to neither")
    for name, first, second in (
        ("benchmarks", a.benchmark_layout, b.benchmark_layout),
        ("crossed", a.crossed_layout, b.crossed_layout),
    ):
        if first is None or second is None or first is second:
            continue
        if first.count != second.count or ((first.codes != second.codes) & shared).any():
            raise InputError(f"the two models' prompts differ in {name}: give both the same labels")


def _common_shape(a: Outcomes, b: Outcomes) -> tuple[int, ...]:
    """Return the shape that two models' outcomes broadcast to, or refuse them."""
    try:
        if a.shape[-1] == b.shape[-1]:
            return np.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        pass
    raise InputError(
        f"the models' shapes differ ({a.shape} and {b.shape}): give both the same prompts in the same order, "
        "with trials=0 where one has no result"
    )
