"""Text as numbers and times. A column is read as a whole, since one cell alone may be ambiguous."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from doable.data import cells
from doable.errors import InputError

MAX_FAULTS = 50  # more distinct faults than this are no stray records, but the wrong column
_DAY_AND_MONTH = re.compile(r"(\d\d?)([./-]) ?(\d\d?)[./-] ?(\d{4}|\d\d)(?:,? +|T|$)", re.ASCII)


def numbers(texts: Sequence[str], name: str, separator: str | None) -> dict[str, float]:
    """Of those texts that are numbers."""

    def read(part: Sequence[str], **attrs: str | None) -> Any:
        column = pd.Series(part, name=name, dtype="str")
        column.attrs.update(attrs.items())
        return cells.numbers(column).tolist()

    sound = _sound(texts, lambda part: read(part, **{cells.DECIMAL_MARK: "."}))
    # Where commas do not part the cells, 1.234 may be a European's thousands.
    values = read(sound) if separator in (None, ",") else read(sound, **{cells.DECIMAL_MARK: None})
    return {
        text: int(value) if value.is_integer() else value for text, value in zip(sound, values, strict=True)
    }


def times(texts: Sequence[str], name: str, timezone: str | None, day_first: bool) -> dict[str, datetime]:
    """Of those texts that are times."""

    def read(part: Sequence[str], zone: str = timezone or "UTC") -> Any:
        column = pd.Series([_year_first(text, day_first) for text in part], name=name, dtype="str")
        try:
            return cells.times(column, zone).tolist()
        except (OverflowError, NotImplementedError, pd.errors.OutOfBoundsDatetime):
            raise InputError(f"Column {name!r} holds times beyond the calendar. Correct them.") from None

    try:
        values = read(texts)
    except InputError:
        texts = _sound(texts, read)
        values = read(texts)
    if timezone is None and values != read(texts, "Etc/GMT-1"):
        raise InputError(
            f"Some times in {name!r} name no time zone. Give theirs, as in --timezone Europe/Berlin."
        )
    return {
        text: value.tz_convert(UTC).to_pydatetime()
        for text, value in zip(texts, values, strict=True)
        if 1900 <= value.year <= 2200
    }


def is_day_first(texts: Sequence[str], date_order: str | None) -> bool:
    """What the dates prove; failing that, what the user said."""
    dates = [date for text in texts if (date := _DAY_AND_MONTH.match(text))]
    day_first = any(int(date[3]) <= 12 < int(date[1]) <= 31 for date in dates)
    month_first = any(int(date[1]) <= 12 < int(date[3]) <= 31 for date in dates)
    if day_first != month_first:
        return day_first
    if date_order:
        return date_order == "day-first"
    # Those who write dates with dots put the day first.
    if unclear := [date for date in dates if date[2] != "." and 12 >= int(date[1]) != int(date[3]) <= 12]:
        raise InputError(
            f"{unclear[0].string!r:.60} could be day/month or month/day. "
            "Give --date-order day-first or --date-order month-first."
        )
    return True


def _year_first(text: str, day_first: bool) -> str:
    if not (date := _DAY_AND_MONTH.match(text)):
        return text
    day, month = (date[1], date[3]) if day_first else (date[3], date[1])
    century = "" if len(date[4]) == 4 else "19" if int(date[4]) >= 69 else "20"
    return f"{century}{date[4]}-{month}-{day} {text[date.end() :]}".strip()


def _sound(texts: Sequence[str], read: Callable[[Sequence[str]], Any]) -> list[str]:
    """Without the texts that cannot be read even alone, which halving finds."""
    texts = [text for text in texts if re.search(r"\d", text)]
    faulty: set[str] = set()
    parts = [texts]
    while parts:
        part = parts.pop()
        try:
            read(part)
        except InputError:
            if len(part) > 1:
                parts += [part[: len(part) // 2], part[len(part) // 2 :]]
            elif len(faulty) < MAX_FAULTS:
                faulty.update(part)
            else:
                raise
    return [text for text in texts if text not in faulty]
