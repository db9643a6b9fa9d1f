"""A delimited text file as columns of text, with the line that each row came from."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simkit.data.arrays import Array
from simkit.data.errors import InputError, counted, listed
from simkit.readers.text import read_utf8

KEY = "prompt_id"
_EXAMPLE = "model,prompt_id,cluster,score"
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 100  # lines


@dataclass(frozen=True)
class Column:
    """Row i holds `labels[codes[i]]`. Work is done on the distinct labels, which are few."""

    codes: Array
    labels: list[str]

    @classmethod
    def merging(cls, codes: Array, labels: list[str]) -> "Column":
        """From labels that may repeat or go unused; they come out in order of first appearance."""
        merged, distinct = pd.factorize(np.array(labels, dtype=object))
        renumbered, used = pd.factorize(merged[codes])
        return cls(renumbered, distinct[used].tolist())

    @classmethod
    def joining(cls, columns: list["Column"]) -> "Column":
        if len(columns) == 1:
            return columns[0]
        starts = itertools.accumulate((len(column.labels) for column in columns), initial=0)
        codes = np.concatenate([column.codes + at for column, at in zip(columns, starts, strict=False)])
        return cls.merging(codes, [label for column in columns for label in column.labels])

    def at(self, row: int) -> str:
        return self.labels[int(self.codes[row])]

    def equals(self, label: str) -> Array:
        return np.asarray(self.codes == (self.labels.index(label) if label in self.labels else -1))

    def first_rows(self, preferring: Array | None = None) -> Array:
        """For each label, the first row that holds it; among the preferred rows, if it has any."""
        first = np.empty(len(self.labels), dtype=np.intp)
        for rows in (
            np.arange(len(self.codes)),
            *([] if preferring is None else [np.flatnonzero(preferring)]),
        ):
            first[self.codes[rows[::-1]]] = rows[::-1]
        return first

    def keeping(self, rows: Array) -> "Column":
        return Column.merging(self.codes[rows], self.labels)


def cleaned(cell: str) -> str:
    """Without padding, or the apostrophe that keeps a formula from running in a spreadsheet."""
    cell = cell.strip()
    if cell.startswith(("'=", "'+", "'-", "'@")) and not cell.endswith("'"):
        cell = cell[1:]
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell.strip("\ufeff\u200b").strip())


def _normal(name: str) -> str:
    """Headers match whatever their case, spaces and punctuation: "Prompt ID" is prompt_id."""
    return re.sub(r"[\s_\-:*]+", "", cleaned(name).casefold())


class Table:
    """The rows below the header, which is the first line to name the `key` column. Empty rows are left
    out."""

    def __init__(self, path: Path, notes: list[str], key: str = KEY, example: str = _EXAMPLE) -> None:
        self.path = path
        text = read_utf8(path, notes)
        self.delimiter, self._skipped, offset, header = _find_header(path, text, key, example)
        self._text = text[offset:]
        self.names = [cleaned(name) for name in header]
        if self._skipped:
            notes.append(f"{path}: the header is on line {self._skipped + 1}; what is above it was left out.")
        self._columns = self._parse()
        self._records = np.arange(len(self._columns[0].codes))
        self._drop_empty_rows_and_headers()
        self._check_lengths()
        if not len(self):
            raise InputError(f"{path} has a header and no rows: add them")

    def __len__(self) -> int:
        return len(self._records)

    def column(self, name: str) -> Column | None:
        found = [i for i, own in enumerate(self.names) if own and _normal(own) == _normal(name)]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns called {name}: rename all but one")
        return self._columns[found[0]] if found else None

    def labels(self, name: str, mend: str = "fill it in") -> Column | None:
        """A column in which no cell may be empty."""
        column = self.column(name)
        if column is not None and "" in column.labels:
            raise self.error(int(column.equals("").argmax()), f"{name} is empty: {mend}")
        return column

    def place(self, row: int) -> str:
        line, _ = next(itertools.islice(self._scan(), int(self._records[row]), None))
        return f"{self.path}, line {line}"

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.place(row)}: {message}")

    def _scan(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each record with its first line. It is slower than `_parse`, and serves to explain faults."""
        csv.field_size_limit(2**31 - 1)
        reader = csv.reader(
            _lines(self._text), delimiter=self.delimiter, skipinitialspace=True, strict=strict
        )
        line = self._skipped + 1
        try:
            for record in reader:
                yield line, record
                line = self._skipped + reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{self.path}, line {line}: a quote is never closed: close or remove it"
            ) from None

    def _parse(self) -> list[Column]:
        options: dict[str, Any] = {"sep": self.delimiter, "header": None, "dtype": "category"}
        options |= {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
        try:
            frame = pd.read_csv(io.BytesIO(self._text), **options)
        except pd.errors.ParserError as error:
            unclosed = "EOF inside string" in str(error)
            widest = max(len(record) for _, record in self._scan(strict=unclosed))
            try:
                frame = pd.read_csv(io.BytesIO(self._text), names=list(range(widest)), **options)
            except pd.errors.ParserError:
                raise InputError(f"{self.path} is not a well-formed table: save it again as CSV") from None
        return [
            Column.merging(cells.cat.codes.to_numpy(), [cleaned(label) for label in cells.cat.categories])
            for _, cells in frame.items()
        ]

    def _drop_empty_rows_and_headers(self) -> None:
        """A header comes again where files were joined end to end."""
        empty = np.logical_and.reduce([column.equals("") for column in self._columns])
        header = np.logical_and.reduce([column.codes == column.codes[0] for column in self._columns])
        self._records = np.flatnonzero(~(empty | header))
        self._columns = [column.keeping(self._records) for column in self._columns]

    def _check_lengths(self) -> None:
        """A row that is too short looks like empty cells once parsed, so those call for a second look."""
        width = max(i for i, name in enumerate(self.names) if name) + 1
        beyond = self._columns[len(self.names) :]
        if "" not in self._columns[width - 1].labels and not any(any(c.labels) for c in beyond):
            return
        for line, record in self._scan():
            cells = [cleaned(cell) for cell in record]
            if any(cells) and (len(cells) < width or any(cells[len(self.names) :])):
                mend = (
                    "quote any cell that holds the separator"
                    if len(cells) > width
                    else "complete or delete it"
                )
                found = f"this row has {counted(len(cells), 'cell')} and the header has {width}"
                raise InputError(f"{self.path}, line {line}: {found}: {mend}")


def _lines(text: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="")


def _find_header(path: Path, text: bytes, key: str, example: str) -> tuple[str, int, int, list[str]]:
    """The delimiter, the lines and bytes above the header, and the header's cells."""
    offset = 0
    widest: list[str] = []
    for skipped, line in enumerate(itertools.islice(_lines(text), _HEADER_WITHIN)):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            if _normal(key) in map(_normal, cells) and (len(cells) > 1 or not skipped):
                return delimiter, skipped, offset, cells
            widest = cells if len(cells) > len(widest) else widest
        offset += len(line.encode())
    found = listed((repr(cleaned(cell)[:30]) for cell in widest), 8)
    raise InputError(f"{path} has no {key} column among {found}: give it a header such as {example}")
