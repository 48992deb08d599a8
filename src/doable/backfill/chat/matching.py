"""Finds the event that the log holds for a burst, though exports start anywhere and are read in any zone."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from doable.backfill.chat.record import ME
from doable.backfill.chat.timeline import Timeline, minute
from doable.backfill.chat.turns import Turn
from doable.data.config import time_zone
from doable.data.events import Event
from doable.data.log import event_id


def on_this_clock(chat: Timeline, logged: Sequence[Event], zone: ZoneInfo) -> list[Event]:
    """The logged events in order, with the times that they have in this export.

    WhatsApp's text shows a phone's clock. A new zone either corrects how that clock was read, or the phone
    has moved too. The reading under which more events meet a message is the right one.
    """
    by_zone = defaultdict(list)
    for event in logged:
        by_zone[str(event.context.get("timezone", zone.key))].append(event)
    found = by_zone.pop(zone.key, [])
    for name, events in by_zone.items():
        mine = {minute(message.time) for message in chat.messages if message.author is ME}
        reread = [_reread(event, time_zone(name), zone) for event in events]
        found += max(reread, events, key=lambda each: sum(minute(event.time) in mine for event in each))
    # Within a minute, the later burst has more messages before it.
    return sorted(found, key=lambda event: (event.time, _number(event.pre_state.get("recent_messages"))))


def identify(chat: Timeline, mine: Sequence[Turn], logged: Sequence[Event]) -> dict[Turn, Event | str]:
    """For each burst its logged event, or else an id that none of them has."""
    waiting = defaultdict(list)
    for event in logged:
        waiting[minute(event.time) if chat.platform == "whatsapp" else event.id].append(event)
    found: dict[Turn, Event | str] = {}
    for turn in mine if logged else ():
        mark = minute(turn.first.time) if chat.platform == "whatsapp" else _id(chat, turn, 1)
        if waiting[mark]:
            found[turn] = waiting[mark].pop(0)

    # An export that began in the middle of a burst has logged it under a later message.
    rest = sorted((event for events in waiting.values() for event in events), key=lambda event: event.time)
    taken = {event.id for event in logged}
    for turn in mine:
        if turn in found:
            continue
        place = bisect_left(rest, turn.first.time, key=lambda event: event.time)
        if place < len(rest) and rest[place].time <= turn.end:
            found[turn] = rest.pop(place)
        else:
            found[turn] = _free_id(chat, turn, taken)
    return found


def end_of(event: Event) -> datetime:
    """When the last message of its burst was sent."""
    return event.time + timedelta(seconds=_number(event.context.get("burst_seconds")))


def _free_id(chat: Timeline, turn: Turn, taken: set[str]) -> str:
    number = 1
    while (id := _id(chat, turn, number)) in taken:
        number += 1
    taken.add(id)
    return id


def _id(chat: Timeline, turn: Turn, number: int) -> str:
    """From what every export of the message shows. WhatsApp's text has neither ids nor, often, seconds.
    A lone Slack file does not name its channel, but its ids are times to the microsecond."""
    place = "" if chat.platform == "slack" else chat.key
    mark = minute(turn.first.time) if chat.platform == "whatsapp" else turn.first.id
    return event_id(f"{chat.platform}:{place}:{mark}#{number}")


def _reread(event: Event, old: tzinfo, new: tzinfo) -> Event:
    return event.model_copy(update={"time": event.time.astimezone(old).replace(tzinfo=new).astimezone(UTC)})


def _number(value: object) -> int:
    """A hand-written line may hold anything."""
    return value if isinstance(value, int) else 0
