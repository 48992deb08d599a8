"""One event per burst of the user's messages, with how the chat stood and what came of it."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Any
from zoneinfo import ZoneInfo

from doable.backfill.chat.matching import end_of, identify, on_this_clock
from doable.backfill.chat.people import called, find_me, find_zone
from doable.backfill.chat.record import ME, Chat, Message
from doable.backfill.chat.renaming import as_logged
from doable.backfill.chat.timeline import Timeline, minute, timelines
from doable.backfill.chat.turns import BURST_GAP, Turn, turns_of
from doable.backfill.contract import Derived, Settings
from doable.data.events import PENDING, UNKNOWN, Event
from doable.errors import InputError

FIRST_YEAR = 2000
RECENT = timedelta(days=1)
SITTING = timedelta(hours=1)
IN_A_GROUP = {"response_received": "the next messages of others in a group"}

type Fields = dict[str, Any]


def derive(records: Callable[[], Iterator[Message]], settings: Settings) -> Derived:
    skipped = Counter[str]()
    exported = _by_chat(records(), skipped)
    if not exported:
        raise InputError("The chat export holds no readable message by a person. Export a longer period.")
    me, notes = find_me(exported, settings.me)
    timezone, zone_notes = find_zone(exported, me, settings.timezone)
    zone = ZoneInfo(timezone)
    until = settings.until and settings.until.replace(tzinfo=settings.until.tzinfo or zone)
    chats = list(timelines(exported, me, zone, until, skipped))
    del exported

    two_sided = {chat.platform for chat in chats if any(m.author is not ME for m in chat.messages)}
    logged = defaultdict(list)
    for event in settings.logged:
        if event.backfilled:
            logged[event.context.get("platform"), event.context.get("contact")].append(event)
    chats = list(as_logged(chats, logged))
    events = [
        event
        for chat in chats
        for event in _events(
            chat, logged[chat.platform, chat.contact], settings.reply_window, zone, chat.platform in two_sided
        )
    ]
    if not events:
        remedy = "Give a later --until." if until else "Export chats in which you wrote."
        raise InputError(f"The chat export holds no message of yours. {remedy}")
    names = called(me, settings.me)
    return Derived(events, +skipped, names, timezone, [*notes, *zone_notes, *_warnings(chats, events, until)])


def _by_chat(messages: Iterator[Message], skipped: Counter[str]) -> dict[Chat, list[Message]]:
    # One date far ahead would move the end of the export, and turn what is pending into silence.
    last_day = datetime.now(UTC).date() + timedelta(days=2)
    chats = defaultdict(list)
    for message in messages:
        if message.time.year >= FIRST_YEAR and message.time.date() <= last_day:
            chats[message.chat].append(message)
        else:
            skipped["impossible date"] += 1
    return chats


def _events(
    chat: Timeline, logged: Sequence[Event], window: timedelta, zone: ZoneInfo, two_sided: bool
) -> Iterator[Event]:
    times = [message.time for message in chat.messages]
    turns = turns_of(chat.messages, window)
    logged = on_this_clock(chat, logged, zone)
    identities = identify(chat, [turn for turn in turns if turn.mine], logged)
    earlier = [event for event in logged if event.time < times[0]]
    reach = max(map(end_of, earlier), default=None)
    unanswered = 0
    for turn in turns:
        if not turn.mine:
            unanswered = 0
            continue
        old = identities[turn]
        is_logged = isinstance(old, Event) and minute(old.time) >= minute(turn.first.time)
        if reach and not is_logged and turn.first.time <= (reach if turn.position else reach + BURST_GAP):
            continue  # the export begins in the middle of a burst that the log holds
        if earlier and isinstance(old, Event):  # the log reaches further back, and knew how things stood
            action, pre_state = old.action, old.pre_state
        else:
            action = _action(turn, unanswered, known=bool(earlier or turn.position))
            pre_state = _pre_state(turn, unanswered, times)
        end = chat.ends[min(bisect_left(chat.ends, turn.end), len(chat.ends) - 1)]
        yield Event(
            id=old.id if isinstance(old, Event) else old,
            action=action,
            domain="messaging",
            time=turn.first.time,
            context=_context(chat, turn, zone),
            pre_state=pre_state,
            backfilled=True,
            at_export=("message_length", "asks_question") if turn.content.edited else (),
            **(_outcome(turn, window, end) if two_sided else {"outcome": UNKNOWN}),
        )
        unanswered += 1


def _action(turn: Turn, unanswered: int, *, known: bool) -> str:
    if turn.heard:
        return "send_reply"
    if not known and not turn.first.in_group:
        return "send_to_new_contact"
    return "send_followup" if unanswered else "send_message"


def _context(chat: Timeline, turn: Turn, zone: ZoneInfo) -> Fields:
    context: Fields = {
        "contact": chat.contact,
        "platform": chat.platform,
        "group_chat": turn.first.in_group,
        "has_media": turn.content.media,
        "burst_seconds": ceil((turn.end - turn.first.time).total_seconds()),
    }
    if chat.platform == "whatsapp":
        context["timezone"] = zone.key
    if turn.content.words is not None:
        context |= {"message_length": turn.content.words, "asks_question": turn.content.question}
    return context


def _pre_state(turn: Turn, unanswered: int, times: Sequence[datetime]) -> Fields:
    state: Fields = {
        "prior_touches": unanswered,
        "recent_messages": turn.position - bisect_left(times, turn.first.time - RECENT),
    }
    if turn.heard:
        state["response_delay_minutes"] = round(turn.waited / timedelta(minutes=1), 3)
        if turn.heard.words is not None:
            state |= {"incoming_length": turn.heard.words, "incoming_question": turn.heard.question}
    return state


def _outcome(turn: Turn, window: timedelta, end: datetime) -> Fields:
    deadline = turn.end + window
    if deadline > end:  # even if answered: counting early responses alone would bias the rate
        return {"outcome": PENDING}
    if turn.response is None:
        state: Fields = {"response_received": False, "conversation_continued": False}
        return {"outcome": "no_reply", "post_state": state, "outcome_observed_at": deadline}
    responded = turn.end + turn.response_time
    state = {
        "response_received": True,
        "response_time_hours": round(turn.response_time / timedelta(hours=1), 4),
        "conversation_continued": _goes_on(turn.response, min(responded + SITTING, deadline)),
    }
    if turn.response.content.words is not None:
        state["response_length"] = turn.response.content.words
    return {
        "outcome": "reply",
        "post_state": state,
        "outcome_observed_at": responded,
        "stand_ins": IN_A_GROUP if turn.response.first.in_group and not turn.addressed else {},
    }


def _goes_on(response: Turn, limit: datetime) -> bool:
    """Whether the user wrote again in time, and then somebody else did."""
    turn = response
    while turn.next and turn.next.first.time <= limit:
        if turn.mine and not turn.next.mine:
            return True
        turn = turn.next
    return False


def _warnings(chats: Sequence[Timeline], events: Sequence[Event], until: datetime | None) -> Iterator[str]:
    if unknown := sum(event.outcome == UNKNOWN for event in events):
        yield (
            f"The outcomes of {unknown:,} of your messages are unknown: the export holds nobody else's, so "
            "no response could show. Export whole chats."
        )
    if until and until > datetime.now(UTC):
        yield "--until is in the future, so a message whose response may still come counts as unanswered."
    open_ended = sum(c.messages[-1].author is ME and c.messages[-1].time == c.ends[-1] for c in chats)
    if open_ended and not unknown:
        yield (
            f"Your own message is the last in {open_ended:,} of the exports, which do not say when they were "
            "taken. It stays pending however old it is. To count such silences, give that time with --until."
        )
