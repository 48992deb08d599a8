"""The records of a CSV or JSON file, as dicts, and the fields inside them."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from doable.backfill.contract import Skipped
from doable.backfill.exports import Export
from doable.data import spelling
from doable.errors import InputError

type Record = dict[str, Any]

SEPARATORS = ",;\t|"
TOP_ROWS = 20  # how far down a header is looked for

folded = lru_cache(maxsize=4096)(spelling.folded)


@dataclass(frozen=True)
class Sheet:
    records: list[Record]
    skipped: list[Skipped]
    separator: str | None = None
    wrapper: Record | None = None
    """The last JSON object that held a list of records."""


def is_json(export: Export) -> bool:
    return re.match(r'\s*(?:\{|\[\s*(?:[\[\]{"\d]|$))', export.head) is not None


def names_at_top(export: Export) -> set[str]:
    """The keys or headings that the start of the file may hold, folded."""
    if is_json(export):
        return set(map(folded, re.findall(r'"([^"\\\n]{1,80})"\s*:', export.head)))
    lines = export.head.split("\n", TOP_ROWS)[:TOP_ROWS]
    rows = (re.split(f"[{SEPARATORS}]", line) for line in lines)
    return {folded(cell.strip(' "\r')) for row in rows if len(row) > 1 for cell in row if len(cell) < 80}


def read_sheet(export: Export, wanted: Collection[str] = (), under: Sequence[str] = ()) -> Sheet:
    """The `wanted` names help to find a header. In JSON, records may lie `under` one of these keys."""
    return _from_json(export, under) if is_json(export) else _from_csv(export, set(map(folded, wanted)))


def found(holder: Any, path: str) -> list[Any]:
    """The values at a path such as `labels.name`, one for each item of any list on the way. A gap is None,
    and a field that is not there at all gives nothing."""
    if isinstance(holder, list):
        return [value for item in holder for value in found(item, path) or [None]]
    if not isinstance(holder, dict):
        return []
    if (key := _key(holder, path)) is not None:
        return (holder[key] or [None]) if isinstance(holder[key], list) else [holder[key]]
    head, _, rest = path.partition(".")
    return found(holder[key], rest) if rest and (key := _key(holder, head)) is not None else []


def _key(record: Record, name: str) -> str | None:
    return name if name in record else _keys_by_folded(tuple(record)).get(folded(name))


@lru_cache(maxsize=256)
def _keys_by_folded(keys: tuple[str, ...]) -> dict[str, str]:
    return {folded(key): key for key in keys}


def _from_json(export: Export, under: Sequence[str]) -> Sheet:
    items: list[Any] = []
    wrapper = None
    for document in export.json_documents():
        for item in document if isinstance(document, list) else [document]:
            if inner := [value for key in under for value in found(item, key)]:
                items += [value for value in inner if value is not None]
                wrapper = item
            else:
                items.append(item)
    records = [item for item in items if isinstance(item, dict)]
    return Sheet(records, [Skipped("not a JSON object")] * (len(items) - len(records)), wrapper=wrapper)


def _from_csv(export: Export, wanted: set[str]) -> Sheet:
    from doable.data import grids

    def header_of(separator: str) -> tuple[int, int, int, str]:
        top = list(islice(_rows(export.head, separator, strict=False), TOP_ROWS)) or [[""]]
        position = grids.header_position(top, wanted) if any(top[0]) else 0
        return grids.wanted_in(top[position], wanted), len(top[position]), -position, separator

    try:
        *_, up, separator = max(map(header_of, SEPARATORS), key=lambda header: header[:3])
        header, *rows = list(_rows(export.text(), separator, strict=True))[-up:] or [[]]
    except csv.Error as error:
        raise InputError(
            f"{export} cannot be split into cells ({error}). "
            'Close each quote at the end of its cell, and write "" for a quote inside one.'
        ) from None
    width = max((i + 1 for i, name in enumerate(header) if name), default=0)
    rows = [row for row in rows if row != header]  # exports joined end to end
    whole = [row for row in rows if len(row) >= width and not any(row[len(header) :])]
    ragged = [Skipped("more or fewer cells than the header")] * (len(rows) - len(whole))
    return Sheet([_record(header, row) for row in whole], ragged, separator)


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
        if any(cells := [cell.strip() for cell in row]) and not re.fullmatch("sep=.?", "".join(cells)):
            yield cells


def _record(header: Sequence[str], row: Sequence[str]) -> Record:
    """A heading that repeats, as Jira's do, gives a list."""
    cells: dict[str, list[str]] = {}
    for name, cell in zip(header, row, strict=False):
        cells.setdefault(name, []).append(cell)
    return {name: values if len(values) > 1 else values[0] for name, values in cells.items() if name}
