"""A Google calendar with two traps. Large meetings, which fewer accept, are held in the morning. And people
book over the series that would often move anyway."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
from scipy.special import expit

from doable.simulation.worlds import TrueEffect

SUFFIX = ".ics"
BACKFILL_OPTIONS = ""

ME = "ada@example.org"
ZONE = ZoneInfo("Europe/Berlin")
LAST_MONDAY = datetime(2025, 6, 23, tzinfo=ZONE)
EXPORTED = datetime(2025, 7, 1, tzinfo=UTC)
HOURS = [timedelta(days=day, hours=hour) for day in range(5) for hour in (8, 9, 10, 11, 13, 14, 15, 16)]
HOUR, WEEK = timedelta(hours=1), timedelta(weeks=1)
SERIES_SHARE = 0.7
MOST_WEEKS = 520
# In log odds.
MORNING_ON_ACCEPTING = 0.5
GUEST_ON_ACCEPTING = -0.2
CONFLICT_ON_MOVING = 0.5
FRAILTY_SD = 1.5


@dataclass(frozen=True)
class Meeting:
    uid: str
    slot: datetime
    guests: int
    frailty: float | None
    """How readily its series moves. A one-off has none."""

    def accepting(self, morning: bool) -> float:
        return float(expit(0.4 + MORNING_ON_ACCEPTING * morning + GUEST_ON_ACCEPTING * (self.guests - 8)))

    def moving(self, conflicts: int) -> float:
        return float(expit(-1.6 + (self.frailty or 0) + CONFLICT_ON_MOVING * conflicts))


def simulate(path: Path, rows: int, seed: int) -> list[TrueEffect]:
    rng = np.random.default_rng(seed)
    meetings = _plan(rows, rng)
    with path.open("w", encoding="utf-8", newline="\r\n") as file:
        file.writelines(f"{line}\n" for line in _calendar(meetings, rng))
    accepting = np.mean([meeting.accepting(True) - meeting.accepting(False) for meeting in meetings])
    moving = np.mean([meeting.moving(2) - meeting.moving(0) for meeting in meetings])
    return [
        TrueEffect("meeting_time", "attendance_rate", "morning", "afternoon", float(accepting)),
        TrueEffect("conflict_degree", "rescheduled", 2, 0, float(moving)),
    ]


def _plan(rows: int, rng: np.random.Generator) -> list[Meeting]:
    def guests(hour: timedelta) -> int:
        return 4 + int(rng.binomial(10, 0.6 if (LAST_MONDAY + hour).hour < 12 else 0.3))

    recurring = int(rows * SERIES_SHARE)
    count = max(min(20, recurring // 2), recurring // MOST_WEEKS)
    mondays = [LAST_MONDAY - back * WEEK for back in reversed(range(recurring // count))]
    meetings, crowding = [], np.full(len(HOURS), 0.05)
    for series, place in enumerate(np.resize(rng.permutation(len(HOURS)), count)):
        frailty, size = rng.normal(0, FRAILTY_SD), guests(HOURS[place])
        crowding[place] += np.exp(0.6 * frailty)
        meetings += [Meeting(f"series{series}", monday + HOURS[place], size, frailty) for monday in mondays]
    # Some weeks are much busier than others, which varies the clashes within each series.
    busyness = rng.dirichlet(np.ones(len(mondays)))
    for number, place in enumerate(rng.choice(len(HOURS), rows - len(meetings), p=crowding / crowding.sum())):
        slot = mondays[rng.choice(len(mondays), p=busyness)] + HOURS[place]
        meetings.append(Meeting(f"once{number}", slot, guests(HOURS[place]), None))
    return meetings


def _calendar(meetings: list[Meeting], rng: np.random.Generator) -> Iterator[str]:
    yield from ("BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//doable//simulation//EN")
    yield from (f"X-WR-CALNAME:{ME}", f"X-WR-TIMEZONE:{ZONE.key}")
    in_slot = Counter(meeting.slot for meeting in meetings)
    unwritten = Counter(meeting.uid for meeting in meetings)
    for meeting in meetings:
        accepted = rng.binomial(meeting.guests, meeting.accepting(meeting.slot.hour < 12))
        if meeting.frailty is None:  # a one-off that moved would not show it
            yield from _entry(meeting, meeting.slot, accepted)
            continue
        if count := unwritten.pop(meeting.uid, 0):
            yield from _entry(meeting, meeting.slot, 0, f"RRULE:FREQ=WEEKLY;COUNT={count}")
        moved = rng.random() < meeting.moving(in_slot[meeting.slot] - 1)
        start = meeting.slot + HOUR * int(rng.choice([-1, 2, 24])) * moved
        yield from _entry(meeting, start, accepted, _local("RECURRENCE-ID", meeting.slot))
    yield "END:VCALENDAR"


def _entry(meeting: Meeting, start: datetime, accepted: int, *more: str) -> Iterator[str]:
    yield from ("BEGIN:VEVENT", f"UID:{meeting.uid}@example.org", "SUMMARY:Meeting", *more)
    yield from (_local("DTSTART", start), _local("DTEND", start + HOUR))
    yield f"CREATED:{(meeting.slot - 2 * WEEK).astimezone(UTC):%Y%m%dT%H%M%SZ}"
    yield f"DTSTAMP:{EXPORTED:%Y%m%dT%H%M%SZ}"
    yield f"ORGANIZER:mailto:{ME}"
    for guest in range(meeting.guests):
        answer = "ACCEPTED" if guest < accepted else "DECLINED"
        yield f"ATTENDEE;PARTSTAT={answer}:mailto:guest{guest}@example.org"
    yield "END:VEVENT"


def _local(name: str, time: datetime) -> str:
    return f"{name};TZID={ZONE.key}:{time:%Y%m%dT%H%M%S}"
