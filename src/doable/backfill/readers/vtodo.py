"""To-dos in iCalendar files: Thunderbird, Nextcloud Tasks and other CalDAV clients."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from doable.backfill import ical
from doable.backfill.contract import Notice, Settings, Skipped
from doable.backfill.exports import Export
from doable.backfill.tasks.record import Priority, Status, Task, Tracker
from doable.backfill.timezones import settle_zone

if TYPE_CHECKING:
    from icalendar import Component

DOMAIN = "tasks"
TRACKER = Tracker("iCalendar", "Export the whole list, with completed tasks shown.")

_PRIORITIES: dict[int, Priority] = {
    level: "high" if level < 5 else "medium" if level == 5 else "low" for level in range(1, 10)
}
_NO_CREATED = Notice(
    "Some to-dos have no CREATED, so the earlier of DTSTAMP and DTSTART stands in. "
    "Their completion times may be too short."
)


def recognises(export: Export) -> bool:
    return ical.is_calendar(export) and ical.holds(export, "VTODO")


def read(export: Export, settings: Settings) -> Iterator[Task | Skipped | Notice]:
    zone = ZoneInfo(settle_zone(settings.timezone or _named_zone(export), [])[0])
    for todo in ical.components(export, "VTODO"):
        if isinstance(todo, Skipped):
            yield todo
            continue
        if "CREATED" not in todo:
            yield _NO_CREATED
        try:
            yield _task(todo, zone)
        except ical.FAULTS:
            yield ical.MALFORMED


def _named_zone(export: Export) -> str | None:
    names = re.findall(r"(?im)^X-WR-TIMEZONE:(.+)", export.head) or re.findall(
        r"(?im)^TZID:(.+)", export.head
    )
    zones = {zone.key for name in names if (zone := ical.zone_named(name))}
    return zones.pop() if len(zones) == 1 else None


def _task(todo: "Component", zone: ZoneInfo) -> Task | Skipped:
    def when(*properties: str) -> list[datetime]:
        moments = [moment for name in properties if (moment := ical.moment(todo, name, zone))]
        if not all(1900 <= moment.year <= 2200 for moment in moments):
            raise ValueError("a time is absurd")
        return [
            (moment if isinstance(moment, datetime) else datetime.combine(moment, time(), zone)).astimezone(
                UTC
            )
            for moment in moments
        ]

    created = min(when("CREATED") or when("DTSTAMP", "DTSTART"), default=None)
    if created is None or not todo.get("UID"):
        return Skipped("no id" if created else "no creation time")
    status = _status(todo)
    modified = max(when("LAST-MODIFIED", "DTSTAMP"), default=None)
    ends = [start + length.dt for start in when("DTSTART") for length in ical.values(todo, "DURATION")]
    return Task(
        TRACKER,
        id=" ".join(map(str, [todo["UID"], *when("RECURRENCE-ID")])),
        created=created,
        status=status,
        # Nothing says when a to-do was cancelled; it was by its last change.
        closed=modified if status == "dropped" else min(when("COMPLETED"), default=None),
        modified=modified,
        due=min(when("DUE") or ends, default=None),
        priority=_PRIORITIES.get(int(todo.get("PRIORITY") or 0), "none"),
        characters=sum(len(todo.get(name, "")) for name in ("SUMMARY", "DESCRIPTION")) or None,
        labels=sum(len(categories.cats) for categories in ical.values(todo, "CATEGORIES")),
        recurring="RECURRENCE-ID" in todo,
        timezone=zone.key,
    )


def _status(todo: "Component") -> Status:
    """Where STATUS says open but COMPLETED gives a time, the time is believed."""
    status = str(todo.get("STATUS", "")).strip().upper()
    if "RRULE" in todo and "RECURRENCE-ID" not in todo:
        return "template"
    if status == "CANCELLED":
        return "dropped"
    return "completed" if status == "COMPLETED" or "COMPLETED" in todo else "open"
