"""A result as a tidy table: one row for each item, and one plain value in each cell."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, get_args, get_origin

from doable.results.parts import Estimate, Table, plain, shown

if TYPE_CHECKING:
    import pandas as pd

type Record = dict[str, Any]


def frame(result: Any) -> "pd.DataFrame":
    import pandas as pd

    if not (rows := [dict(_cells(row)) for row in result.records()]):
        kinds = list(_lists(result).values())[:1]
        return pd.DataFrame(columns=[field.name for kind in kinds for field in fields(kind)])
    table = pd.DataFrame(rows)
    # A part that a row lacks has left an empty column beside those of its fields.
    empty = [name for name in table if table[name].isna().all()]
    return table.drop(columns=[name for name in empty if table.columns.str.startswith(f"{name}_").any()])


def record(item: Any, *without: str) -> Record:
    """The fields that JSON shows, but for the lists of further items."""
    left_out = {*without, *_lists(item)}
    listed = (field.name for field in fields(item) if field.metadata.get("json", True))
    return {name: getattr(item, name) for name in listed if name not in left_out}


def records(result: Any) -> Iterator[Record]:
    """An item that measures nothing, and only groups further items, gives a row for each of those."""
    if not (lists := list(_lists(result))):
        tables = [value for value in record(result).values() if isinstance(value, Table)]
        rows = [dict(zip(table.header, row, strict=True)) for table in tables for row in table.rows]
        yield from rows if tables else [record(result)]
        return
    for name, item in _named(getattr(result, lists[0])):
        measures = any({float, Estimate} & {field.type, *get_args(field.type)} for field in fields(item))
        inner = () if measures or not _lists(item) else getattr(item, list(_lists(item))[-1])
        own = ({} if name is None else {lists[0].removesuffix("s"): name}) | record(item)
        yield from [own | record(each) for _, each in _named(inner)] or [own]


def _lists(item: Any) -> dict[str, Any]:
    """The fields that are declared to hold several records, each with their class."""
    return {
        field.name: kind
        for field in fields(item)
        if get_origin(field.type) in (tuple, list, dict)
        for kind in get_args(field.type)
        if is_dataclass(kind) and kind is not Estimate
    }


def _named(items: Any) -> Iterable[tuple[str | None, Any]]:
    return items.items() if isinstance(items, Mapping) else ((None, item) for item in items)


def _cells(row: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """An `estimate` gives `mean`, `sd`, `lower` and `upper`. Any other part gives `PART_FIELD`."""
    for key, value in row.items():
        name = f"{prefix}{key}"
        if is_dataclass(value):
            yield from _cells(record(value), prefix if key == "estimate" else f"{name}_")
        elif isinstance(value, Mapping) and any(isinstance(each, Estimate) for each in value.values()):
            yield from _cells(dict(value), f"{name}_")
        elif key.startswith("bounds") and value:
            yield from zip((f"{name}_lower", f"{name}_upper"), value, strict=True)
        elif isinstance(value, Mapping | list | tuple):
            yield name, shown(value)
        else:
            yield name, value if isinstance(value, datetime) else plain(value)
