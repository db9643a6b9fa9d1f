"""What the embeddings alone say: whether they cluster, which prompt is typical, and a flat map."""

import numpy as np
from scipy import sparse

from simkit.clustering.vectors import UnitVectors, cosines, row_blocks, unit_rows
from simkit.core.arrays import Array, Floats

_PROBES = 500
"""The real points, and the synthetic ones, that Hopkins' statistic averages over. A judgement."""
_FEWEST_FOR_TSNE = 20
"""With fewer prompts than this, the map shows principal coordinates. A judgement."""
_STEPS = 500
"""The iterations of t-SNE: half of scikit-learn's default. A judgement, for speed."""


def hopkins(units: UnitVectors, rng: np.random.Generator) -> tuple[float, float]:
    """Estimate Hopkins' statistic and its Monte Carlo SE. It is about ½ without clusters, and up to 1.

    The statistic is u/(u + w), where w is the mean distance from a prompt to its nearest neighbour, and u the
    same from a synthetic point. Hopkins draws those uniformly from a box, which gives over ½ for any vectors
    of length 1 or with many zeros. Here each coordinate comes from a random prompt of its own.
    """
    n = units.shape[0]
    if n < 3:
        return np.nan, np.nan
    probes = rng.integers(n, size=_PROBES)
    synthetic = unit_rows(_mix_coordinates(units[:, :-1], rng))
    u, w = (_nearest_distances(points, units, probes) for points in (synthetic, units[probes]))
    if not (total := (u + w).mean()):
        return np.nan, np.nan
    value = u.mean() / total
    return float(value), float((u - value * (u + w)).std() / total / np.sqrt(_PROBES))


def _mix_coordinates(vectors: UnitVectors, rng: np.random.Generator) -> UnitVectors:
    """Draw synthetic vectors, each of whose coordinates is copied from a prompt drawn at random."""
    n, dimensions = vectors.shape
    if not sparse.issparse(vectors):
        return vectors[rng.integers(n, size=(_PROBES, dimensions)), np.arange(dimensions)]
    columns = sparse.csc_array(vectors)
    filled = np.diff(columns.indptr)
    where = np.repeat(np.arange(dimensions), counts := rng.binomial(_PROBES, filled / n))
    rows = np.concatenate([[], *(rng.permutation(_PROBES)[:count] for count in counts[counts > 0])])
    values = columns.data[columns.indptr[where] + rng.integers(filled[where])]
    return sparse.csr_array((values, (rows.astype(int), where)), shape=(_PROBES, dimensions))


def _nearest_distances(points: UnitVectors, units: UnitVectors, left_out: Array) -> Floats:
    """Return each point's Euclidean distance to its nearest prompt, other than prompt `left_out[point]`."""
    nearest = np.empty(points.shape[0])
    for rows in row_blocks(points.shape[0], units.shape[0]):
        block = cosines(points[rows], units)
        block[np.arange(len(block)), left_out[rows]] = -1
        nearest[rows] = block.max(axis=1)
    return np.sqrt(np.where(nearest < 1 - 1e-9, 2 - 2 * nearest, 0))


def typical(units: UnitVectors, labels: Array) -> Array:
    """Find in each cluster the prompt whose mean cosine with its members is highest."""
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    sums = members @ units
    closeness = np.concatenate(
        [(units[rows] * sums[labels[rows]]).sum(axis=1) for rows in row_blocks(len(labels), 1)]
    )
    order = np.lexsort((-np.round(closeness, 9), labels))
    return order[np.searchsorted(labels[order], np.arange(labels.max() + 1))]


def flat_map(units: UnitVectors, seed: int) -> Floats:
    """Place the prompts in a plane by t-SNE, and return their (prompts, 2) coordinates.

    It starts from the first two principal coordinates, which are the answer if there are only a few prompts.
    """
    from sklearn.manifold import TSNE

    products, n = cosines(units, units), units.shape[0]
    centred = products - products.mean(axis=0) - products.mean(axis=1, keepdims=True) + products.mean()
    variances, directions = np.linalg.eigh(centred)
    start = np.zeros((n, 2))
    start[:, : min(n, 2)] = (directions * np.sqrt(np.maximum(variances, 0)))[:, :-3:-1]
    if n < _FEWEST_FOR_TSNE or variances[-1] < 1e-9:
        return start
    start = 1e-4 * (start / start[:, 0].std() + 0.01 * np.random.default_rng(seed).standard_normal((n, 2)))
    perplexity = min(30, n / 4)  # scikit-learn's default, lowered since it must be well below n
    tsne = TSNE(perplexity=perplexity, metric="precomputed", init=start, max_iter=_STEPS, random_state=seed)
    return np.asarray(tsne.fit_transform(np.sqrt(np.maximum(2 - 2 * products, 0))), dtype=float)
