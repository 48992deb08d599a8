"""The action log: every action and its outcome, where a later line supersedes an earlier of the same id."""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from doable.data.config import bare_name, time_zone
from doable.data.events import Event, Key, contact_key
from doable.data.index import Index, storable
from doable.data.journal import Journal, Record
from doable.data.merging import combined, recorded_live, without_doubles
from doable.errors import InputError

ID_LENGTH = 16
_AFTER_ALL = chr(0x10FFFF)


@dataclass(frozen=True)
class Merged:
    added: int
    updated: int
    unchanged: int
    by_domain: dict[str, Counter[str]] = field(default_factory=dict, compare=False)
    """The same three counts, by each domain's bare name."""
    events: list[Event] = field(default_factory=list, compare=False, repr=False)
    """The whole log after the merge."""


class ActionLog:
    def __init__(self, journal: Journal, timezone: str | None = None) -> None:
        self._journal = journal
        self._zone = time_zone(timezone) if timezone else UTC
        self._index = Index(journal, str(self._zone), self._completed)

    @property
    def path(self) -> Path:
        return self._journal.path

    def events(self, domain: str | None = None) -> list[Event]:
        """The current version of each event, in an order that does not depend on that of the lines."""
        events = (event for (of, _), event in self._latest().items() if not domain or of == bare_name(domain))
        return sorted(events, key=lambda event: (event.time.timestamp(), event.id))

    def find(self, domain: str | None, id: str) -> Event:
        """The event with this id, or the only one whose id starts so."""
        start = storable(id)
        matches = self._select(
            "id >= :start AND id < :end AND :start != '' AND :domain IN ('', domain) ORDER BY id LIMIT 3",
            start=start,
            end=start + _AFTER_ALL,
            domain=bare_name(domain or ""),
        )
        matches = [event for event in matches if event.id == id] or matches
        if not matches:
            kind = f"{domain} event" if domain else "event"
            raise InputError(f"No {kind} has the id {id!r}. The ids are in {self.path}.")
        if len(matches) > 1:
            some = ", ".join(f"{event.id} ({event.domain})" for event in matches)
            raise InputError(f"Several ids start with {id!r}: {some}. Give more of the id, or its domain.")
        return matches[0]

    def holds(self, domain: str, id: str) -> bool:
        return bool(self._select("id = :id AND domain = :domain", id=storable(id), domain=bare_name(domain)))

    def with_contact(self, domain: str, contact: object, until: datetime, most: int) -> list[Event]:
        """The contact's latest events up to that time, the oldest first."""
        return self._select(
            "domain = :domain AND contact = :contact AND time <= :until "
            "ORDER BY time DESC, id DESC LIMIT :most",
            domain=bare_name(domain),
            contact=storable(contact_key(contact)),
            until=until.timestamp(),
            most=most,
        )[::-1]

    def open(
        self, domain: str | None, window: timedelta, until: datetime | None = None, most: int = -1
    ) -> list[Event]:
        """The pending actions that were logged live, by when they are due: `window` after their time,
        unless they say otherwise."""
        return self._select(
            "pending AND live = 1 AND :domain IN ('', domain) AND coalesce(due, time + :window) <= :until "
            "ORDER BY coalesce(due, time + :window), id LIMIT :most",
            domain=bare_name(domain or ""),
            window=window.total_seconds(),
            until=until.timestamp() if until else math.inf,
            most=most,
        )

    def counts(self) -> dict[str, tuple[int, int]]:
        """How many events each domain has, by its bare name, and how many of those are pending."""
        return {
            domain: (events, pending) for domain, events, pending in self._index.rows("SELECT * FROM counts")
        }

    def locked(self) -> AbstractContextManager[None]:
        """Keep other writers out, so that a look-up and an append are one step."""
        return self._journal.locked()

    def append(self, event: Event) -> None:
        """When this returns, the event is on disk. It supersedes any other with its id."""
        with self.locked():
            self.counts()  # a bad line stops us before the write, not after it
            self._index.append([event.line])

    def merge(self, events: Iterable[Event], *, dry_run: bool = False) -> Merged:
        """Append the events that are new, or that add to what the log knows of the same action."""
        fates: dict[str, Counter[str]] = defaultdict(Counter)
        changed = []
        with self._journal.locked():
            latest = self._latest()
            count = _counter()
            given = [self._completed(event, {} if event.id else event.line, count) for event in events]
            recorded = recorded_live(given, latest)
            for event in given:
                key = recorded.get(event.key, event.key)
                old = latest.get(key)
                new = combined(old, event) if old else event
                fate = "added" if old is None else "unchanged" if new == old else "updated"
                fates[key[0]][fate] += 1
                if fate != "unchanged":
                    latest[key] = new
                    changed.append(new)
            if not dry_run:
                self._index.append(event.line for event in changed)
        total = sum(fates.values(), Counter[str]())
        return Merged(total["added"], total["updated"], total["unchanged"], fates, list(latest.values()))

    def _select(self, condition: str, **values: object) -> list[Event]:
        rows = self._index.rows(f"SELECT event FROM events WHERE {condition}", **values)
        return [self._completed(Event.model_validate(json.loads(text)), {}, _counter()) for (text,) in rows]

    def _latest(self) -> dict[Key, Event]:
        count = _counter()
        events = (
            self._completed(Event.parse(line, place), line, count) for place, line in self._journal.read()
        )
        return without_doubles({event.key: event for event in events})

    def _completed(self, event: Event, line: Record, count: Callable[[str], int]) -> Event:
        """Supply what a hand-written line may leave out: its id and its time zone."""
        missing: Record = {}
        if not event.id:
            content = json.dumps(line, sort_keys=True)
            missing["id"] = event_id(f"{content}#{count(event_id(content))}")  # a line twice is two events
        for name in ("time", "outcome_observed_at", "check_at"):
            if (time := getattr(event, name)) and time.tzinfo is None:
                missing[name] = time.replace(tzinfo=self._zone).astimezone(UTC)
        return event.model_copy(update=missing) if missing else event


def event_id(key: str) -> str:
    """A short id that is the same wherever and whenever the key is seen."""
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:ID_LENGTH]


def _counter() -> Callable[[str], int]:
    """Says how often it has been given each text."""
    seen = Counter[str]()

    def count(text: str) -> int:
        seen[text] += 1
        return seen[text]

    return count
