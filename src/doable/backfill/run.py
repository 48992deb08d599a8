"""From exports to the action log. Nothing is written until every export has been read."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from doable.backfill import recipes
from doable.backfill.contract import Derived, Reader, Settings
from doable.backfill.readers import readers
from doable.backfill.sources import Batch, Survey
from doable.backfill.summary import Backfilled, Found, Outlook
from doable.data.config import Config, bare_name, time_zone
from doable.data.events import Event
from doable.data.log import Merged
from doable.data.workspace import Workspace
from doable.errors import InputError, did_you_mean

DATE_ORDERS = ("day-first", "month-first")
ORDER = ("email", "calendar", "messaging", "tasks")
"""Those first that can best tell the others who the user is, and where."""
PROBLEMS_SHOWN = 10
OUTCOMES_SHOWN = 10
OBJECTS_PER_COLLECTION = 200_000

type Recipe = str | Path | Callable[..., Any]
type Assess = Callable[[Workspace, str, Sequence[Event], str], Outlook]


@dataclass
class _Attempt:
    batch: Batch
    derived: Derived | None = None
    error: InputError | None = None
    tried: Settings | None = None


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Nearly all that a backfill makes lives to its end, so the garbage collector's rounds find nothing."""
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_collecting_seldom()
def backfill(
    workspace: Workspace,
    paths: Sequence[Path],
    *,
    me: str | Sequence[str] = (),
    timezone: str | None = None,
    format: str | None = None,
    until: datetime | str | None = None,
    date_order: str | None = None,
    recipe: Recipe | None = None,
    dry_run: bool = False,
    assess: Assess | None = None,
) -> Backfilled:
    """`assess` says what a domain's events can answer, which only the layers below this one know."""
    if not paths:
        raise InputError("There is nothing to read. Give the path of an export: a file, folder or archive.")
    config = workspace.config()
    settings = _settings(config, me, timezone, until, date_order)
    survey = Survey(_readers(format, recipe), chosen=format is not None or recipe is not None)
    with ExitStack() as stack:
        for path in paths:
            survey.add(Path(path), stack)
        attempts = [_Attempt(batch) for batch in survey.batches(ORDER)]
        settings = _derive(attempts, settings, workspace.log.events())

    problems = _problems(attempts, survey)
    done = [(attempt.batch, attempt.derived) for attempt in attempts if attempt.derived]
    if not done or (problems and not any(derived.events for _, derived in done)):
        raise InputError(" ".join(problems))
    events = [event for _, derived in done for event in derived.events]
    confirmed = tuple(dict.fromkeys([*config.me, *(name for _, derived in done for name in derived.me)]))
    if not dry_run:
        workspace.remember(me=confirmed, timezone=settings.timezone)
    merged = workspace.log_in(settings.timezone).merge(events, dry_run=dry_run)

    def outlook(domain: str) -> Outlook | None:
        logged = [event for event in merged.events if event.key[0] == bare_name(domain)]
        return assess(workspace, domain, logged, settings.timezone or "UTC") if assess and logged else None

    domains = dict.fromkeys(name for each in done for name in _domains(*each))
    skipped = sum((batch.skipped + derived.skipped for batch, derived in done), Counter[str]())
    notes = [note for batch, derived in done for note in (*batch.notices, *derived.warnings)]
    notes += [
        f"--me {name!r} matches nobody in what was loaded, so it is not remembered. Check its spelling. "
        "If it is right, add it to `me` in config.yaml."
        for name in settings.me
        if name not in confirmed
    ]
    return Backfilled(
        added=merged.added,
        updated=merged.updated,
        unchanged=merged.unchanged,
        skipped=dict(skipped.most_common()),
        pending=sum(event.pending for event in events),
        domains=tuple(_found(domain, done, merged, outlook(domain)) for domain in domains),
        unrecognised=survey.unrecognised,
        me=confirmed,
        timezone=settings.timezone,
        dry_run=dry_run,
        warnings=tuple(dict.fromkeys([*(f"Left out: {problem}" for problem in problems), *notes])),
    )


def _settings(
    config: Config,
    me: str | Sequence[str],
    timezone: str | None,
    until: datetime | str | None,
    date_order: str | None,
) -> Settings:
    if date_order not in (None, *DATE_ORDERS):
        raise InputError(f"--date-order should be {' or '.join(DATE_ORDERS)}, got {date_order!r}.")
    try:
        end = datetime.fromisoformat(until) if isinstance(until, str) else until
    except ValueError:
        raise InputError(f"--until should be like 2025-01-26 or 2025-01-26T10:00Z, got {until!r}.") from None
    return Settings(
        me=tuple(dict.fromkeys((*config.me, *Config.parse({"me": me}, "--me").me))),
        timezone=time_zone(timezone).key if timezone else config.timezone,
        until=end,
        reply_window=timedelta(days=config.reply_window_days),
        logged=(),
        date_order=date_order,
    )


def _readers(format: str | None, recipe: Recipe | None) -> dict[str, Reader]:
    if recipe is not None:
        if format is not None:
            raise InputError("--recipe and --format both say how to read the files. Give only one.")
        return {"recipe": recipes.reader_from(recipe)}
    known = readers() | recipes.built_in()
    if format is not None and format not in known:
        raise InputError(f"There is no format {format!r}. {did_you_mean(format, known)}")
    return {format: known[format]} if format else known


def _derive(attempts: Sequence[_Attempt], settings: Settings, log: Sequence[Event]) -> Settings:
    """Each domain passes on whom and which zone it found. One that lacked them gets a second turn."""
    for _ in range(2):
        for attempt in attempts:
            if attempt.derived and attempt.derived.timezone in (None, settings.timezone):
                continue
            if attempt.tried == settings:
                continue
            attempt.tried = settings
            logged = [event for event in log if event.key[0] == bare_name(attempt.batch.domain)]
            try:
                attempt.derived, attempt.error = attempt.batch.derive(replace(settings, logged=logged)), None
            except InputError as error:
                attempt.derived, attempt.error = None, error
                continue
            me = tuple(dict.fromkeys((*settings.me, *attempt.derived.me)))
            # Servers write UTC wherever the user is, so any other finding comes first.
            zone = attempt.derived.timezone if attempt.derived.timezone != "UTC" else None
            settings = replace(settings, me=me, timezone=settings.timezone or zone)
        if not settings.timezone and any(each.derived and each.derived.timezone for each in attempts):
            settings = replace(settings, timezone="UTC")
    return settings


def _problems(attempts: Sequence[_Attempt], survey: Survey) -> list[str]:
    errors = [
        *(attempt.error for attempt in attempts if attempt.error),
        *(error for attempt in attempts for error in attempt.batch.unusable.values()),
        *survey.problems,
    ]
    texts = list(dict.fromkeys(map(str, errors)))
    more = len(texts) - PROBLEMS_SHOWN
    return texts if more <= 0 else [*texts[:PROBLEMS_SHOWN], f"{more:,} more files cannot be used."]


def _domains(batch: Batch, derived: Derived) -> list[str]:
    """A recipe's function may give events of any domain."""
    return list(dict.fromkeys(event.domain for event in derived.events)) or [batch.domain]


def _found(
    domain: str, done: Sequence[tuple[Batch, Derived]], merged: Merged, outlook: Outlook | None
) -> Found:
    own = [each for each in done if domain in _domains(*each)]
    events = [event for _, derived in own for event in derived.events if event.domain == domain]
    skipped = sum((batch.skipped + derived.skipped for batch, derived in own), Counter[str]())
    fates = merged.by_domain.get(bare_name(domain), Counter())
    return Found(
        domain=domain,
        formats=dict(Counter(source.format for batch, _ in own for source in batch.usable)),
        added=fates["added"],
        updated=fates["updated"],
        unchanged=fates["unchanged"],
        skipped=dict(skipped.most_common()),
        first=min((event.time for event in events), key=datetime.timestamp, default=None),
        last=max((event.time for event in events), key=datetime.timestamp, default=None),
        outcomes=dict(Counter(event.outcome for event in events).most_common(OUTCOMES_SHOWN)),
        outlook=outlook,
    )
