"""Prompts' vectors as unit rows, dense or sparse, and their cosines a few rows at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from simkit.core.arrays import Array, Floats, dot, ratio, slices
from simkit.core.errors import InputError

UnitVectors = Any
"""(prompts, dimensions) rows of length 1: an array, or a scipy CSR array."""

MOST_PROMPTS = 20_000
"""The most prompts that are clustered. A judgement: the tree needs 4 bytes × prompts², or 1.6 GB here."""
_CELLS, _MOST_ROWS = 2**21, 256
"""The most cosines, and the most rows of them, that are held at once. Judgements, which bound memory."""


def check_count(prompts: int) -> None:
    """Raise an InputError if there are too many prompts to cluster."""
    if prompts > MOST_PROMPTS:
        raise InputError(
            f"there are {prompts:,} prompts to cluster, and the limit is {MOST_PROMPTS:,}: "
            "cluster a random sample, or each subject apart"
        )


def checked_vectors(vectors: Any, name: str = "embeddings") -> Array:
    """Return the vectors as a finite (..., prompts, dimensions) array, or raise an InputError."""
    try:
        array = np.asarray(vectors.toarray() if sparse.issparse(vectors) else vectors)
        array = array if array.dtype.kind in "biufc" else np.array(array.tolist(), dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} is not a table of numbers: give vectors that are all one length") from None
    if array.ndim < 2 or not array.size or array.dtype.kind == "c":
        raise InputError(f"{name} has shape {array.shape}: give real numbers, with a row for each prompt")
    if not (finite := np.isfinite(array).all(axis=-1)).all():
        row = np.argwhere(~finite)[0, -1]
        raise InputError(f"{name} has NaN or infinity in row {row}, counted from 0: embed that prompt again")
    return array


def unit_rows(vectors: Any) -> UnitVectors:
    """Scale each row to length 1, adding a last column that is 1 only for rows of zeros.

    A row of zeros has no direction, so all such rows get the same one, at right angles to all others.
    """
    if sparse.issparse(vectors):
        lengths = np.sqrt(np.asarray(vectors.multiply(vectors).sum(axis=1))).reshape(-1, 1)
        scaled = sparse.csr_array(vectors).multiply(ratio(1, lengths))
        return sparse.csr_array(sparse.hstack([scaled, sparse.csr_array(lengths == 0)], dtype=float))
    rows = np.asarray(vectors, dtype=float)
    rows = ratio(rows, np.abs(rows).max(axis=1, keepdims=True))  # so that no square overflows
    lengths = np.sqrt(dot(rows, rows))[:, None]
    return np.hstack([ratio(rows, lengths), lengths == 0])


def cosines(rows: UnitVectors, others: UnitVectors) -> Floats:
    """Compute the cosine of every row with every one of `others`, as a dense (rows, others) array."""
    if sparse.issparse(rows):
        used = np.unique(rows.indices)
        return np.asarray(others[:, used] @ rows[:, used].toarray().T).T
    return np.asarray(rows @ others.T)


def row_blocks(rows: int, others: int) -> Iterator[slice]:
    """Split the rows into slices that are small enough to hold their cosines with `others` vectors."""
    return slices(rows, min(_CELLS // others, _MOST_ROWS))
