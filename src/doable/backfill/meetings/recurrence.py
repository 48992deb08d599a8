"""Reads how a series repeats, and lists its slots within bounds."""

from collections.abc import Iterator
from datetime import date, datetime, time, tzinfo
from itertools import islice
from typing import TYPE_CHECKING, Any

from dateutil.rrule import rrulestr

from doable.backfill.ical import moments, values
from doable.backfill.meetings.record import YEARS, Recurrence, Rule

if TYPE_CHECKING:
    from icalendar import Component

MAX_OCCURRENCES = 10_000
FREQUENCIES = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
# dateutil follows a rule that never matches up to the year 9999. The calendar repeats every 400 years, so
# starting 19 cycles later gives the same days and a short search.
YEARS_AHEAD = 19 * 400


def recurrence_of(component: "Component") -> Recurrence | None:
    rules = tuple(map(_rule, values(component, "RRULE")))
    added, dropped = (
        tuple(day for day in moments(component, name, None) if day.year in YEARS)
        for name in ("RDATE", "EXDATE")
    )
    return Recurrence(rules, added, dropped) if rules or added else None


def _rule(parts: Any) -> Rule:
    if parts["FREQ"][0] not in FREQUENCIES or parts.get("INTERVAL", [1])[0] < 1:
        raise ValueError("no meeting repeats like this")
    pattern = ";".join(
        part for part in parts.to_ical().decode().split(";") if not part.startswith(("UNTIL=", "X-"))
    )
    return Rule(pattern, parts.get("UNTIL", [None])[0])


def slots(start: datetime, recurrence: Recurrence, zone: tzinfo, horizon: datetime) -> dict[datetime, bool]:
    """Each slot up to the horizon, and whether it was dropped. A series keeps to its own wall clock."""
    clock = start.tzinfo or zone

    def on_clock(moment: datetime | date, hour: time) -> datetime:
        if not isinstance(moment, datetime):
            return datetime.combine(moment, hour)
        return moment.astimezone(clock).replace(tzinfo=None) if moment.tzinfo else moment

    first, last = start.replace(tzinfo=None), on_clock(horizon, time.max)
    found = {first, *(on_clock(day, first.time()) for day in recurrence.added)}
    for rule in recurrence.rules:
        ends = rule.until and rule.until.year <= last.year + 1
        end = min(last, on_clock(rule.until, time.max)) if rule.until and ends else last
        found.update(islice(_follow(rule.pattern, first, end), MAX_OCCURRENCES + 1))
        if len(found) > MAX_OCCURRENCES:
            raise ValueError("too many occurrences")
    dropped = {on_clock(day, first.time()) for day in recurrence.dropped}
    return {slot.replace(tzinfo=start.tzinfo): slot in dropped for slot in sorted(found)}


def _follow(pattern: str, first: datetime, last: datetime) -> Iterator[datetime]:
    for shifted in rrulestr(pattern, dtstart=first.replace(year=first.year + YEARS_AHEAD)):
        if (slot := shifted.replace(year=shifted.year - YEARS_AHEAD)) > last:
            return
        yield slot
