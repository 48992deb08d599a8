"""How crowded the calendar was around each meeting, as far as was known beforehand."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta, tzinfo

import numpy as np

from doable.backfill.meetings.occurrences import Meeting
from doable.backfill.meetings.record import DAY

LONGEST_BUFFER = timedelta(hours=3)


class Agenda:
    """Every meeting lies in its original slot: where it went is an outcome, perhaps of the same clash."""

    def __init__(self, meetings: Sequence[Meeting], zone: tzinfo) -> None:
        busy = sorted((meeting for meeting in meetings if meeting.plan.busy), key=lambda m: m.slot)
        self._zone = zone
        self._ids = np.array([meeting.id for meeting in busy], dtype=str)
        self._starts = np.array([meeting.slot.timestamp() for meeting in busy])
        self._ends = np.array([meeting.end.timestamp() for meeting in busy])
        self._booked = np.array([m.booked.timestamp() if m.booked else -np.inf for m in busy])

    def around(self, meeting: Meeting) -> dict[str, float]:
        start, end = meeting.slot.timestamp(), meeting.end.timestamp()
        reach = (meeting.slot - DAY - LONGEST_BUFFER).timestamp()
        near = slice(*np.searchsorted(self._starts, [reach, max(end, start + 1)]))
        known = (self._booked[near] <= _as_of(meeting).timestamp()) & (self._ids[near] != meeting.id)
        starts, ends = self._starts[near][known], self._ends[near][known]
        midnight = datetime.combine(meeting.slot.astimezone(self._zone), time.min, self._zone)
        free_since = ends[starts <= start].max(initial=start - LONGEST_BUFFER.total_seconds())
        return {
            "conflict_degree": int((ends > start).sum()),
            "buffer_minutes": round(max(0.0, float(start - free_since)) / 60, 1),
            "meetings_before": int(((starts >= midnight.timestamp()) & (starts < start)).sum()),
        }


def _as_of(meeting: Meeting) -> datetime:
    """A day ahead, since what is booked at the last minute often fills a slot that a move has freed."""
    return min(meeting.slot, max(meeting.slot - DAY, meeting.booked or datetime.min.replace(tzinfo=UTC)))
