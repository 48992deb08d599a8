"""What passes between a format's reader, a domain's derivation and the run that joins them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Protocol

from doable.backfill.exports import Export
from doable.data.events import Event
from doable.errors import InputError


@dataclass(frozen=True)
class Skipped:
    """A reader yields this in place of a record that it cannot use. The run counts them by reason."""

    reason: str


@dataclass(frozen=True)
class Notice:
    """A reader yields this to warn the user, say of an export that a tool's default limit cut short."""

    text: str


class NoOutcomes(InputError):
    """The export is recognised but can show no outcome. The message gives the command for one that can."""


@dataclass(frozen=True)
class Settings:
    me: tuple[str, ...]
    """In lower case: addresses, display names and ids, from all domains."""
    timezone: str | None
    until: datetime | None
    reply_window: timedelta
    logged: Sequence[Event]
    """What the log already holds for the domain."""
    date_order: str | None = None
    """`day-first` or `month-first`, for dates that do not say."""


@dataclass(frozen=True)
class Derived:
    events: list[Event]
    skipped: Counter[str]
    me: tuple[str, ...]
    """The names, given or inferred, under which the export shows the user. The config gains only these."""
    timezone: str | None
    """None if it was neither given nor needed."""
    warnings: list[str]


class Reader(Protocol):
    """A module in `readers/`. Its name is the format's. Every reader that recognises a file reads it.

    A reader may have a `derive` of its own, which then takes the place of its domain's.
    """

    DOMAIN: str

    def recognises(self, export: Export) -> bool:
        """`export.head` and `export.path` must rule out other formats: a folder may hold many files."""

    def read(self, export: Export, settings: Settings) -> Iterator[Any]:
        """The domain's plain records, and any `Skipped` and `Notice`."""


class Derivation(Protocol):
    """A module in `domains/`. Its name is the domain's."""

    def derive(self, records: Callable[[], Iterator[Any]], settings: Settings) -> Derived:
        """Each call of `records` reads the exports anew, and yields only plain records."""
