"""The action log: every action and its outcome, where a later line supersedes an earlier of the same id."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path

from doable.data.config import folded, time_zone
from doable.data.events import PENDING, UNKNOWN, Event
from doable.data.journal import Journal, Record
from doable.errors import InputError

ID_LENGTH = 16


@dataclass(frozen=True)
class Merged:
    added: int
    updated: int
    unchanged: int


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
        """Append the events that are new, or that differ from the log's and know no less."""
        added = unchanged = 0
        lines = []
        with self._journal.locked():
            latest = self._latest()
            twins: Counter[str] = Counter()
            for given in events:
                event = self._completed(given, None if given.id else _line(given), twins)
                old = latest.get(_key(event))
                if old and (old == event or _knowledge(event) < _knowledge(old)):
                    unchanged += 1
                    continue
                added += old is None
                latest[_key(event)] = event
                lines.append(_line(event))
            if not dry_run:
                self._journal.append(lines)
        return Merged(added, len(lines) - added, unchanged)

    def _latest(self) -> dict[tuple[str, str], Event]:
        twins: Counter[str] = Counter()
        events = (
            self._completed(Event.parse(line, place), line, twins) for place, line in self._journal.read()
        )
        return {_key(event): event for event in events}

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


def _key(event: Event) -> tuple[str, str]:
    """Folded, or a line that says "Email" would drop out of the data without a word."""
    return folded(event.domain), event.id


def _line(event: Event) -> Record:
    unmarked = {name for name in ("at_export", "stand_ins") if not getattr(event, name)}
    return event.model_dump(mode="json", exclude_none=True, exclude=unmarked)


def _knowledge(event: Event) -> tuple[bool, ...]:
    """Ranks versions of an event. A partial export can miss what happened, but cannot make it up."""
    states = event.post_state.values()
    resolved = event.outcome not in (UNKNOWN, PENDING)
    success = resolved and any(state is True for state in states)
    silence = not success and any(state is False for state in states)
    return resolved, success, resolved and not silence, event.outcome != UNKNOWN, not event.backfilled
