"""JSON from `gog calendar events` and from the Google Calendar API's `events.list`."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from doable.backfill.contract import Notice, Settings, Skipped
from doable.backfill.exports import Export
from doable.backfill.ical import FAULTS, MALFORMED, parsed, zone_named
from doable.backfill.meetings.record import ALL_DAY, DAY, NO_START, Calendar, Entry, Guest, credible, person
from doable.backfill.meetings.recurrence import recurrence_of

type Json = dict[str, Any]

DOMAIN = "calendar"

COMMAND = "gog calendar events primary --from 2024-01-01T00:00:00Z --to DATE --max 2500 --all-pages --json"
GOG_LIMIT = 10
OPENING = re.compile(r"\s*[\[{]")
SIGNATURE = re.compile(
    r'"kind"\s*:\s*"calendar#events?"|"(?:iCalUID|recurringEventId)"\s*:'
    r'|\A\s*\{\s*"events"\s*:\s*(?:null|\[\s*\])\s*,\s*"nextPageTokens?"'
)
START = re.compile(r'"start"\s*:\s*\{[^{}]{0,100}"date(?:Time)?"\s*:')
SETTING = re.compile(r'"(?:events|items)"\s*:\s*\[|"status"\s*:\s*"(?:confirmed|tentative|cancelled)"')


def recognises(export: Export) -> bool:
    head = export.head
    return bool(
        OPENING.match(head) and (SIGNATURE.search(head) or (START.search(head) and SETTING.search(head)))
    )


def read(export: Export, settings: Settings) -> Iterator[Calendar | Entry | Skipped | Notice]:
    pages = [_page(document) for document in export.json_documents()]
    items = [item for _, listed in pages for item in listed]
    events = [item for item in items if isinstance(item, dict)]
    yield from _notices(export, pages[-1][0] if pages else {}, events)
    for source in (*(envelope for envelope, _ in pages), *events[:1]):
        if zone := zone_named(str(source.get("timeZone") or source.get("timezone"))):
            yield Calendar(zone.key, _stamp(source.get("updated")))
    # A cancelled occurrence may carry only Google's own id of its series.
    uids = {
        str(e.get("recurringEventId") or e.get("id")): str(e["iCalUID"]) for e in events if e.get("iCalUID")
    }
    for item in items:
        try:
            yield _entry(item, uids)
        except FAULTS:
            yield MALFORMED


def _page(document: Any) -> tuple[Json, list[Any]]:
    """The envelope, if any, and what it lists."""
    if isinstance(document, dict):
        if {"events", "items"} & document.keys() or document.get("kind") == "calendar#events":
            listed = document.get("events") or document.get("items") or []
            return document, listed if isinstance(listed, list) else [listed]
        return {}, [document.get("event", document)]
    return {}, document if isinstance(document, list) else [document]


def _notices(export: Export, last: Json, events: list[Json]) -> Iterator[Notice]:
    if last.get("nextPageToken") or last.get("nextPageTokens") or (not last and len(events) == GOG_LIMIT):
        yield Notice(f"{export} looks cut short, after {len(events):,} entries. For all of them: {COMMAND}")
    if not events:
        yield Notice(f"{export} lists no meetings. By default gog lists the next 7 days only. Use: {COMMAND}")
    elif not any(event.get("status") == "cancelled" or event.get("recurrence") for event in events):
        yield Notice(
            "gog and the Google Calendar API leave out cancelled meetings by default. To learn about those, "
            "give an .ics export too, or call the API with showDeleted=true."
        )


def _entry(event: Json, uids: Mapping[str, str]) -> Entry | Skipped:
    if (event.get("eventType") or "default") != "default":
        return Skipped("not a meeting")
    begins = event.get("start") or event.get("originalStartTime") or {}
    start, end, slot = map(_time, (begins, event.get("end"), event.get("originalStartTime")))
    if start is None and slot and begins.get("date"):
        start = datetime.fromisoformat(begins["date"]).replace(tzinfo=slot.tzinfo)
        end = start + DAY
    if start is None:
        return ALL_DAY if begins.get("date") else NO_START
    length = end - start if end and end >= start else None
    if (length or timedelta()) >= DAY and not slot:
        return ALL_DAY
    recurrence = None
    if (lines := event.get("recurrence")) and not slot:
        recurrence = recurrence_of(parsed("\n".join(["BEGIN:VEVENT", *lines, "END:VEVENT"]), {}))
        # The offset alone would not follow the clock changes.
        start = start.astimezone(zone) if (zone := zone_named(begins.get("timeZone") or "")) else start
    organiser = event.get("organizer") or {}
    attendees = [attendee for attendee in event.get("attendees") or [] if not attendee.get("resource")]
    guests = {
        address: Guest(address, answer == "accepted" if (answer := attendee.get("responseStatus")) else None)
        for attendee in attendees
        if (address := _address(attendee))
    }
    own_id = str(event.get("recurringEventId") or event.get("id") or f"{start} {event.get('summary')}")
    return Entry(
        uid=str(event.get("iCalUID") or uids.get(own_id) or f"{own_id}@google.com"),
        start=start,
        length=length,
        slot=slot,
        recurrence=recurrence,
        cancelled=event.get("status") == "cancelled",
        busy=event.get("transparency") != "transparent",
        owner=next((_address(who) for who in (organiser, *attendees) if who.get("self")), None),
        organiser=_address(organiser),
        guests=() if event.get("attendeesOmitted") else tuple(guests.values()),
        sequence=int(event.get("sequence") or 0),
        created=_stamp(event.get("created")),
        updated=_stamp(event.get("updated")),
    )


def _address(who: Json) -> str | None:
    return person(who.get("email") or "")


def _time(field: Json | None) -> datetime | None:
    if not field or not field.get("dateTime"):
        return None
    time = datetime.fromisoformat(field["dateTime"])
    return time.replace(tzinfo=time.tzinfo or zone_named(field.get("timeZone") or ""))


def _stamp(text: Any) -> datetime | None:
    try:
        return credible(datetime.fromisoformat(text))
    except (TypeError, ValueError):
        return None
