"""A WhatsApp chat is known by its name, which can change between exports. The times of its messages
cannot."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from doable.backfill.chat.record import ME
from doable.backfill.chat.timeline import Timeline, minute
from doable.data.events import Event

FEWEST_SHARED = 3
NEARLY_ALL = 0.9


def as_logged(
    chats: Sequence[Timeline], logged: Mapping[tuple[Any, Any], Sequence[Event]]
) -> Iterator[Timeline]:
    """A chat that the log does not know by name takes the name under which the log holds its messages."""
    present = {chat.contact for chat in chats}
    absent = {
        name: events
        for (platform, name), events in logged.items()
        if platform == "whatsapp" and name not in present
    }
    for chat in chats:
        is_new = chat.platform == "whatsapp" and not logged.get((chat.platform, chat.contact))
        name = (
            next((name for name, events in absent.items() if _holds(chat, events)), None) if is_new else None
        )
        absent.pop(name, None)
        yield chat if name is None else replace(chat, key=name.casefold(), contact=name)


def _holds(chat: Timeline, events: Sequence[Event]) -> bool:
    during = [event for event in events if chat.messages[0].time <= event.time <= chat.messages[-1].time]
    if len(during) < FEWEST_SHARED:
        return False
    mine = {minute(message.time) for message in chat.messages if message.author is ME}
    return sum(minute(event.time) in mine for event in during) >= NEARLY_ALL * len(during)
