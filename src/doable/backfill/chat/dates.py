"""Dates and times of day as a phone writes them, in whatever language it is set to."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time
from itertools import pairwise

from doable.errors import InputError

# Each word for a part of the day, and the first of the twelve hours in which it is used.
_FIRST_HOUR = {
    word: hour
    for hour, words in {
        0: "am 上午 凌晨 清晨 早上 午前 오전 vorm morgens vormittags ص",
        6: "中午 mittags",
        12: "pm 下午 傍晚 午後 오후 nachm nachmittags abends م",
        17: "晚上",
        18: "nachts",
    }.items()
    for word in words.split()
}
MARKER = rf"(?:[AaPp]\.? ?[Mm]|{'|'.join(sorted(_FIRST_HOUR, key=len, reverse=True))})\.?"
DATE = r"[RH]?\d{1,4}[./-] ?\d{1,2}[./-] ?\d{1,4}(?: BE)?"

FIRST_YEAR = 2009  # of WhatsApp
_PLACES = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}

type Calendar = dict[str, date]


def time_of_day(clock: str, marker: str | None) -> time | None:
    hour, minute, *second = map(int, clock.replace(".", ":").split(":"))
    if marker and hour <= 12:
        first = _FIRST_HOUR[marker.lower().replace(".", "").replace(" ", "")]
        hour = (first + (hour - first) % 12) % 24
    try:
        return time(hour, minute, second[0] if second else 0)
    except ValueError:
        return None


def read_dates(written: Sequence[str], order: str | None, file: str) -> Calendar:
    """The day that each of a file's dates means, in the one order that fits. Impossible ones are left out."""
    written = list(dict.fromkeys(written))
    if written and all(re.search(r"[RHB]|2[5-9]\d\d", text) for text in written):
        raise InputError(
            f"{file} has dates such as {written[0]!r}, which are not in the Gregorian calendar. "
            "Set the phone to that calendar, and export the chat again."
        )
    readings = {name: _reading(written, name) for name in _PLACES}
    by_year = readings.pop("year-first")
    most = max(map(len, readings.values()))
    fitting = {name: days for name, days in readings.items() if len(days) == most}
    rising = [days for days in fitting.values() if _rises(days)]
    if len(by_year) > most or (len(by_year) == most and not rising and _rises(by_year)):
        return by_year
    if order in fitting:
        return fitting[order]
    days, *others = rising or fitting.values()
    if unclear := [text for text in written if others and days.get(text) != others[0].get(text)]:
        raise InputError(
            f"In {file}, a date such as {unclear[0]!r} could have the day or the month first. "
            "Give --date-order day-first or --date-order month-first."
        )
    return days


def _reading(written: Sequence[str], order: str) -> Calendar:
    days = {}
    for text in written:
        numbers = re.findall(r"\d+", text)
        year, month, day = (int(numbers[place]) for place in _PLACES[order])
        with suppress(ValueError):
            days[text] = date(year + 2000 if year < 100 else year, month, day)
    # Else nearly any day of the month would pass for a year of two digits.
    years = range(FIRST_YEAR, date.today().year + 2)
    return {text: day for text, day in days.items() if day.year in years}


def _rises(days: Calendar) -> bool:
    return all(earlier <= later for earlier, later in pairwise(days.values()))
