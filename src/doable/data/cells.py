"""One column's cells as numbers, truths, labels or times. Each distinct spelling is converted once."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser as date_parser
from numpy.typing import NDArray

from doable.data.config import time_zone
from doable.data.spelling import MISSING, label, truth
from doable.errors import InputError

# The key in a table's `attrs` for what its file says of decimals: ".", ",", or None if it could be either.
# Without the key a point is a decimal point, as in Python and JSON.
DECIMAL_MARK = "decimal_mark"

_UNIT = "%|[$€£¥₹₩₽]|(?:US|R|A|C)\\$|USD|EUR|GBP|CHF|JPY|CAD|AUD"
_SPACE = "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}]"
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－", "0123456789.,-")
_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_EITHER_MARK = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"

_DAY_AND_MONTH = r"^(\d{1,2})([./-]) ?(\d{1,2})[./-] ?(\d{4}|\d\d)(?:,? +|T|$)"
_YEAR_FIRST = r"^(\d{4})[./年](\d{1,2})[./月](\d{1,2})日?"
_ISO_DAY = r"(?:\d{4}-\d{1,2}-\d{1,2}|\d{8}(?:T|$))"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_ZONED = r"[T ]\d[\d:.]* ?(?:Z|[+-]\d\d?(?::?\d\d)?)$"
_WRITE_ISO = "Write times like 2025-01-26 14:30."


def numbers(column: pd.Series) -> NDArray[np.float64]:
    """The column as floats, NaN where it is missing."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    elif (plain := _plain(column)) is not None and _proves_its_mark(plain):
        values = np.array(plain.cast(pa.float64()))
    else:
        # A cell that is a number already must not be read by the decimal mark of its text neighbours.
        cells = column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column
        native = _are_numbers(cells)
        values = np.empty(len(cells))
        values[native] = cells[native].to_numpy(dtype=np.float64)
        values[~native] = _written_numbers(_Spellings.of(cells[~native]).without_missing())
    if (infinite := np.isinf(values)).any():
        raise _fault(column, int(infinite.argmax()), "is not finite. Correct it, or leave the cell empty.")
    return values


def truths(column: pd.Series) -> NDArray[np.float64] | None:
    """The column as 0, 1 and NaN, or None unless every cell says yes, no or nothing."""
    spellings = _Spellings.of(column).without_missing()
    values = []
    for text in spellings.texts:
        if (value := truth(text)) is None:
            return None
        values.append(value)
    return spellings.spread(np.array(values, dtype=np.float64), np.nan)


def labels(column: pd.Series) -> NDArray[np.object_]:
    """The column as names of levels, None where it is blank."""
    spellings = _Spellings.of(column)
    texts = spellings.texts
    if column.attrs.get(DECIMAL_MARK) == ",":
        texts = texts.str.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
    return spellings.spread(np.array([label(text) or None for text in texts.tolist()], dtype=object), None)


def times(column: pd.Series, timezone: str) -> pd.Series:
    """The column as times in `timezone`, NaT where it is missing. A time without a zone is local."""
    zone = time_zone(timezone)
    if column.dtype.kind == "M":
        moments = pd.DatetimeIndex(column)
        moments = moments.tz_convert(zone) if moments.tz else _localize(moments, zone)
    else:
        spellings = _Spellings.of(column).without_missing()
        moments = _written_times(spellings, zone).take(spellings.codes, allow_fill=True, fill_value=np.nan)
    return pd.Series(moments, index=column.index, name=column.name)


def decimal_marks(column: pd.Series) -> set[str]:
    """The decimal mark that a column of written numbers proves, if any."""
    if (plain := _plain(column)) is not None:
        return {"."} if _has_unmistakable_point(plain) else set()
    bare = _bare(_Spellings.of(column).without_missing().texts)
    fits = {mark: bool(bare.str.fullmatch(_number_with(mark)).all()) for mark in ".,"}
    return {mark for mark in fits if fits[mark]} if fits["."] != fits[","] else set()


def _plain(column: pd.Series) -> pa.Array | None:
    """The cells, if they are text and each is a bare number or a gap. Most columns are, and need no more."""
    if column.dtype != "str":
        return None
    cells = pa.array(column)
    return cells if pc.all(pc.match_substring_regex(cells, f"^{_PLAIN}$")).as_py() else None


def _has_unmistakable_point(plain: pa.Array) -> bool:
    return not pc.all(pc.match_substring_regex(plain, f"^{_number_with(',')}$")).as_py()


def _proves_its_mark(plain: pa.Array) -> bool:
    """Unless a point could part thousands, as in 1.234."""
    return not pc.any(pc.match_substring(plain, ".")).as_py() or _has_unmistakable_point(plain)


@dataclass(frozen=True)
class _Spellings:
    """A column's distinct cells as stripped text, in order of appearance."""

    column: pd.Series
    texts: pd.Series
    codes: NDArray[np.intp]  # each row's place in `texts`, or -1

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        cells = column
        if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
            # Hashing would take True for 1, and fail on a list.
            cells = pd.Series([_text(cell) for cell in column.tolist()], dtype="str").mask(
                column.isna().to_numpy()
            )
        codes, distinct = pd.factorize(cells)
        texts = distinct if distinct.dtype == "str" else [_text(cell) for cell in distinct.to_numpy()]
        return cls(column, pd.Series(texts, dtype="str").str.strip(), codes)

    def without_missing(self) -> Self:
        kept = ~self.texts.str.lower().isin(MISSING).to_numpy()
        codes = self.spread(np.where(kept, kept.cumsum() - 1, -1), -1)
        return type(self)(self.column, self.texts[kept].reset_index(drop=True), codes)

    def spread[T: np.generic](self, values: NDArray[T], missing: Any) -> NDArray[T]:
        """From a value for each spelling to a value for each row."""
        return np.append(values, np.array([missing], dtype=values.dtype))[self.codes]

    def first(self, chosen: pd.Series) -> str:
        return str(self.texts[chosen].iloc[0])

    def refuse(self, faulty: pd.Series, problem: str) -> None:
        if faulty.any():
            raise _fault(self.column, int((self.codes == faulty.argmax()).argmax()), problem)


def _text(cell: object) -> str:
    match cell:
        case str():
            return cell
        case bool() | np.bool_():
            return "true" if cell else "false"
        case float() | np.floating() if cell.is_integer():
            return str(int(cell))
        case np.datetime64():
            return _text(pd.Timestamp(cell))
        case datetime() if pd.notna(cell):
            dated = cell.tzinfo is None and cell.time() == time()
            return cell.date().isoformat() if dated else cell.isoformat(" ")
        case list() | dict():
            return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


def _fault(column: pd.Series, position: int, problem: str) -> InputError:
    # A filtered column keeps its index, which still tells the row of the whole table.
    key = column.index[position]
    row = int(key) if isinstance(key, int | np.integer) else position
    value = _text(column.iloc[position])
    return InputError(f"Column {str(column.name)!r}, data row {row + 1}: {value[:60]!r} {problem}")


def _are_numbers(column: pd.Series) -> NDArray[np.bool_]:
    if column.dtype != object:
        return np.zeros(len(column), dtype=bool)
    # An integer too long for a float goes the way of text, where it is refused by name.
    kinds = (float, np.floating, np.integer, np.bool_, Decimal)
    return np.array(
        [
            isinstance(cell, kinds) or (isinstance(cell, int) and abs(cell) < 1e300)
            for cell in column.tolist()
        ],
        dtype=bool,
    )


def _written_numbers(spellings: _Spellings) -> NDArray[np.float64]:
    texts, scale = spellings.texts, 1
    if not texts.str.fullmatch(_PLAIN).all() or texts.str.fullmatch(_EITHER_MARK + r"|[+-]?\d+").all():
        bare = _bare(texts)
        mark = _decimal_mark(spellings, bare)
        scale = 100 if _shared_unit(spellings, bare) == "%" else 1
        texts = bare.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    return spellings.spread(texts.astype("float64[pyarrow]").to_numpy(dtype=np.float64) / scale, np.nan)


def _bare(texts: pd.Series) -> pd.Series:
    """Numbers without units, spaces between thousands, or an accountant's ways to write minus."""
    if texts.str.contains("[０-９]").any():
        texts = texts.str.translate(_FULL_WIDTH)
    for pattern, replacement in (
        ("[\N{MINUS SIGN}\N{EN DASH}]", "-"),
        (f"^([(+-]?)(?:{_UNIT}){_SPACE}*", r"\1"),
        (f"{_SPACE}*(?:{_UNIT})(\\)?)$", r"\1"),
        (r"^\((.+)\)$", r"-\1"),
        (r"^([0-9.,]+)-$", r"-\1"),
    ):
        texts = texts.str.replace(pattern, replacement, regex=True)
    gap = f"(?:{_SPACE}|['’])"
    spaced = texts.str.fullmatch(f"[+-]?[0-9]{{1,3}}(?:{gap}[0-9]{{3}})+(?:[.,][0-9]*)?")
    return texts.mask(spaced, texts.str.replace(gap, "", regex=True)) if spaced.any() else texts


def _number_with(mark: str) -> str:
    # Thousands after a decimal point may be grouped the Indian way, 12,34,567.
    grouped = (
        r"[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}" if mark == "." else r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+"
    )
    return f"[+-]?(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"


def _decimal_mark(spellings: _Spellings, bare: pd.Series) -> str:
    """The column's own evidence comes first, then its file's."""
    point, comma = (bare.str.fullmatch(_number_with(mark)) for mark in ".,")
    spellings.refuse(~point & ~comma, "is not a finite number. Correct it, or leave the cell empty.")
    if not point.all() and not comma.all():
        example = spellings.first(~comma)
        spellings.refuse(~point, f"has a decimal comma, but {example!r} has a point. Use one throughout.")
    if not (point.all() and comma.all()):
        return "." if point.all() else ","
    attrs = spellings.column.attrs
    if mark := attrs.get(DECIMAL_MARK):
        return str(mark)
    spellings.refuse(
        bare.str.contains("[.,]" if DECIMAL_MARK in attrs else ","),
        "could hold decimals or thousands. Save it without thousands separators, or with one more decimal.",
    )
    return "."


def _shared_unit(spellings: _Spellings, bare: pd.Series) -> str | None:
    marked = spellings.texts.str.contains(_UNIT)
    if not marked.any():
        return None
    example = spellings.first(marked)
    unit: str = re.findall(_UNIT, example)[0]
    # 5 among dollars is $5, but among percentages it may be 5% or 500%.
    needs_unit = marked | bare.str.contains("[1-9]") if unit == "%" else marked
    spellings.refuse(
        needs_unit & ~spellings.texts.str.contains(unit, regex=False),
        f"is not in the unit of {example!r}. Use one unit throughout.",
    )
    return unit


def _localize(moments: pd.DatetimeIndex, zone: ZoneInfo) -> pd.DatetimeIndex:
    # The hour that repeats in autumn is taken as its first pass.
    return moments.tz_localize(zone, ambiguous=np.ones(len(moments), dtype=bool), nonexistent="shift_forward")


def _written_times(spellings: _Spellings, zone: ZoneInfo) -> pd.DatetimeIndex:
    """Every spelling is rewritten to ISO 8601, the common ones in bulk and the rest one by one."""
    texts = _year_first(spellings)
    texts = texts.str.replace(" ?(?:UTC|GMT)$", "Z", regex=True)
    moments = _from_iso(texts)
    rewrites: tuple[Callable[[pd.Series], pd.Series], ...] = (_from_twelve_hours, _from_epoch, _from_words)
    for rewrite in rewrites:
        if (unread := moments.isna()).any():
            texts = texts.mask(unread, rewrite(texts[unread]).fillna(texts[unread]))
            moments = moments.mask(unread, _from_iso(texts[unread]))
    spellings.refuse(moments.isna(), f"is not a date, or its zone is not an offset. {_WRITE_ISO}")
    as_utc = pd.DatetimeIndex(moments)
    zoned = texts.str.contains(_ZONED).to_numpy()
    return as_utc.tz_convert(zone).where(zoned, _localize(as_utc.tz_localize(None), zone))


def _year_first(spellings: _Spellings) -> pd.Series:
    texts = spellings.texts.str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True)
    unordered = texts.str.match(_DAY_AND_MONTH)
    if not unordered.any():
        return texts
    first, mark, second = (
        texts.str.replace(_DAY_AND_MONTH + ".*", group, regex=True).where(unordered, "0")
        for group in (r"\1", r"\2", r"\3")
    )
    one, two = (part.astype("int64[pyarrow]").astype(int) for part in (first, second))
    day_first, month_first = one > 12, two > 12
    if day_first.any():
        example = spellings.first(day_first)
        spellings.refuse(month_first, f"cannot be read with the day first, as {example!r} is. {_WRITE_ISO}")
    elif not month_first.any():
        # Those who write dates with dots put the day first.
        spellings.refuse((one != two) & (mark != "."), f"could be day/month or month/day. {_WRITE_ISO}")
    ordered = texts.str.replace(
        _DAY_AND_MONTH, r"\4-\1-\3 " if month_first.any() else r"\4-\3-\1 ", regex=True
    )
    # Two-digit years turn at 69, as in POSIX.
    ordered = ordered.str.replace(r"^(69|[7-9]\d)-", r"19\1-", regex=True)
    ordered = ordered.str.replace(r"^(\d\d)-", r"20\1-", regex=True)
    return texts.mask(unordered, ordered.str.strip())


def _from_iso(texts: pd.Series) -> pd.Series:
    whole_days = texts.where(texts.str.match(_ISO_DAY))
    return pd.to_datetime(whole_days, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")


def _from_twelve_hours(texts: pd.Series) -> pd.Series:
    dated = texts.where(texts.str.match(_ISO_DAY))  # pandas would read "now" in any format
    padded = dated.str.replace(r" (\d+:\d\d) ?([AaPp])", r" \1:00 \2", regex=True)
    return pd.to_datetime(padded, format="%Y-%m-%d %I:%M:%S %p", errors="coerce").astype("str")


def _from_epoch(texts: pd.Series) -> pd.Series:
    """Seconds or milliseconds since 1970, which their lengths tell apart from 2001 on."""
    counts = texts.where(texts.str.fullmatch(r"\d{10}(?:\d{3}|\.\d+)?")).astype(float)
    milliseconds = counts.where(counts >= 1e12, counts * 1000).round()
    return pd.to_datetime(milliseconds, unit="ms", utc=True).astype("str")


def _from_words(texts: pd.Series) -> pd.Series:
    rewritten = {}
    for key, text in texts.items():
        try:
            # The parser fills gaps from its default, so only a whole date comes out the same twice.
            one, other = (
                date_parser.parse(_plain_offset(text), default=datetime(year, month, month), tzinfos=_offset)
                for year, month in ((2000, 1), (2004, 3))
            )
        except (ValueError, OverflowError):
            break
        # Without a month's name or a leading year the parser would guess at the order.
        if one != other or not re.search(f"^\\d{{4}}|{_MONTH}", text, re.IGNORECASE):
            break
        rewritten[key] = one.isoformat()
    return pd.Series(rewritten, index=texts.index, dtype="str")


def _plain_offset(text: str) -> str:
    """The parser reads GMT+1 as POSIX does, an hour behind; people mean an hour ahead."""
    return re.sub(r"(?:GMT|UTC)(?=[+-])", "", text)


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise ValueError(f"{name} names several zones")
    return seconds
