"""One event per meeting, at the time for which it was planned, with what became of it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from doable.backfill.contract import Derived, Settings
from doable.backfill.meetings.agenda import Agenda
from doable.backfill.meetings.occurrences import Meeting, in_utc, meetings_in
from doable.backfill.meetings.record import DAY, Calendar, Entry
from doable.backfill.timezones import settle_zone
from doable.data.events import PENDING, Event
from doable.errors import InputError

type Fields = dict[str, Any]

HORIZON = timedelta(weeks=4)  # how far beyond the export a series is followed
# Guests are added and removed, and a deleted meeting leaves no trace in its neighbours' day.
AT_EXPORT = ("attendee_count", "conflict_degree", "buffer_minutes", "meetings_before")
STAND_INS = {"attendance_rate": "accepted invitations"}
# A fit carries what other meetings show about moves over to the one-offs that cannot show theirs.
UNSEEN_MOVES = dict.fromkeys(
    ("rescheduled", "slipped"), "the moves of other meetings (mostly recurring ones)"
)


def derive(records: Callable[[], Iterator[Calendar | Entry]], settings: Settings) -> Derived:
    found = list(records())
    calendars = [record for record in found if isinstance(record, Calendar)]
    entries = [record for record in found if isinstance(record, Entry)]
    if not entries:
        return Derived([], Counter(), (), settings.timezone, [])
    me = _me(entries, settings.me)
    timezone, warnings = _zone(calendars, entries, settings.timezone)
    if me and set(me).isdisjoint(settings.me):
        warnings.append(
            f"Took you to be {me[0]}, whose calendar this is. If that is wrong, correct `me` in config.yaml."
        )
    named = {address for entry in entries for address in (entry.owner, *entry.people) if address}
    if named and named.isdisjoint(me):
        warnings.append(
            f"The calendar never names {', '.join(me)}, so every meeting with an organiser counts as an "
            "invitation. If you have another address there, add it with --me."
        )
    zone = ZoneInfo(timezone)
    until = in_utc(settings.until, zone) if settings.until else _last_change(calendars, entries, zone)

    skipped = Counter[str]()
    usable = []
    for entry in entries:
        if entry.owner and entry.owner not in me and entry.people.isdisjoint(me):
            skipped["on someone else's calendar"] += 1
        elif entry.created and in_utc(entry.created, zone) > until and not entry.slot:
            skipped["dated after the export"] += 1
        else:
            usable.append(entry)
    meetings = meetings_in(usable, zone, until + HORIZON, skipped)

    watched = {event.id: event for event in settings.logged if _watches_for_a_move(event)}
    meetings = [_as_first_seen(meeting, watched.get(meeting.id)) for meeting in meetings]
    agenda = Agenda(meetings, zone)
    events = [_event(meeting, agenda, me, until, meeting.id in watched) for meeting in meetings]
    confirmed = tuple(address for address in me if address in named)
    return Derived(events, skipped, confirmed, timezone, [*warnings, *_caveats(events, until, settings)])


def _me(entries: Sequence[Entry], given: Sequence[str]) -> tuple[str, ...]:
    owners = Counter(entry.owner for entry in entries if entry.owner)
    people = Counter(address for entry in entries for address in sorted(entry.people))
    if known := tuple(address for address in given if address in people or address in owners):
        return known
    addresses = tuple(name for name in given if "@" in name)
    if len(owners) == 1 and addresses:
        (owner,) = owners
        raise InputError(
            f"The calendar is that of {owner}, and never names you ({', '.join(addresses)}). "
            f"If that address is yours too, give --me {owner}. If not, export your own calendar."
        )
    if len(owners) == 1 or not (owners or people):
        return tuple(owners)
    # Outlook often leaves the owner out. Only someone in most guest lists looks like an address that we lack.
    lists = [entry.people for entry in entries if entry.guests]
    regular = max(Counter(address for each in lists for address in each).values(), default=0) > len(lists) / 2
    if not owners and not regular and addresses:
        return addresses
    likely = [address for address, _ in (owners or people).most_common(5)]
    raise InputError(
        f"The calendar does not say which address is yours. The commonest are {', '.join(likely)}. "
        f"Give yours, as in --me {likely[0]}."
    )


def _zone(
    calendars: Sequence[Calendar], entries: Sequence[Entry], given: str | None
) -> tuple[str, list[str]]:
    if given:
        return given, []
    named = {calendar.zone for calendar in calendars if calendar.zone} - {"UTC"}
    if len(named) == 1:
        return named.pop(), []
    # A time in UTC says nothing of where its owner is.
    stamps = [(e.start, int(offset.total_seconds())) for e in entries if (offset := e.start.utcoffset())]
    if not stamps and {calendar.zone for calendar in calendars} == {"UTC"}:
        return "UTC", ["The calendar is set to UTC. If you are not, run again with --timezone."]
    return settle_zone(None, stamps)


def _last_change(calendars: Sequence[Calendar], entries: Sequence[Entry], zone: tzinfo) -> datetime:
    """The last meeting's time would not do for the export's: calendars reach into the future."""
    now = datetime.now(UTC)
    stamps = [calendar.stamp for calendar in calendars]
    stamps += [time for entry in entries for time in (entry.created, entry.updated, entry.stamp)]
    times = (in_utc(time, zone) for time in stamps if time)
    return max((time for time in times if time <= now + DAY), default=now)


def _watches_for_a_move(logged: Event) -> bool:
    """A one-off keeps no old time, so its move shows only if an earlier export saw it coming."""
    ahead = logged.pending or "rescheduled" in logged.post_state
    return ahead and logged.backfilled and logged.context.get("recurring") is False


def _as_first_seen(meeting: Meeting, logged: Event | None) -> Meeting:
    # A time without a zone also shifts when the user corrects theirs.
    if not logged or not meeting.latest.start.tzinfo or logged.time == meeting.slot:
        return meeting
    minutes = logged.context.get("duration_minutes")
    plan = replace(meeting.plan, length=None if minutes is None else timedelta(minutes=minutes))
    return replace(meeting, slot=logged.time, plan=plan)


def _event(meeting: Meeting, agenda: Agenda, me: Collection[str], until: datetime, watched: bool) -> Event:
    context, pre_state = _context(meeting, me), agenda.around(meeting)
    after: Fields = {"outcome": PENDING}
    # Even if already moved or cancelled: counting those early would bias their rates.
    if meeting.end <= until:
        state = _post_state(meeting, until, shows_moves=watched or meeting.series is not None)
        after = {
            "outcome": "cancelled" if meeting.cancelled else "moved" if state.get("rescheduled") else "kept",
            "post_state": state,
            "outcome_observed_at": meeting.end,
            "stand_ins": {name: what for name, what in STAND_INS.items() if name in state}
            | {name: what for name, what in UNSEEN_MOVES.items() if name not in state},
        }
    return Event(
        id=meeting.id,
        domain="calendar",
        action="schedule_meeting" if context["organising"] else "receive_invitation",
        time=meeting.slot,
        context=context,
        pre_state=pre_state,
        backfilled=True,
        at_export=tuple(name for name in AT_EXPORT if name in context or name in pre_state),
        **after,
    )


def _context(meeting: Meeting, me: Collection[str]) -> Fields:
    plan = meeting.plan
    context: Fields = {
        "recurring": meeting.series is not None,
        "organising": plan.organiser is None or plan.organiser in me,
    }
    if meeting.series:
        context["series"] = meeting.series
    if plan.guests:
        context["attendee_count"] = len(plan.people)
    if plan.length is not None:
        minutes = context["duration_minutes"] = round(plan.length / timedelta(minutes=1), 1)
        context["meeting_length"] = "short" if minutes <= 30 else "medium" if minutes <= 60 else "long"
    if meeting.booked:
        days = (meeting.slot - meeting.booked) / DAY
        context["notice"] = "hours" if days < 1 else "days" if days < 7 else "weeks"
    return context


def _post_state(meeting: Meeting, until: datetime, *, shows_moves: bool) -> Fields:
    state: Fields = {"cancelled": meeting.cancelled}
    if shows_moves:
        moved = meeting.start != meeting.slot and not meeting.cancelled
        state |= {"rescheduled": moved, "slipped": moved and meeting.start > meeting.slot}
    # The organiser accepts by organising.
    answers = [g.accepted for g in meeting.latest.guests if g.address != meeting.latest.organiser]
    if not meeting.cancelled and meeting.start <= until and any(answer is not None for answer in answers):
        state["attendance_rate"] = round(answers.count(True) / len(answers), 4)
    return state


def _caveats(events: Sequence[Event], until: datetime, settings: Settings) -> Iterator[str]:
    if settings.until and until > datetime.now(UTC):
        yield "--until is in the future, so a meeting that may still move counts as kept."
    if events and all(event.pending for event in events):
        yield (
            f"Every meeting is pending, since none ended before the export ({until:%Y-%m-%d %H:%M} UTC). "
            "Export past meetings too, or if the export was taken later, say when with --until."
        )
    elif events and not any("attendance_rate" in event.post_state for event in events):
        yield (
            "The calendar shows no answers to invitations, so nothing stands in for attendance. "
            "If your meetings have guests, export it with full details."
        )
