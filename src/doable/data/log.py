"""The action log: every action and its outcome, where a later line supersedes an earlier of the same id."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC
from pathlib import Path

from doable.data.config import folded, time_zone
from doable.data.events import Event, Key
from doable.data.journal import Journal, Record
from doable.data.merging import combined, recorded_live, without_doubles
from doable.errors import InputError

ID_LENGTH = 16


@dataclass(frozen=True)
class Merged:
    added: int
    updated: int
    unchanged: int
    by_domain: dict[str, Counter[str]] = field(default_factory=dict, compare=False)
    """The same three counts, by each domain's folded name."""
    events: list[Event] = field(default_factory=list, compare=False, repr=False)
    """The whole log after the merge."""


class ActionLog:
    def __init__(self, journal: Journal, timezone: str | None = None) -> None:
        self._journal = journal
        self._zone = time_zone(timezone) if timezone else UTC

    @property
    def path(self) -> Path:
        return self._journal.path

    def events(self, domain: str | None = None) -> list[Event]:
        """The current version of each event, in an order that does not depend on that of the lines."""
        events = (event for (of, _), event in self._latest().items() if not domain or of == folded(domain))
        return sorted(events, key=lambda event: (event.time.timestamp(), event.id))

    def find(self, domain: str, id: str) -> Event:
        """The event with this id, or the only one whose id starts so."""
        matches = [event for event in self.events(domain) if id and event.id.startswith(id)]
        matches = [event for event in matches if event.id == id] or matches
        if not matches:
            raise InputError(f"No {domain} event has the id {id!r}. The ids are in {self.path}.")
        if len(matches) > 1:
            some = ", ".join(event.id for event in matches[:3])
            raise InputError(f"{len(matches)} ids start with {id!r}, such as {some}. Give more of the id.")
        return matches[0]

    def merge(self, events: Iterable[Event], *, dry_run: bool = False) -> Merged:
        """Append the events that are new, or that add to what the log knows of the same action."""
        fates: dict[str, Counter[str]] = defaultdict(Counter)
        changed = []
        with self._journal.locked():
            latest = self._latest()
            twins: Counter[str] = Counter()
            given = [self._completed(event, None if event.id else _line(event), twins) for event in events]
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
                self._journal.append(map(_line, changed))
        total = sum(fates.values(), Counter[str]())
        return Merged(total["added"], total["updated"], total["unchanged"], fates, list(latest.values()))

    def _latest(self) -> dict[Key, Event]:
        twins: Counter[str] = Counter()
        events = (
            self._completed(Event.parse(line, place), line, twins) for place, line in self._journal.read()
        )
        return without_doubles({event.key: event for event in events})

    def _completed(self, event: Event, line: Record | None, twins: Counter[str]) -> Event:
        """Supply what a hand-written line may leave out: its id and its time zone."""
        missing: Record = {}
        if not event.id:
            content = json.dumps(line, sort_keys=True)
            twins[content] += 1  # the same line twice is two events
            missing["id"] = event_id(f"{content}#{twins[content]}")
        for name in ("time", "outcome_observed_at"):
            if (time := getattr(event, name)) and time.tzinfo is None:
                missing[name] = time.replace(tzinfo=self._zone).astimezone(UTC)
        return event.model_copy(update=missing) if missing else event


def event_id(key: str) -> str:
    """A short id that is the same wherever and whenever the key is seen."""
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:ID_LENGTH]


def _line(event: Event) -> Record:
    unmarked = {name for name in ("at_export", "stand_ins") if not getattr(event, name)}
    return event.model_dump(mode="json", exclude_none=True, exclude=unmarked)
