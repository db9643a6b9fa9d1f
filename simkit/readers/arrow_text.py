"""An Arrow column of strings as codes and labels, quickly even where millions of them differ."""

from typing import Any

import numpy as np
import pyarrow

from simkit.data.arrays import Array

_LOOK = 200_000  # rows
_LONGEST = 64  # bytes of an id that is hashed here
_MIX = np.uint64(0x9E3779B97F4A7C15)


def factorized(cells: Any) -> tuple[Array, list[str], bool]:
    """Codes and labels in order of first appearance, and whether the labels need no cleaning."""
    if len(cells) > _LOOK and _are_distinct(cells[:_LOOK]) and _are_distinct(cells):
        codes, distinct = np.arange(len(cells), dtype=np.int32), cells
    else:
        chunks = cells.dictionary_encode().chunks
        codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks])
        distinct = pyarrow.chunked_array([chunks[-1].dictionary])
    labels: list[str] = []
    for chunk in distinct.chunks:
        labels += chunk.to_numpy(zero_copy_only=False).tolist()
    return codes, labels, all(map(_is_plain, distinct.chunks))


def _buffers(chunk: Any) -> tuple[Array, Array]:
    """The offsets of its strings, and their bytes."""
    kind = np.int64 if pyarrow.types.is_large_string(chunk.type) else np.int32
    offsets = np.frombuffer(chunk.buffers()[1], kind)[chunk.offset : chunk.offset + len(chunk) + 1]
    return offsets - offsets[0], np.frombuffer(chunk.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def _are_distinct(cells: Any) -> bool:
    """Distinct hashes prove it, and sorting those takes a tenth of the time that a table of strings does."""
    hashes = []
    for offsets, data in map(_buffers, cells.chunks):
        lengths, padded = np.diff(offsets), np.concatenate([data, np.zeros(_LONGEST + 8, np.uint8)])
        if lengths.max(initial=0) > _LONGEST:
            return False
        words = np.ndarray((len(padded) - 7,), "<u8", padded, strides=(1,))
        own = np.zeros(len(lengths), np.uint64)
        for start in range(0, lengths.max(initial=0), 8):
            spare = (64 - 8 * np.clip(lengths - start, 1, 8)).astype(np.uint64)
            mixed = (own ^ words[offsets[:-1] + start] << spare >> spare) * _MIX
            own = np.where(lengths > start, mixed ^ mixed >> np.uint64(29), own)
        hashes.append(own)
    ordered = np.concatenate(hashes)
    ordered.sort()
    return bool((ordered[1:] != ordered[:-1]).all())


def _is_plain(chunk: Any) -> bool:
    """Printable ASCII, with no padding and no leading apostrophe."""
    offsets, data = _buffers(chunk)
    if not len(data):
        return True
    filled = np.diff(offsets) > 0
    firsts, lasts = data[offsets[:-1][filled]], data[offsets[1:][filled] - 1]
    edges = (firsts == ord(" ")) | (firsts == ord("'")) | (lasts == ord(" "))
    return bool(data.min() >= ord(" ") and data.max() <= ord("~") and not edges.any())
