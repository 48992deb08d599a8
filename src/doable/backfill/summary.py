"""What a backfill found, and what can be asked of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from doable.results import Result, Table, shown


@dataclass(frozen=True)
class Outlook:
    """What a domain's graph can make of all its events in the log."""

    next_step: str
    knobs: tuple[str, ...] = ()
    """Those that vary."""
    settled: dict[str, int] = field(default_factory=dict)
    """The rows in which each outcome is known."""
    questions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each outcome, the knobs whose effect on it can be estimated."""
    constant: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    obstacle: str | None = None

    def blocks(self) -> Iterator[str | Table]:
        if self.settled:
            rows = [
                (name, f"{n:,}", self.questions.get(name, "none yet")) for name, n in self.settled.items()
            ]
            yield Table(("outcome", "settled rows", "effects you can ask about"), rows)
        for title, names in (
            ("Knobs that vary", self.knobs),
            ("The same in every row", self.constant),
            ("Not in the data", self.absent),
        ):
            if names:
                yield f"{title}: {shown(names)}."
        if self.obstacle:
            yield self.obstacle
        yield f"Next: {self.next_step}"


@dataclass(frozen=True)
class Found:
    domain: str
    formats: dict[str, int]
    """How many files of each."""
    added: int
    updated: int
    unchanged: int
    skipped: dict[str, int]
    first: datetime | None
    last: datetime | None
    outcomes: dict[str, int]
    outlook: Outlook | None

    def blocks(self) -> Iterator[str | Table]:
        span = f" from {self.first:%Y-%m-%d} to {self.last:%Y-%m-%d}" if self.first else ""
        count = self.added + self.updated + self.unchanged
        files = ", ".join(_many(n, f"{format} file") for format, n in self.formats.items())
        yield f"{self.domain}: {_many(count, 'event')}{span}, in {files}."
        if self.outcomes:
            yield f"Outcomes: {_counted(self.outcomes)}."
        if self.skipped:
            yield f"Skipped: {_counted(self.skipped)}."
        if self.outlook:
            yield from self.outlook.blocks()


@dataclass(frozen=True, repr=False)
class Backfilled(Result):
    added: int
    updated: int
    unchanged: int
    skipped: dict[str, int]
    pending: int
    domains: tuple[Found, ...]
    unrecognised: int
    """Files in no known format."""
    me: tuple[str, ...]
    timezone: str | None
    dry_run: bool
    warnings: tuple[str, ...]

    def blocks(self) -> Iterator[str | Table]:
        add, update, leave = (
            ("Would add", "update", "leave") if self.dry_run else ("Added", "updated", "left")
        )
        yield (
            f"{add} {_many(self.added, 'event')}, {update} {self.updated:,} "
            f"and {leave} {self.unchanged:,} as they were."
        )
        if self.me:
            yield f"You are {shown(self.me)}."
        if self.timezone:
            yield f"Your time zone is {self.timezone}."
        if self.unrecognised:
            yield f"Files in no known format, passed over: {self.unrecognised:,}."
        for found in self.domains:
            yield ""
            yield from found.blocks()
        if self.dry_run:
            yield ""
            yield "Nothing was written. To add these, run again without --dry-run."


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
