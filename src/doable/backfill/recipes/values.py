"""What a recipe's values come to, for every record of a file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from unicodedata import normalize

from doable.backfill.contract import Skipped
from doable.backfill.recipes.records import Record, Sheet, folded, found
from doable.backfill.recipes.schema import Kind, Value
from doable.data.spelling import MISSING, label, truth

type Fields[K] = Mapping[K, tuple[Value, Kind | None]]  # each with the kind it has unless it says otherwise

_UNREADABLE = object()
_OF_ALL: dict[Kind | None, Callable[[list[Any]], Any]] = {
    "list": lambda values: tuple(map(_text, values)),
    "joined": lambda values: " ".join(map(_text, values)) or None,
    "count": len,
    "length": lambda values: sum(len(str(value)) for value in values) or None,
    "present": bool,
}


def evaluate[K](
    fields: Fields[K], sheet: Sheet, timezone: str | None, date_order: str | None
) -> Iterator[dict[K, Any] | Skipped]:
    """For each record, the fields that have a value."""
    from doable.backfill.recipes import conversion

    kinds = {key: value.kind or kind for key, (value, kind) in fields.items()}
    columns = {
        key: [_picked(value, kinds[key], record) for record in sheet.records]
        for key, (value, _) in fields.items()
    }
    names = {key: next(iter(value.sources), str(value.constant)) for key, (value, _) in fields.items()}
    dates = [text for key in fields if kinds[key] == "time" for text in _texts(columns[key])]
    day_first = conversion.is_day_first(dates, date_order)
    for key, column in columns.items():
        read: Mapping[str, Any]
        if kinds[key] == "time":
            read = conversion.times(_texts(column), names[key], timezone, day_first)
        elif kinds[key] == "number":
            read = conversion.numbers(_texts(column), names[key], sheet.separator)
        else:
            continue
        columns[key] = [read.get(cell, _UNREADABLE) if isinstance(cell, str) else cell for cell in column]
    for cells in zip(*columns.values(), strict=True):
        row = {key: cell for key, cell in zip(columns, cells, strict=True) if cell is not None}
        faults = [key for key, cell in row.items() if cell is _UNREADABLE]
        yield Skipped(f"unreadable {names[faults[0]]}") if faults else row


def is_among(values: Sequence[Any], spellings: Sequence[str]) -> bool:
    return not set(map(_plain, values)).isdisjoint(map(_plain, spellings))


def _picked(value: Value, kind: Kind | None, record: Record) -> Any:
    """The value, in which numbers and times may still be text."""
    values = _gathered(value, record)
    if values and value.cases:
        if (case := _case(value, values, record)) is None:
            return _UNREADABLE
        values = [case]
    if kind in ("number", "truth", "time"):
        values = [each for each in values if _text(each).lower() not in MISSING]
    if not values and value.default is not None:
        values = [value.default]
    if kind in _OF_ALL:
        return _OF_ALL[kind](values)
    return _single(values[0], kind) if values else None


def _case(value: Value, values: Sequence[Any], record: Record) -> str | None:
    for source, case in value.unlisted.items():
        own = _filled(found(record, source))
        if own and not any(is_among(own, words) for words in value.cases.values()):
            return case
    return next((case for case, words in value.cases.items() if is_among(values, words)), value.otherwise)


def _gathered(value: Value, record: Record) -> list[Any]:
    values = [each for source in value.sources for each in found(record, source)] or [value.constant]
    if value.where:
        flags = found(record, value.where)
        values = [each for each, flag in zip(values, flags, strict=False) if truth(_text(flag))]
    return _filled(values)


def _filled(values: Sequence[Any]) -> list[Any]:
    return [each for each in values if each is not None and each != ""]


def _single(value: Any, kind: Kind | None) -> Any:
    if isinstance(value, dict | list):
        return _UNREADABLE
    if kind == "truth":
        return _UNREADABLE if (answer := truth(_text(value))) is None else answer
    if isinstance(value, float) and not abs(value) < float("inf"):
        return None
    return value if kind is None or (kind == "number" and isinstance(value, float)) else _text(value)


def _texts(column: Sequence[Any]) -> list[str]:
    return list(dict.fromkeys(cell for cell in column if isinstance(cell, str)))


def _text(value: Any) -> str:
    # JSON can spell half a surrogate pair, which no file could store.
    return normalize("NFC", str(value).strip().encode(errors="replace").decode())


def _plain(value: Any) -> str:
    return folded(label(_text(value)).replace("’", "'"))
