"""What a report is made of. The terminal, the HTML page and a notebook render these same blocks."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from simkit.core.doubts import Doubt

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def on_two_lines(title: str) -> str:
    """Break a column's title over two lines, as evenly as its spaces and punctuation allow."""
    ends = (match.end() for match in re.finditer(r"[ _/:-](?=.)", title))
    at = min(ends, key=lambda end: max(end, len(title) - end), default=0)
    return f"{title[:at].rstrip()}\n{title[at:]}" if at else title


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    text: str


@dataclass(frozen=True)
class Text:
    """A paragraph. A `strong` one states a main finding, and stands out."""

    text: str
    strong: bool = False
    one_line: bool = False
    """Whether the terminal puts no line break in it, so that a script can take it whole."""
    warning: bool = False
    """Whether it puts the whole report in doubt. A page shows such paragraphs first."""
    note: bool = False
    """Whether it is one of the result's notes or warnings, which the terminal prints apart."""


@dataclass(frozen=True)
class Code:
    """A command for the reader to copy, so the terminal puts no line break in it."""

    text: str


@dataclass(frozen=True)
class Table:
    """A table whose cells are already formatted.

    A newline in a header breaks it in the terminal and in LaTeX. A header that ends in "± SE" says that the
    column's cells end in their Monte Carlo SE.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Collection[int] = (0,)
    """The positions of the columns of text, which are aligned left and may wrap. The others hold numbers."""
    folded: str | None = None
    """If set, the page shows only this title until the reader opens the table."""
    name: str | None = None
    """If set, a result's `to_latex` and `to_markdown` offer the table under this name."""
    caption: str | None = None
    """What a named table is of, if the heading above it does not say."""
    spanned: bool = False
    """Whether the first line of a header is shared by neighbouring columns."""
    below: Sequence[Sequence[str]] = ()
    """If given, a lesser second line for each cell of `rows`, such as its limits. Such a table is a grid of
    like columns: where it is too wide, it goes on in further parts, each with the columns of text."""
    bold: Collection[tuple[int, int]] = ()
    """The row and column of each cell that stands out. A pipe has no bold, so its text needs a mark too."""
    legend: str | None = None
    """What the cells and their marks mean. It follows the table in every format."""

    @classmethod
    def of(
        cls,
        columns: Mapping[str, Iterable[str]],
        words: Collection[str] = (),
        folded: str | None = None,
        name: str | None = None,
    ) -> "Table":
        """Make a table from its columns, by header. The first column and those named in `words` hold text."""
        places = [place for place, header in enumerate(columns) if place == 0 or header in words]
        return cls(list(columns), list(zip(*columns.values(), strict=True)), places, folded, name)

    def column_width(self, place: int) -> int:
        """Count the characters in the longest line of a column, its header included."""
        cells = [row[place] for row in (*self.rows, *self.below)]
        return max(map(len, [*self.header[place].split("\n"), *cells]))

    def parts(self, fits: Callable[["Table"], bool]) -> list["Table"]:
        """Split a grid's columns of numbers evenly into the fewest tables that fit. Others stay whole."""
        numbers = [place for place in range(len(self.header)) if place not in self.words]
        parts = [self]
        for most in range(len(numbers) - 1, 0, -1):
            if not self.below or all(map(fits, parts)):
                break
            parts = [self._with_columns(numbers[part]) for part in even_parts(len(numbers), most)]
        return parts

    def with_broken_headers(self) -> "Table":
        """Break each header over two lines."""
        return replace(self, header=list(map(on_two_lines, self.header)))

    def _with_columns(self, numbers: list[int]) -> "Table":
        """Keep the columns of text, and the columns of numbers at these positions."""
        kept = sorted([*self.words, *numbers])
        return replace(
            self,
            header=[self.header[place] for place in kept],
            rows=[[row[place] for place in kept] for row in self.rows],
            below=[[row[place] for place in kept] for row in self.below],
            words=[kept.index(place) for place in self.words],
            bold={(row, kept.index(place)) for row, place in self.bold if place in kept},
        )


@dataclass(frozen=True)
class Picture:
    """A figure for the page, also saved as figures/NAME.png and .pdf. The terminal leaves it out."""

    name: str
    caption: str
    draw: Callable[..., "Figure"]
    """Draws it. Nothing is drawn until then. An analysis's takes the keyword `ax`."""
    parts: Sequence[slice] = ()
    """If it is too long for a page, the rows for each. `draw` then takes one as the keyword `part`."""
    in_page: bool = True
    """If false, only a result's `plot` draws it."""

    def pages(self) -> list["Picture"]:
        """List the pictures that stand for it in the HTML page: none, itself, or its numbered parts."""
        if not self.in_page:
            return []
        if len(self.parts) < 2:
            return [self]
        return [
            Picture(f"{self.name}-{number}", self.caption, partial(self.draw, part=part))
            for number, part in enumerate(self.parts, 1)
        ]


Block = Heading | Text | Code | Table | Picture


def even_parts(items: int, most: float) -> list[slice]:
    """Split items as evenly as can be into the fewest parts that hold about `most` or fewer each."""
    parts = min(items, math.ceil(items / most))
    return [slice(math.ceil(items * at / parts), math.ceil(items * (at + 1) / parts)) for at in range(parts)]


def note_blocks(notes: Iterable[str]) -> list[Block]:
    """Make a paragraph of each note or warning."""
    return [
        Text(f"Warning: {note}", warning=True, note=True)
        if isinstance(note, Doubt)
        else Text(f"Note: {note}", note=True)
        for note in notes
    ]


def without_page_parts(blocks: Iterable[Block]) -> list[Block]:
    """Keep what a terminal can show of a page: no pictures, notes or folded tables, nor their headings."""
    kept = [
        block
        for block in blocks
        if not isinstance(block, Picture)
        and not (isinstance(block, Text) and block.note)
        and not (isinstance(block, Table) and block.folded)
    ]
    following = [*kept[1:], Heading("")]
    return [
        block
        for block, after in zip(kept, following, strict=True)
        if not (isinstance(block, Heading) and isinstance(after, Heading))
    ]
