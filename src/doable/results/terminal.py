"""A result as text. Tables are laid out here, since a general one would split names and intervals."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from doable.results.parts import Table, printable, shown

if TYPE_CHECKING:
    from rich.console import Console

PIPED_WIDTH = 120
STYLES = {"Warning: ": "yellow", "Note: ": "dim"}
MARGIN = "  "
INTERVAL = r"\(\S+ to \S+\) *"
WORDS = rf"{INTERVAL}|\S+\s*|\s+"
SIDES = rf"{INTERVAL}|[^\s=]*=|[^\s=]+\s*|\s+"
"""What stays on one line: intervals and words or, in a header or a tight table, each side of an `=`."""


def as_text(blocks: Iterable[str | Table]) -> str:
    """With each sentence on one line, for `grep`."""
    return "\n".join(text for text, _ in _lines(blocks, PIPED_WIDTH, wrap=False))


def print_blocks(blocks: Iterable[str | Table], console: "Console") -> None:
    from rich.text import Text

    for text, style in _lines(blocks, console.width, wrap=True):
        console.print(Text(text, style), soft_wrap=True)


def _lines(blocks: Iterable[str | Table], width: int, *, wrap: bool) -> Iterator[tuple[str, str]]:
    """Each with its style. One empty line sets a table apart."""
    after_table = False
    for place, block in enumerate(blocks):
        if place and (after_table or isinstance(block, Table)):
            yield "", ""
        if isinstance(block, Table):
            yield from ((line.rstrip(), "") for line in _table(block, width))
        elif block.strip() or not after_table:
            text = printable(block.lstrip("\n") if after_table else block)
            style = next((style for start, style in STYLES.items() if text.startswith(start)), "")
            yield _paragraph(text, width) if wrap else text, style
        after_table = isinstance(block, Table)


def _paragraph(text: str, width: int) -> str:
    """Sentences wrap between words. What does not end like one may be a command to copy, and stays whole."""
    if "\n" in text.strip() or not text.endswith((".", ":", "?")):
        return text
    return "\n".join(
        textwrap.fill(line, width, subsequent_indent=MARGIN, break_long_words=False, break_on_hyphens=False)
        for line in text.split("\n")
    )


def _table(table: Table, width: int) -> Iterator[str]:
    """In columns if they can be made to fit, or else row by row."""
    rows = [[printable(shown(cell)) for cell in row] for row in (table.header, *table.rows)]
    if not (columns := [column for column in zip_longest(*rows, fillvalue="") if any(column)]):
        return
    widths = [_widest(column, ".+") for column in columns]
    margin, gap = (MARGIN, 3) if sum(widths) + 3 * len(columns) <= width else ("", 2)
    room = width - len(margin) - gap * (len(columns) - 1)
    for pieces in (WORDS, SIDES):
        least = [max(_widest(column[:1], SIDES), _widest(column[1:], pieces)) for column in columns]
        if sum(least) <= room:
            break
    if sum(least) > room and table.header and len(columns) > 2:
        for place, row in enumerate(rows[1:]):
            yield from [""] * bool(place)
            yield from _table(Table((), [cell for cell in zip(rows[0], row, strict=False) if cell[1]]), width)
        return
    while sum(widths) > room and widths != least:
        widths[max(range(len(widths)), key=lambda column: widths[column] - least[column])] -= 1

    def lines(cells: Sequence[str], pieces: str) -> Iterator[str]:
        wrapped = (_wrapped(cell, own, pieces) for cell, own in zip(cells, widths, strict=True))
        for parts in zip_longest(*wrapped, fillvalue=""):
            padded = (part + " " * (own - _length(part)) for part, own in zip(parts, widths, strict=True))
            yield margin + (" " * gap).join(padded)

    header, *body = zip(*columns, strict=True)
    if table.header:
        yield from lines(header, SIDES)
        yield margin + "─" * (sum(widths) + gap * (len(widths) - 1))
    for cells in body:
        yield from lines(cells, pieces)


def _wrapped(cell: str, width: int, pieces: str) -> Iterator[str]:
    for text in cell.split("\n"):
        line = ""
        for piece in re.findall(pieces, text):
            if line and _length((line + piece).rstrip()) > width:
                yield line.rstrip()
                line = ""
            line += piece
        yield line.rstrip()


def _widest(column: Sequence[str], pieces: str) -> int:
    return max((_length(piece.rstrip()) for cell in column for piece in re.findall(pieces, cell)), default=0)


def _length(text: str) -> int:
    """On the screen, where a Chinese character takes two cells."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
