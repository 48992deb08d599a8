"""The plain records of a calendar. A naive time is on the user's own clock."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from doable.backfill.contract import Skipped

YEARS = range(1901, 2200)
DAY = timedelta(days=1)
ALL_DAY = Skipped("all-day entry")
NO_START = Skipped("no start time")


@dataclass(frozen=True)
class Calendar:
    """What a file says of itself."""

    zone: str | None
    stamp: datetime | None = None


@dataclass(frozen=True)
class Guest:
    address: str
    accepted: bool | None
    """None if the export does not carry answers. An unanswered invitation is False."""


@dataclass(frozen=True)
class Rule:
    pattern: str
    """An RRULE without its UNTIL."""
    until: datetime | date | None


@dataclass(frozen=True)
class Recurrence:
    rules: tuple[Rule, ...]
    added: tuple[datetime | date, ...]
    dropped: tuple[datetime | date, ...]


@dataclass(frozen=True)
class Entry:
    """A one-off, a whole series if it has a `recurrence`, or one occurrence if it has a `slot`."""

    uid: str
    start: datetime
    length: timedelta | None
    slot: datetime | None
    """When the series had this occurrence start."""
    recurrence: Recurrence | None
    cancelled: bool
    busy: bool
    owner: str | None
    """Whose calendar this copy is on."""
    organiser: str | None
    guests: tuple[Guest, ...]
    sequence: int
    created: datetime | None
    updated: datetime | None
    stamp: datetime | None = None
    """The export was taken no earlier."""

    def __post_init__(self) -> None:
        if any(time and time.year not in YEARS for time in (self.start, self.slot)):
            raise ValueError("the year is absurd")

    @property
    def all_day(self) -> bool:
        """Or longer. Such an entry is no meeting, though an occurrence of one may have become it."""
        return self.length is not None and self.length >= DAY

    @property
    def people(self) -> set[str]:
        return {guest.address for guest in self.guests} | ({self.organiser} if self.organiser else set())


def person(address: str) -> str | None:
    """Google gives shared calendars and rooms addresses too."""
    address = address.strip().lower().removeprefix("mailto:")
    return address if address and not address.endswith(".calendar.google.com") else None


def credible(time: datetime | date | None) -> datetime | None:
    """Programs write the year 0, 1601 or 1900 for a time of creation that they do not know."""
    return time if isinstance(time, datetime) and time.year in YEARS else None
