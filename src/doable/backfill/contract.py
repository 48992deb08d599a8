"""What passes between a format's reader, a domain's derivation and the run that joins them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Protocol

from doable.data.events import Event


@dataclass(frozen=True)
class Skipped:
    """A reader yields this in place of a record that it cannot use."""

    reason: str


@dataclass(frozen=True)
class Settings:
    me: tuple[str, ...]
    timezone: str | None
    until: datetime | None
    reply_window: timedelta
    logged: Sequence[Event]  # what the log already holds for the domain


@dataclass(frozen=True)
class Derived:
    events: list[Event]
    skipped: Counter[str]
    replied: int
    me: tuple[str, ...]
    timezone: str
    warnings: list[str]


class Reader(Protocol):
    """A module in `readers/`. Its name is the format's."""

    DOMAIN: str

    def recognises(self, path: Path) -> bool: ...

    def read(self, path: Path) -> Iterator[Any]: ...


class Derivation(Protocol):
    """A module in `domains/`. Its name is the domain's. Each call of `records` reads the export anew."""

    def derive(self, records: Callable[[], Iterator[Any]], settings: Settings) -> Derived: ...
