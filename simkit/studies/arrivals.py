"""What a benchmark holds at each of several evenly spaced looks, while its results arrive."""

from collections.abc import Callable, Sequence

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Target
from simkit.core.units import UNIT_BOUNDS

UNITS: dict[str, str] = {
    "new_clusters": "clusters",
    "new_prompts": "prompts",
    "these_prompts": "generations",
}
"""What arrives between looks, under each target."""


def arrivals(
    models: Sequence[Outcomes], target: Target, looks: int, rng: np.random.Generator
) -> Callable[[int], list[Outcomes]]:
    """Make a function that gives each model's outcomes at a look, counted from 1. The last look has all.

    The outcomes have the shape (replications, prompts). Each look extends the one before, and has the same
    true score.
    """
    if target == "these_prompts":
        passes = [_passes_by_look(each, looks, rng) for each in models]
        return lambda look: [
            each.replace_trusted(
                successes=own[look - 1].astype(float), trials=each.trials // looks * look, variances=None
            )
            for each, own in zip(models, passes, strict=True)
        ]
    layout, present = models[0].layout, np.any([each.trials > 0 for each in models], axis=0)
    if target == "new_clusters":
        earlier = _looks_before_clusters(layout, present, looks, rng)
    else:
        earlier = _looks_before_prompts(layout, present, looks)
    return lambda look: [each.masked(earlier < look) for each in models]


def count_units(data: Outcomes, target: Target) -> Floats:
    """Count the clusters, prompts or generations that each replication has, as the target says."""
    if target == "these_prompts":
        return np.asarray(data.trials.sum(axis=-1), dtype=float)
    return np.asarray(
        data.summary.clusters if target == "new_clusters" else data.summary.prompts, dtype=float
    )


def _looks_before_clusters(layout: Layout, present: Array, looks: int, rng: np.random.Generator) -> Array:
    """Count the looks that precede each prompt, when whole clusters arrive in random order."""
    filled = layout.total(present) > 0
    places = (rng.random(filled.shape) + ~filled).argsort(axis=-1).argsort(axis=-1)
    return layout.spread(places * looks // np.maximum(filled.sum(axis=-1, keepdims=True), 1))


def _looks_before_prompts(layout: Layout, present: Array, looks: int) -> Array:
    """Count the looks that precede each prompt, when every cluster grows by the same share at each."""
    sizes = layout.total(present).astype(int)
    if (sizes % looks).any():
        raise InputError(
            f"for new_prompts every cluster gains the same share of its prompts at each of {looks} looks: "
            "make each cluster's size a multiple of study.looks"
        )
    places = Layout(np.where(present, layout.codes, layout.count), layout.count + 1).occurrences().codes
    return np.asarray(places * looks // np.maximum(layout.spread(sizes), 1))


def _passes_by_look(data: Outcomes, looks: int, rng: np.random.Generator) -> Array:
    """Deal each prompt's generations evenly among the looks, and count its passes up to each."""
    if data.bounds != UNIT_BOUNDS or (data.successes % 1).any():
        raise InputError(
            "looks at these_prompts deal out passes and failures: give other scores another target"
        )
    if (data.trials % looks).any():
        raise InputError(
            f"for these_prompts every prompt gains as many generations at each of the {looks} looks: make "
            "simulator.generations a multiple of study.looks"
        )
    each, total = data.trials // looks, data.successes.astype(int)
    passes = np.zeros((looks + 1, *data.shape), np.min_scalar_type(data.trials.max()))
    for look in range(looks):
        left = total - passes[look]
        passes[look + 1] = passes[look] + rng.hypergeometric(left, each * (looks - look) - left, each)
    return passes[1:]
