"""From a grid to a table: finding the header, and telling the records from what people put around them.

A *grid* holds the stripped cells of a text file or a sheet, indexed by line number. "" is a blank cell, and
NaN lies past the end of its line.
"""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from doable.data.cells import labels, numbers
from doable.data.spelling import folded
from doable.errors import InputError

HEADER_ROWS = 100  # how far down a header is looked for

# One long description would otherwise refuse its whole file, at 128 KiB. No reader has a limit of its own.
csv.field_size_limit(2**31 - 1)

_TOTAL = re.compile(
    r"(grand |sub-?)?totals?|sum|average|mean"
    r"|(gesamt|zwischen)?summe|gesamt(ergebnis)?|totaa?le?|合计|合計|итого"
)
_SUBTOTAL = r"(?i)(?:grand total|sub-?total|zwischensumme)\b"


def from_grid(grid: pd.DataFrame, wanted: set[str], *, can_shift: bool) -> pd.DataFrame:
    """`can_shift` says that a stray separator could have moved cells to the wrong column."""
    grid = grid[_filled(grid).any(axis="columns")]
    if grid.empty:
        return pd.DataFrame()
    top = top_rows(grid)
    position = header_position(top, wanted)
    header, line = top[position], grid.index[position]
    body = _without_notes(grid.iloc[position + 1 :], header)
    body = _without_repeated_headers(body, header)
    if can_shift:
        _refuse_ragged_rows(body, header)
    named = [i for i, name in enumerate(header) if name]
    table = with_names(body.iloc[:, named], [header[i] for i in named], f"line {line}")
    table = table.where(_filled(table)).dropna(how="all")
    table = _without_units(table)
    _refuse_totals(table)
    return table.reset_index(drop=True)


def _filled(grid: pd.DataFrame) -> pd.DataFrame:
    return grid.notna() & (grid != "")


def _texts(row: pd.Series) -> list[str]:
    """A row's cells as text, up to the end of its line."""
    cells = row.dropna()
    if all(isinstance(cell, str) for cell in cells):
        return list(cells)
    return [c if isinstance(c, str) else name for c, name in zip(cells, labels(cells), strict=True)]


def top_rows(grid: pd.DataFrame) -> list[list[str]]:
    return [_texts(row) for _, row in grid.head(HEADER_ROWS).astype(object).iterrows()]


def wanted_in(row: Sequence[str], wanted: set[str]) -> int:
    return len(wanted.intersection(map(folded, row)))


def header_position(rows: Sequence[Sequence[str]], wanted: set[str]) -> int:
    """The row with the most wanted names; failing that, the first that is about as full as any."""
    hits = [wanted_in(row, wanted) for row in rows]
    sizes = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if max(hits) > 1:
        return hits.index(max(hits))
    # One name alone may be a word in a title, or a level in the data.
    if max(sizes) == 1:
        return hits.index(max(hits))
    return next(i for i, size in enumerate(sizes) if size > 1 and (hits[i] or size >= max(sizes) - 1))


def _without_notes(body: pd.DataFrame, header: Sequence[str]) -> pd.DataFrame:
    """Drops `#` comments, and the lines of prose that stand alone under a table."""
    if sum(map(bool, header)) < 2:
        return body
    alone = _filled(body).sum(axis="columns") == 1
    short = body[len(header) - 1].isna()
    starts = body.loc[alone | short, 0].astype("str")
    body = body.drop(starts.index[starts.str.match(r"#(?:\s|#|$)")])
    end = len(body)
    while end and alone[body.index[end - 1]]:
        row = body.iloc[end - 1]
        place, text = next((i, text) for i, text in enumerate(_texts(row)) if text)
        if not re.search(r"[^\W\d].* |\s[^\W\d]{3}", text) or (body[place] == text).sum() > 1:
            break
        end -= 1
    return body.iloc[:end]


def _without_repeated_headers(body: pd.DataFrame, header: Sequence[str]) -> pd.DataFrame:
    """Exports that were joined end to end repeat their header."""
    first = next(i for i, name in enumerate(header) if name)
    names = [name for name in header if name]
    repeats = []
    for line, row in body[body[first].isin(names)].iterrows():
        cells = [text for text in _texts(row) if text]
        if cells == names:
            repeats.append(line)
        elif sorted(cells) == sorted(names) and not all(name.isdigit() for name in names):
            raise InputError(f"line {line}, {_shown(row)}, is the header in another order. Use one order.")
    return body.drop(repeats)


def _without_units(table: pd.DataFrame) -> pd.DataFrame:
    """Drops a row under the header that holds only units, such as `(kg)`, `[s]` or `-`."""
    cells = pd.Series(table.head(1).to_numpy().ravel()).dropna().astype("str")
    return table.iloc[1:] if len(cells) > 1 and cells.str.fullmatch(r"[(\[]\D+[)\]]|-+").all() else table


def _refuse_ragged_rows(body: pd.DataFrame, header: Sequence[str]) -> None:
    if body.empty:
        return
    needed = max(i for i, name in enumerate(header) if name) + 1
    widths = body.notna().sum(axis="columns")
    # Separators at the end of every line are harmless. On a few lines they betray a cell that was split.
    stray = (widths > max(len(header), widths.mode()[0])) | _filled(body.iloc[:, needed:]).any(axis="columns")
    if (ragged := stray | (widths < needed)).any():
        line = body.index[int(ragged.argmax())]
        raise InputError(
            f"line {line}, {_shown(body.iloc[ragged.argmax()])}, has {widths[line]} cells, but the header "
            f"names {needed}. Give each row one cell for each name, and quote cells that hold the separator."
        )


def _refuse_totals(table: pd.DataFrame) -> None:
    if len(table) < 3:
        return
    subtotals = np.flatnonzero(table.iloc[:, 0].astype("str").str.match(_SUBTOTAL))
    ends = [i for i in (0, len(table) - 1) if _is_called_total(table, i)]
    for position in [*subtotals, *ends, *([-1] if _ends_in_sums(table) else [])]:
        raise InputError(
            f"line {table.index[position]}, {_shown(table.iloc[position])}, looks like a row of totals. "
            "Delete it; if it is a record, move it among the others."
        )


def _is_called_total(table: pd.DataFrame, position: int) -> bool:
    # A word that other rows hold too is a level, as in "average" or "total".
    return any(
        isinstance(cell, str)
        and _TOTAL.fullmatch(cell.casefold().rstrip(":"))
        and (table[name] == cell).sum() == 1
        for name, cell in table.iloc[position].dropna().head(1).items()
    )


def _ends_in_sums(table: pd.DataFrame) -> bool:
    for name in table.iloc[-1].dropna().index:
        with suppress(InputError):
            # A look at the top rules out most columns, without converting them.
            top = numbers(pd.concat([table[name].iloc[:-1].head(20), table[name].tail(1)]))
            if top[-1] <= 0 or (top[:-1] > top[-1]).any() or np.nansum(top[:-1]) > top[-1] * 1.001:
                continue
            values = numbers(table[name])
            above = values[:-1]
            if (above > 0).sum() >= 5 and not (above < 0).any() and np.isclose(np.nansum(above), values[-1]):
                return True
    return False


def _shown(row: pd.Series) -> str:
    return repr(" | ".join(_texts(row))[:60])


def with_names(table: pd.DataFrame, names: Sequence[str], place: str) -> pd.DataFrame:
    first: dict[str, int] = {}
    for position, name in enumerate(names):
        earlier = first.setdefault(name, position)
        if earlier != position and not table.iloc[:, earlier].equals(table.iloc[:, position]):
            raise InputError(f"{place} names two different columns {name!r}. Rename or delete one.")
    return table.iloc[:, list(first.values())].set_axis(list(first), axis="columns")
