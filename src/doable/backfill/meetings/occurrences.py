"""From entries, in any order and any number of copies, to one record for each meeting."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo

from doable.backfill.ical import FAULTS
from doable.backfill.meetings.record import ALL_DAY, Entry
from doable.backfill.meetings.recurrence import slots
from doable.data.log import event_id
from doable.errors import InputError

MAX_MEETINGS = 500_000
# Google gives the rest of a series a new id when "this and following events" are changed.
SPLIT = re.compile(r"_R\d{8}T\d{6}(?=@google\.com$)")


@dataclass(frozen=True)
class Meeting:
    id: str
    series: str | None
    slot: datetime
    """When it was meant to start."""
    start: datetime
    """When it starts, as of the export."""
    cancelled: bool
    plan: Entry
    """Holds its length and guests from before any change."""
    latest: Entry
    booked: datetime | None

    @property
    def end(self) -> datetime:
        """Of the slot."""
        return self.slot + (self.plan.length or timedelta())


def in_utc(time: datetime, zone: tzinfo) -> datetime:
    return time.replace(tzinfo=time.tzinfo or zone).astimezone(UTC)


def meetings_in(
    entries: Iterable[Entry], zone: tzinfo, horizon: datetime, skipped: Counter[str]
) -> list[Meeting]:
    def age(entry: Entry) -> tuple[float, ...]:
        stamps = (in_utc(time, zone).timestamp() if time else 0 for time in (entry.updated, entry.stamp))
        return entry.sequence, *stamps

    newest: dict[str, dict[datetime | None, Entry]] = defaultdict(dict)
    for entry in sorted(entries, key=age):
        versions, slot = newest[entry.uid], entry.slot and in_utc(entry.slot, zone)
        if slot in versions:
            skipped["duplicate"] += 1
        versions[slot] = entry

    meetings: list[Meeting] = []
    for versions in newest.values():
        if all(entry.all_day for entry in versions.values()):
            skipped[ALL_DAY.reason] += len(versions)
            continue
        master = versions.pop(None, None)
        try:
            meetings += list(_expand(master, list(versions.values()), zone, horizon))
        except FAULTS:
            skipped["series with an unusable rule"] += 1
        if len(meetings) > MAX_MEETINGS:
            raise InputError(
                f"The calendars hold more than {MAX_MEETINGS:,} meetings, the limit. Export a shorter span."
            )
    return sorted(meetings, key=lambda meeting: (meeting.slot, meeting.id))


def _expand(
    master: Entry | None, singles: Sequence[Entry], zone: tzinfo, horizon: datetime
) -> Iterator[Meeting]:
    def meeting(slot: datetime, start: datetime, cancelled: bool, plan: Entry, latest: Entry) -> Meeting:
        recurring = bool(latest.recurrence or latest.slot)
        # A time without a zone keeps its id when the user corrects theirs.
        key = f"{plan.uid} {slot.astimezone(UTC) if slot.tzinfo else slot}" if recurring else plan.uid
        return Meeting(
            id=event_id(key),
            series=event_id(SPLIT.sub("", plan.uid)) if recurring else None,
            slot=in_utc(slot, zone),
            start=in_utc(start, zone),
            cancelled=cancelled,
            plan=plan,
            latest=latest,
            booked=plan.created and in_utc(plan.created, zone),
        )

    own = {in_utc(entry.slot, zone): entry for entry in singles if entry.slot}
    dropped = set()
    if master:
        series = slots(master.start, master.recurrence, zone, horizon) if master.recurrence else None
        for slot, gone in (series or {master.start: False}).items():
            if in_utc(slot, zone) not in own:
                yield meeting(slot, slot, gone or master.cancelled, master, master)
            elif gone:
                dropped.add(in_utc(slot, zone))

    untouched = {
        slot: e
        for slot, e in sorted(own.items())
        if in_utc(e.start, zone) == slot and not (e.cancelled or e.all_day)
    }
    # Without the series' own entry, the last occurrence that went as planned shows the plan.
    usual = None
    for slot, entry in sorted(own.items()):
        usual = untouched.get(slot, usual)
        bare = entry.all_day or (entry.cancelled and entry.length is None)
        plan = (
            master
            or usual
            or (next(iter(untouched.values()), replace(entry, length=None)) if bare else entry)
        )
        # Some programs drop the slot of an occurrence that they move.
        cancelled = (
            entry.cancelled or (slot in dropped and slot in untouched) or bool(master and master.cancelled)
        )
        yield meeting(entry.slot or slot, entry.start, cancelled, plan, entry)
