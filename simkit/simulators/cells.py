"""The thetas of a synthetic evaluation, crossed with a second factor and joined into a suite."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simkit.core.arrays import Array, Floats, ratio
from simkit.core.layout import Layout
from simkit.simulators.batches import side_by_side
from simkit.simulators.shapes import beta_around


@dataclass(frozen=True)
class Cells:
    """What is true of each prompt, or with a crossed factor of each cell, before any generation is drawn.

    Every array broadcasts against (replications, models, cells), even where there is one model.
    """

    thetas: Floats
    mean_thetas: Callable[[], Floats]
    """Gives the mean theta of a fresh prompt in each cluster, or with any `labels`, in each cell's place."""
    present: Array
    clusters: Layout
    originals: Array | None = None
    """The prompt that each one copies, if any are duplicates."""
    labels: dict[str, Layout] = field(default_factory=dict)
    """Those of the fields crossed, prompts and benchmarks of `Outcomes` that the design has."""

    def fresh_thetas(self) -> Floats:
        """Return the mean theta of a fresh prompt in each cell's cluster, under the cell's crossed value."""
        return self.mean_thetas() if self.labels else self.clusters.spread(self.mean_thetas())


def under_value(thetas: Floats, value_thetas: Floats, mean: Floats) -> Floats:
    """Combine a prompt's theta with that of a crossed value. Both come from populations with this mean.

    A value below the mean multiplies the chance of success by value/mean, and one above it multiplies the
    chance of failure by (1 - value)/(1 - mean). So a value of 0 always fails, one of 1 always succeeds, and
    one at the mean changes nothing. The result is linear in `thetas`, and its mean over them is the value's.
    """
    slope = np.where(value_thetas < mean, ratio(value_thetas, mean), ratio(1 - value_thetas, 1 - mean))
    return np.asarray(np.clip(value_thetas + slope * (thetas - mean), 0, 1))


def crossed(
    prompts: Cells,
    value_thetas: Floats,
    means: Floats,
    interaction: float,
    missing: float,
    rng: np.random.Generator,
) -> Cells:
    """Put every prompt under every value, and leave out a share of the cells at random, for all models.

    `value_thetas` is (replications, models, values) and `means` is (models,). In each cluster, a value's
    theta is Beta around its own, with the icc `interaction`. The first cell is never missing.
    """
    (replications, models, values), count = value_thetas.shape, prompts.clusters.count
    prompt, value = np.divmod(np.arange(prompts.thetas.shape[-1] * values), values)
    clusters = Layout(prompts.clusters.codes[..., prompt], count)
    in_clusters = beta_around(np.tile(value_thetas, count), interaction, rng)
    in_cells = Layout(clusters.codes * values + value, count * values).spread(in_clusters)
    present = prompts.present[..., prompt] if prompts.present.ndim else prompts.present
    if missing:
        kept = rng.random((replications, 1, len(prompt))) >= missing
        kept[..., 0] = True
        present = present & kept

    def crossed_with(thetas: Floats) -> Floats:
        return under_value(thetas[..., prompt], in_cells, means.reshape(models, 1))

    labels = {"crossed": Layout(value, values), "prompts": Layout(prompt, int(prompt[-1]) + 1)}
    thetas = crossed_with(prompts.thetas)
    return Cells(thetas, lambda: crossed_with(prompts.fresh_thetas()), present, clusters, labels=labels)


def suite(benchmarks: Sequence[Cells], share_values: bool) -> Cells:
    """Join benchmarks as blocks of columns. Each has its own labels, bar crossed values that they share."""
    widths = [each.thetas.shape[-1] for each in benchmarks]
    labels = {name: _joined([each.labels[name] for each in benchmarks]) for name in benchmarks[0].labels}
    if share_values:
        values = benchmarks[0].labels["crossed"].count
        labels["crossed"] = Layout(labels["crossed"].codes % values, values)
    labels["benchmarks"] = Layout(np.repeat(np.arange(len(widths)), widths), len(widths))
    present = benchmarks[0].present
    return replace(
        benchmarks[0],
        thetas=side_by_side([each.thetas for each in benchmarks]),
        mean_thetas=lambda: side_by_side([each.fresh_thetas() for each in benchmarks]),
        present=side_by_side([each.present for each in benchmarks]) if present.ndim else present,
        clusters=_joined([each.clusters for each in benchmarks]),
        originals=None,
        labels=labels,
    )


def _joined(layouts: Sequence[Layout]) -> Layout:
    """Put layouts side by side, and number each one's groups after those of the one before."""
    starts = np.cumsum([0, *(each.count for each in layouts)])
    codes = [each.codes + start for each, start in zip(layouts, starts, strict=False)]
    return Layout(side_by_side(codes), int(starts[-1]))
