"""From exports to the action log. Nothing is written until every export has been read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from doable.backfill.contract import Reader, Settings
from doable.backfill.domains import derivation_for
from doable.backfill.readers import reader_for
from doable.data.config import Config, time_zone
from doable.data.workspace import Workspace
from doable.errors import InputError
from doable.results import Result, Table, shown


@dataclass(frozen=True, repr=False)
class Backfilled(Result):
    added: int
    updated: int
    unchanged: int
    skipped: dict[str, int]
    pending: int
    replied: int
    me: tuple[str, ...]
    timezone: str
    warnings: tuple[str, ...]

    def blocks(self) -> Iterator[str | Table]:
        yield (
            f"Added {self.added:,} events, updated {self.updated:,} and left {self.unchanged:,} as they were."
        )
        yield (
            f"{self.replied:,} got a reply, and {self.pending:,} are pending. "
            f"You are {shown(self.me)}, in {self.timezone}."
        )
        if self.skipped:
            yield f"Skipped: {', '.join(f'{count:,} {reason}' for reason, count in self.skipped.items())}."


def backfill(
    workspace: Workspace,
    paths: Sequence[Path],
    *,
    me: Sequence[str] = (),
    timezone: str | None = None,
    format: str | None = None,
    until: datetime | str | None = None,
) -> Backfilled:
    if not paths:
        raise InputError("There is nothing to read. Give the path of an export, such as an mbox file.")
    config = workspace.config()
    given = Config.parse({"me": me if isinstance(me, str) else ",".join(me)}, "--me").me
    me = tuple(dict.fromkeys((*config.me, *given)))
    zone = time_zone(timezone).key if timezone else config.timezone
    end = _moment(until)
    window = timedelta(days=config.reply_window_days)

    sources: dict[str, list[tuple[Reader, Path]]] = defaultdict(list)
    for path in map(Path, paths):
        with _reading(path):
            reader = reader_for(path, format)
        sources[reader.DOMAIN].append((reader, path))

    results = []
    for domain, exports in sources.items():
        settings = Settings(me, zone, end, window, workspace.log.events(domain))
        result = derivation_for(domain).derive(partial(_records, exports), settings)
        me, zone = result.me, result.timezone
        results.append(result)

    events = [event for result in results for event in result.events]
    workspace.remember(me=me, timezone=zone)
    merged = workspace.log.merge(events)
    return Backfilled(
        added=merged.added,
        updated=merged.updated,
        unchanged=merged.unchanged,
        skipped=dict(sum((result.skipped for result in results), Counter[str]()).most_common()),
        pending=sum(event.pending for event in events),
        replied=sum(result.replied for result in results),
        me=results[-1].me,
        timezone=results[-1].timezone,
        warnings=tuple(warning for result in results for warning in result.warnings),
    )


def _records(exports: list[tuple[Reader, Path]]) -> Iterator[Any]:
    for reader, path in exports:
        with _reading(path):
            yield from reader.read(path)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from None


def _moment(until: datetime | str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(until) if isinstance(until, str) else until
    except ValueError:
        raise InputError(f"--until should be like 2025-01-26 or 2025-01-26T10:00Z, got {until!r}.") from None
