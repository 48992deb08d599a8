"""The meetings in iCalendar files, as Google Calendar, Outlook, Exchange and Apple Calendar write them."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING

from doable.backfill.contract import Settings, Skipped
from doable.backfill.exports import Export
from doable.backfill.ical import FAULTS, MALFORMED, components, holds, is_calendar, moment, values, zone_named
from doable.backfill.meetings.record import ALL_DAY, DAY, NO_START, Calendar, Entry, Guest, credible, person
from doable.backfill.meetings.recurrence import recurrence_of
from doable.errors import InputError

if TYPE_CHECKING:
    from icalendar import Component, vCalAddress

DOMAIN = "calendar"


def recognises(export: Export) -> bool:
    return is_calendar(export) and (holds(export, "VEVENT") or not holds(export, "VTODO"))


def read(export: Export, settings: Settings) -> Iterator[Calendar | Entry | Skipped]:
    if not is_calendar(export):
        raise InputError(
            f"{export} is not a calendar: it does not start with BEGIN:VCALENDAR. Check the path."
        )
    zone = zone_named(_header(export, "X-WR-TIMEZONE"))
    yield Calendar(zone.key if zone else None)
    # Google names a person's main calendar after their address.
    name = _header(export, "X-WR-CALNAME")
    owner = person(name) if re.fullmatch(r"[^\s@]+@[^\s@]+", name) else None
    for component in components(export, "VEVENT"):
        try:
            yield component if isinstance(component, Skipped) else _entry(component, owner)
        except FAULTS:
            yield MALFORMED


def _header(export: Export, name: str) -> str:
    match = re.search(rf"[\r\n]{name}(?:;[^:\r\n]*)?:([^\r\n]*)", export.head, re.IGNORECASE)
    return match[1].strip() if match else ""


def _entry(event: "Component", owner: str | None) -> Entry | Skipped:
    length: timedelta | None
    slot = moment(event, "RECURRENCE-ID", None)
    start = moment(event, "DTSTART", None) or slot
    if start is None:
        return NO_START
    if not isinstance(start, datetime) or _text(event, "X-MICROSOFT-CDO-ALLDAYEVENT").upper() == "TRUE":
        if not isinstance(slot, datetime):
            return ALL_DAY
        start, length = datetime.combine(start, time(), slot.tzinfo), DAY
    else:
        length = _length(event, start)
    if length and length >= DAY and not slot:
        return ALL_DAY
    sequence = _text(event, "SEQUENCE")
    return Entry(
        uid=_text(event, "UID") or f"{start} {_text(event, 'SUMMARY')}",  # only its hash is stored
        start=start,
        length=length,
        slot=_like(start, slot) if slot else None,
        recurrence=None if slot else recurrence_of(event),
        cancelled=_text(event, "STATUS").upper() == "CANCELLED",
        busy=_text(event, "TRANSP").upper() != "TRANSPARENT",
        owner=owner,
        organiser=next(map(_address, values(event, "ORGANIZER")), None),
        guests=tuple({guest.address: guest for guest in _guests(event)}.values()),
        sequence=int(sequence) if sequence.isdecimal() else 0,
        created=credible(moment(event, "CREATED", None)),
        updated=credible(moment(event, "LAST-MODIFIED", None)),
        stamp=credible(moment(event, "DTSTAMP", None)),
    )


def _like(start: datetime, slot: datetime | date) -> datetime:
    """A slot takes from the start what it lacks: a time of day, or a zone."""
    if isinstance(slot, datetime):
        return slot.replace(tzinfo=slot.tzinfo or start.tzinfo)
    return datetime.combine(slot, start.timetz())


def _length(event: "Component", start: datetime) -> timedelta | None:
    length: object
    if isinstance(end := moment(event, "DTEND", None), datetime):
        end = end.replace(tzinfo=start.tzinfo and (end.tzinfo or start.tzinfo))
        length = end - start
    else:
        length = next((value.dt for value in values(event, "DURATION")), None)
    return length if isinstance(length, timedelta) and length >= timedelta() else None


def _guests(event: "Component") -> Iterator[Guest]:
    for attendee in values(event, "ATTENDEE"):
        kind, answer = (str(attendee.params.get(name, "")).upper() for name in ("CUTYPE", "PARTSTAT"))
        if kind not in ("ROOM", "RESOURCE") and (address := _address(attendee)):
            yield Guest(address, answer == "ACCEPTED" if answer else None)


def _address(value: "vCalAddress") -> str | None:
    """iCloud writes an opaque path, with the address beside it."""
    return person(str(value if "@" in value else value.params.get("EMAIL", value)))


def _text(event: "Component", property: str) -> str:
    value = next(iter(values(event, property)), "")
    return str(int(value) if isinstance(value, int) else value).strip()
