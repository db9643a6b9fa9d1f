"""The arrays of a batch of replications: padding them, joining them, and their axis of models."""

from collections.abc import Sequence

import numpy as np

from simkit.core.arrays import Array
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes


def packed(sizes: Array) -> tuple[Layout, Array]:
    """Lay out clusters of these sizes one after another, and return the layout and a mask of real prompts.

    `sizes` is (clusters,) or (replications, clusters). Shorter benchmarks are padded on the right, and the
    padding belongs to their last cluster. For 1-D sizes there is no padding, and the mask is a scalar True.
    """
    if sizes.ndim == 1:
        return Layout(np.repeat(np.arange(len(sizes)), sizes), len(sizes)), np.array(True)
    totals = sizes.sum(axis=1)
    stretched = sizes.copy()
    stretched[:, -1] += totals.max() - totals
    replications, clusters = sizes.shape
    codes = np.repeat(np.tile(np.arange(clusters), replications), stretched.ravel())
    return Layout(codes.reshape(replications, -1), clusters), np.arange(totals.max()) < totals[:, None]


def side_by_side(blocks: Sequence[Array]) -> Array:
    """Join arrays along their last axis. The result has leading axes only if some block has them."""
    if len(blocks) == 1:
        return blocks[0]
    leading = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
    return np.concatenate([np.broadcast_to(block, (*leading, block.shape[-1])) for block in blocks], axis=-1)


def for_all_models(layout: Layout, present: Array) -> tuple[Array, Layout]:
    """Give the mask and the layout that `packed` returns an axis of models, where replications differ."""
    if not present.ndim:
        return present, layout
    return present[:, None], Layout(layout.codes[:, None], layout.count)


def shared_by_models(layout: Layout) -> Layout:
    """Drop the axis of models from a batch's layout, which is the same for all of them."""
    return Layout(layout.codes[:, 0], layout.count) if layout.codes.ndim == 3 else layout


def beside_models(values: Array, outcomes: Outcomes) -> Array:
    """Give (replications, prompts) values an axis of models, if the outcomes have one."""
    return values[:, None] if len(outcomes.shape) == 3 else values
