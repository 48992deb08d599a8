"""Joins the exports of each chat into one run of messages, and finds how far they reach."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from doable.backfill.chat.record import ME, Chat, Message, Person

SEAM = timedelta(days=1)  # exports that lie this close are taken to leave nothing out
CLOCK_STEP = timedelta(hours=1)

type Span = tuple[datetime, datetime]


@dataclass(frozen=True)
class Timeline:
    platform: str
    key: str
    contact: str
    messages: list[Message]
    """In order and in UTC, with `ME` as the author of the user's."""
    ends: list[datetime]
    """Of each unbroken stretch of time that the exports cover."""


def timelines(
    exported: Mapping[Chat, Sequence[Message]],
    me: Collection[Person],
    zone: tzinfo,
    until: datetime | None,
    skipped: Counter[str],
) -> Iterator[Timeline]:
    timed = {chat: list(_in_utc(messages, me, zone)) for chat, messages in exported.items()}
    times: dict[str, list[datetime]] = defaultdict(list)
    copies: dict[tuple[str, str], list[Chat]] = defaultdict(list)
    for chat, messages in timed.items():
        times[chat.source] += (message.time for message in messages)
        copies[chat.platform, chat.id or _name(chat, messages).casefold()].append(chat)
    spans = {source: (min(each), max(each)) for source, each in times.items()}

    for (platform, key), chats in copies.items():
        joined = _joined([timed[chat] for chat in chats])
        messages = [message for message in joined if not until or message.time <= until]
        skipped["duplicate"] += sum(len(timed[chat]) for chat in chats) - len(joined)
        skipped["dated after the export"] += len(joined) - len(messages)
        covered = [(spans[chat.source][0], chat.exported or until or spans[chat.source][1]) for chat in chats]
        ends = [min(end, until or end) for end in _ends(covered)]
        if messages:
            yield Timeline(platform, key, _name(chats[0], timed[chats[0]]), messages, ends)


def _in_utc(messages: Sequence[Message], me: Collection[Person], zone: tzinfo) -> Iterator[Message]:
    latest = None
    for message in messages:
        time = (message.time if message.time.tzinfo else message.time.replace(tzinfo=zone)).astimezone(UTC)
        if not message.time.tzinfo and latest and time < latest <= time + CLOCK_STEP:
            # The file's order is right. Either the clocks went back, or a phone's was a little off.
            time = max(latest, message.time.replace(tzinfo=zone, fold=1).astimezone(UTC))
        latest = time
        yield message._replace(time=time, author=ME if message.author in me else message.author)


def _name(chat: Chat, messages: Sequence[Message]) -> str:
    if chat.name:
        return chat.name
    others = list(dict.fromkeys(message.author.name for message in messages if message.author is not ME))
    return " & ".join(others[:2]) or chat.id or "unnamed"


def _joined(copies: Sequence[Sequence[Message]]) -> list[Message]:
    """Each message once. Those without an id are told apart by their minute: the fullest copy of it wins."""
    with_id = {message.id: message for copy in copies for message in copy if message.id}
    minutes: dict[int, list[Message]] = {}
    for copy in copies:
        own = defaultdict(list)
        for message in copy:
            if not message.id:
                own[minute(message.time)].append(message)
        minutes |= {at: found for at, found in own.items() if len(found) > len(minutes.get(at, ()))}
    for message in with_id.values():
        minutes.pop(minute(message.time), None)
    messages = [*with_id.values(), *(message for found in minutes.values() for message in found)]
    return sorted(messages, key=lambda message: message.time)


def minute(time: datetime) -> int:
    return int(time.timestamp()) // 60


def _ends(spans: Sequence[Span]) -> list[datetime]:
    ends: list[datetime] = []
    for start, end in sorted(spans):
        if ends and start - ends[-1] <= SEAM:
            ends[-1] = max(ends[-1], end)
        else:
            ends.append(end)
    return ends
