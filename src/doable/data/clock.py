"""Moments as people name them, and the fields that a graph can read off one. Free of pandas."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo

from doable.errors import InputError

PART_BY_HOUR = ["night"] * 5 + ["morning"] * 7 + ["afternoon"] * 5 + ["evening"] * 5 + ["night"] * 2
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
HOUR_OF_PART = {"morning": 9, "afternoon": 14, "evening": 19, "night": 23}

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1}
_SPAN = re.compile(r"([-+]|in )? ?(\d+(?:\.\d+)?) ?(m|min|minutes?|h|hours?|d|days?|w|weeks?)( ago)?")
_DAY = re.compile(
    rf"({'|'.join([*_DAYS_AHEAD, *WEEKDAYS])})? ?(?:({'|'.join(HOUR_OF_PART)})|(\d\d?):(\d\d))?",
)

type When = datetime | timedelta | str


def moment(when: When, now: datetime, zone: tzinfo, *, past: bool = False) -> datetime:
    """In UTC. A day of the week, a part of the day or a time of day alone means the next one or, for what
    is `past`, the latest."""
    try:
        if isinstance(when, timedelta):
            found = now + when
        else:
            found = when if isinstance(when, datetime) else _named(when, now.astimezone(zone), past)
        if 1900 <= found.year <= 2200:
            return found.replace(tzinfo=found.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise InputError(
        f"Cannot read the time {str(when)!r}. Write it as now, +2d, 'tomorrow morning', 'monday 9:30' or "
        "2025-01-26T10:00Z, in a year from 1900 to 2200."
    )


def _named(name: str, now: datetime, past: bool) -> datetime:
    text = " ".join(name.lower().replace("_", " ").split())
    if text == "now":
        return now
    if span := _SPAN.fullmatch(text):
        length = timedelta(**{_UNITS[span[3][0]]: float(span[2])})
        return now.astimezone(UTC) + (-length if span[1] == "-" or span[4] else length)
    if not text or not (match := _DAY.fullmatch(text)):
        return datetime.fromisoformat(name.strip())
    day, part, hour, minute = match.groups()
    clock = time(HOUR_OF_PART[part]) if part else time(int(hour), int(minute)) if hour else now.time()
    ahead = (WEEKDAYS.index(day) - now.weekday()) % 7 if day in WEEKDAYS else _DAYS_AHEAD.get(day, 0)
    found = datetime.combine(now.date() + timedelta(ahead), clock, now.tzinfo)
    if day in _DAYS_AHEAD or (found <= now) == past:
        return found
    return found + timedelta(7 if day else 1) * (-1 if past else 1)


def clock_fields(at: datetime, zone: tzinfo) -> dict[str, str | int | bool]:
    """By the names that a node's `from` gives them."""
    local = at.astimezone(zone)
    return {
        "time.part_of_day": PART_BY_HOUR[local.hour],
        "time.hour": local.hour,
        "time.weekday": WEEKDAYS[local.weekday()],
        "time.weekend": local.weekday() >= 5,
        "time.month": local.month,
    }
