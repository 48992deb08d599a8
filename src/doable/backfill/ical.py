"""The entries of an iCalendar file, one at a time, with their times in the right zones."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache
from io import TextIOWrapper
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo, available_timezones

from doable.backfill.contract import Skipped
from doable.backfill.exports import Export, encoding_of

if TYPE_CHECKING:
    from icalendar import Component

# What the library raises for text that it cannot make sense of.
FAULTS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError, AssertionError)
MALFORMED = Skipped("malformed calendar entry")

_TIMES = ("DTSTART", "DTEND", "DUE", "RECURRENCE-ID", "EXDATE", "RDATE", "CREATED", "COMPLETED")
_FOLD = re.compile(r"\n[ \t]")
_DISPLAY_NAME = re.compile(r"\((?:UTC|GMT) ?(?:([+-])([01]?\d)[:.]([0-5]\d))?\) *(.*)")


def is_calendar(export: Export) -> bool:
    return re.match(r"(?i)\s*BEGIN:VCALENDAR", export.head) is not None


def holds(export: Export, name: str) -> bool:
    """Whether there is a VEVENT or VTODO anywhere in the file."""
    return any(_blocks(export, name))


def components(export: Export, name: str) -> "Iterator[Component | Skipped]":
    """Each VEVENT or VTODO. They are parsed apart, so that a malformed one costs no other."""
    defined = _defined_zones(export)
    for block in _blocks(export, name):
        try:
            component = parsed(block, defined)
        except FAULTS:
            yield MALFORMED
        else:
            yield component


def parsed(block: str, defined: Mapping[str, tzinfo]) -> "Component":
    """One entry, given the zones that its file defines. Raises one of `FAULTS` if it is malformed."""
    from icalendar import Component

    component = Component.from_ical(block)
    if any(broken in (*_TIMES, "DURATION", "RRULE") for broken, _ in component.errors):
        raise ValueError("a time is unreadable")
    _set_zones(component, defined)
    return component


def moment(component: "Component", property: str, zone: ZoneInfo | None) -> datetime | date | None:
    """A time that names no zone, or one that nobody defines, is in `zone`. Without that it stays naive."""
    return next(iter(moments(component, property, zone)), None)


def moments(component: "Component", property: str, zone: ZoneInfo | None) -> list[datetime | date]:
    """Of a property that may repeat or hold a list, as EXDATE does. A period counts as its start."""
    times = [_start(cell.dt) for value in values(component, property) for cell in _cells(value)]
    return [
        time.replace(tzinfo=time.tzinfo or zone) if isinstance(time, datetime) else time
        for time in times
        if isinstance(time, date)
    ]


def values(component: "Component", property: str) -> list[Any]:
    found = component.get(property, [])
    return found if isinstance(found, list) else [found]


def zone_named(name: str) -> ZoneInfo | None:
    """By its IANA name, perhaps after a vendor's prefix, or by its Windows name."""
    from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

    parts = WINDOWS_TO_OLSON.get(name.strip(), name).strip().lower().split("/")
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((ZoneInfo(_zones()[ending]) for ending in endings if ending in _zones()), None)


def _blocks(export: Export, name: str) -> Iterator[str]:
    """An entry that lacks its end is yielded too, and fails to parse."""
    begin, end = f"BEGIN:{name}", f"END:{name}"
    lines: list[str] = []

    def block() -> str:
        return "\n".join(line.rstrip() for line in _FOLD.sub("", "".join(lines)).split("\n"))

    with export.open() as start:
        encoding = encoding_of(start.read(2))
    # A fold may fall inside a character. That spoils a letter of a title, and no time.
    with TextIOWrapper(export.open(), encoding, "replace") as file:
        for line in file:
            mark = line.rstrip().upper()
            if mark == begin and lines:
                yield block()
                lines = []
            if mark == begin or lines:
                lines.append(line)
            if mark == end and lines:
                yield block()
                lines = []
    if lines:
        yield block()


def _defined_zones(export: Export) -> dict[str, tzinfo]:
    from icalendar import Timezone

    zones = {}
    for block in _blocks(export, "VTIMEZONE"):
        with suppress(*FAULTS):  # its entries then count as naming an undefined zone
            definition: Any = Timezone.from_ical(block)
            if not zone_named(name := str(definition["TZID"])):
                zones[name] = definition.to_tz(lookup_tzid=False)
    return zones


def _set_zones(component: "Component", defined: Mapping[str, tzinfo]) -> None:
    """The library knows no display names, and would reuse one file's definitions for the next file."""
    for property in _TIMES:
        for value in values(component, property):
            if name := str(value.params.get("TZID", "")):
                zone = zone_named(name) or defined.get(name) or _displayed(name)
                for cell in _cells(value):
                    if isinstance(time := _start(cell.dt), datetime):
                        cell.dt = time.replace(tzinfo=zone)


@cache
def _displayed(name: str) -> tzinfo | None:
    """As in `(UTC+01:00) Amsterdam, Berlin`. The offset ignores summer time, so it is the last resort."""
    if not (match := _DISPLAY_NAME.match(name)):
        return None
    sign, hours, minutes, places = match.groups()
    if zone := zone_named(places.replace(" Time (US & Canada)", " Standard Time")):
        return zone
    cities = {key.rpartition("/")[2].replace("_", " "): zone for key, zone in _zones().items()}
    for place in re.split(r"\s*[,:]\s*", places.lower()):
        if place in cities:
            return ZoneInfo(cities[place])
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    return timezone(-offset if sign == "-" else offset)


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones())}


def _cells(value: Any) -> list[Any]:
    from icalendar import vDDDLists, vDDDTypes

    return (
        list(value.dts) if isinstance(value, vDDDLists) else [value] if isinstance(value, vDDDTypes) else []
    )


def _start(time: Any) -> Any:
    return time[0] if isinstance(time, tuple) else time
