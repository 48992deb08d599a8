"""From exports to the action log. Nothing is written until every export has been read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from doable.backfill.contract import Notice, Reader, Settings, Skipped
from doable.backfill.domains import derivation_for
from doable.backfill.exports import Export, exports_in
from doable.backfill.readers import readers
from doable.data.config import Config, time_zone
from doable.data.workspace import Workspace
from doable.errors import InputError, did_you_mean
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
    date_order: str | None = None,
    recipe: str | Path | Callable[..., Any] | None = None,
    dry_run: bool = False,
) -> Backfilled:
    if not paths:
        raise InputError("There is nothing to read. Give the path of an export, such as an mbox file.")
    config = workspace.config()
    given = Config.parse({"me": me if isinstance(me, str) else ",".join(me)}, "--me").me
    me = tuple(dict.fromkeys((*config.me, *given)))
    zone = time_zone(timezone).key if timezone else config.timezone
    end = _moment(until)
    window = timedelta(days=config.reply_window_days)

    known, forced = readers(), None
    if find_spec("doable.backfill.recipes"):
        recipes = import_module("doable.backfill.recipes")
        known |= recipes.built_in()
        forced = recipes.reader_from(recipe) if recipe else None

    results, skipped, notices = [], Counter[str](), list[str]()
    with ExitStack() as stack:
        sources: dict[str, list[tuple[Reader, Export]]] = defaultdict(list)
        for path in map(Path, paths):
            with _reading(path):
                files = exports_in(path, stack)
                for reader, export in (
                    [(forced, file) for file in files] if forced else _recognised(path, files, format, known)
                ):
                    sources[reader.DOMAIN].append((reader, export))
        for domain, exports in sources.items():
            settings = Settings(me, zone, end, window, workspace.log.events(domain), date_order)
            records = _Records(exports, settings)
            derive = getattr(exports[0][0], "derive", None) or derivation_for(domain).derive
            result = derive(records, settings)
            me, zone = tuple(dict.fromkeys((*me, *result.me))), result.timezone
            results.append(result)
            skipped += records.skipped + result.skipped
            notices += [*records.notices, *result.warnings]

    events = [event for result in results for event in result.events]
    if not dry_run:
        workspace.remember(me=me, timezone=zone)
    merged = workspace.log.merge(events, dry_run=dry_run)
    return Backfilled(
        added=merged.added,
        updated=merged.updated,
        unchanged=merged.unchanged,
        skipped=dict(skipped.most_common()),
        pending=sum(event.pending for event in events),
        replied=sum(event.outcome == "reply" for event in events),
        me=me,
        timezone=results[-1].timezone,
        warnings=tuple(notices),
    )


def _recognised(
    path: Path, exports: list[Export], format: str | None, known: dict[str, Reader]
) -> list[tuple[Reader, Export]]:
    if format is not None and format not in known:
        raise InputError(f"There is no format {format!r}. {did_you_mean(format, known)}")
    if not any(export.size for export in exports):
        raise InputError(f"{path} is empty. Export it again, and check that the download finished.")
    if format is not None and len(exports) == 1:
        return [(known[format], exports[0])]
    candidates = [known[format]] if format else known.values()
    if found := [
        (reader, export) for export in exports for reader in candidates if reader.recognises(export)
    ]:
        return found
    raise InputError(f"{path} is not in a format that doable reads ({', '.join(known)}). Check the path.")


@dataclass
class _Records:
    """Reads the exports anew at each call, and keeps what the last reading had to say."""

    exports: list[tuple[Reader, Export]]
    settings: Settings
    skipped: Counter[str] = field(default_factory=Counter)
    notices: dict[str, None] = field(default_factory=dict)

    def __call__(self) -> Iterator[Any]:
        self.skipped = Counter()
        for reader, export in self.exports:
            with _reading(export):
                for record in reader.read(export, self.settings):
                    if isinstance(record, Skipped):
                        self.skipped[record.reason] += 1
                    elif isinstance(record, Notice):
                        self.notices[record.text] = None
                    else:
                        yield record


@contextmanager
def _reading(path: Path | Export) -> Iterator[None]:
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
