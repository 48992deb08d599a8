"""The audit trail: each entry holds the hash of the one before, so none can change unnoticed.

A small file beside it, the head, names the last entry, which shows a cut-off tail. It is written after the
entry, so a crash can only leave it behind the trail, and that is no fault.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import model_validator
from pydantic_core import to_json

from doable.data.files import replace_text
from doable.data.journal import Journal, Record
from doable.data.versions import check_version
from doable.documents import Document
from doable.errors import InputError

AUDIT_VERSION = 1
ID_LENGTH = 16
SHORTEST_ID = 6
START = "0" * 64
HEAD_LOST = "head_lost"


class AuditEntry(Document):
    version: int
    id: str
    time: datetime
    kind: str
    body: dict[str, Any]
    previous: str
    hash: str

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, data: Any) -> Any:
        check_version(data, AUDIT_VERSION)
        return data


class AuditTrail:
    def __init__(self, path: Path) -> None:
        self._journal = Journal(path, json.JSONDecoder(object_pairs_hook=_with_repeats))
        self.path, self.head_path = path, path.with_suffix(".head")

    def locked(self) -> AbstractContextManager[None]:
        """Keep other writers out, so that a look-up and an append are one step."""
        return self._journal.locked()

    def append(self, kind: str, body: Mapping[str, Any]) -> str:
        """Record an entry durably, and return its id."""
        with self.locked():
            last, head = self._journal.last(), self._head()
            previous = START if last is None else AuditEntry.parse(last, f"{self.path}, last line").hash
            if head is None:
                if last is not None:
                    previous = self._write(HEAD_LOST, {}, previous)
                replace_text(self.head_path, _head_line(previous))
            elif head not in (previous, START) and all(
                line.get("hash") != head for line in self._journal.latest(head)
            ):
                previous = head  # the tail is gone: point at it, so that the gap stays in sight
            digest = self._write(kind, body, previous)
            # In place and of one length, so it needs no space and cannot be half done.
            with suppress(OSError), self.head_path.open("r+b") as file:
                file.write(_head_line(digest).encode())
                os.ftruncate(file.fileno(), file.tell())
        return digest[:ID_LENGTH]

    def entries(self) -> list[AuditEntry]:
        return [AuditEntry.parse(line, place) for place, line in self._journal.read()]

    def latest(self, containing: str = "") -> Iterator[AuditEntry]:
        """The entries that hold this text, the newest first. Hold the lock while reading."""
        for line in self._journal.latest(containing):
            yield _intact(line, f"Entry {line.get('id')} of {self.path}")

    def find(self, id: str) -> tuple[AuditEntry, list[AuditEntry]]:
        """The entry whose id starts so, and the later ones that are about it. It reads back from the end,
        so a recent one is found at once."""
        if len(id) < SHORTEST_ID:
            raise InputError(f"{id!r} is too short for an id. Give at least {SHORTEST_ID} of its characters.")
        with self.locked():
            later: list[AuditEntry] = []
            for entry in self.latest(f'"{id}'):
                if entry.id.startswith(id):
                    if id != entry.id and sum(other.id.startswith(id) for other in self.latest(f'"{id}')) > 1:
                        raise InputError(f"Several ids start with {id!r}. Give more of the id.")
                    return entry, [each for each in later if each.body.get("decision") == entry.id]
                later.append(entry)
        raise InputError(f"No entry of the audit trail has the id {id!r}. `doable audit list` shows them.")

    def verify(self) -> int:
        """The number of entries if the chain holds; else an error that names the first break."""
        return sum(1 for _ in self.verified())

    def verified(self) -> Iterator[AuditEntry]:
        """Each entry in order, once it has passed. The tail is checked after the last."""
        with self.locked():
            head, end = self._head(), self._journal.whole_bytes()
        previous, reached = START, head == START
        for place, line in self._journal.read(end=end):
            entry = _intact(line, place)
            if entry.previous != previous:
                raise InputError(
                    f"{place} does not follow the entry before it: one was removed, added or moved. "
                    "Restore the file from a backup."
                )
            previous, reached = entry.hash, reached or entry.hash == head
            yield entry
        if head is None and previous != START:
            raise InputError(
                f"{self.head_path} is missing or damaged, so the trail's end may have been cut off. "
                "Restore it from a backup."
            )
        if head is not None and not reached:
            raise InputError(
                f"The end of {self.path} was cut off: its last entry, {head[:ID_LENGTH]}, is gone. "
                "Restore the file from a backup."
            )

    def _write(self, kind: str, body: Mapping[str, Any], previous: str) -> str:
        entry = {
            "version": AUDIT_VERSION,
            "time": datetime.now(UTC).isoformat(),
            "kind": kind,
            "body": json.loads(to_json(dict(body), inf_nan_mode="null")),  # hash what a reader gets back
            "previous": previous,
        }
        digest = digest_of(entry)
        self._journal.append([{"id": digest[:ID_LENGTH], **entry, "hash": digest}])
        return digest

    def _head(self) -> str | None:
        try:
            return str(json.loads(self.head_path.read_bytes())["hash"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None


def digest_of(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _with_repeats(pairs: list[tuple[str, Any]]) -> Record:
    """JSON keeps the last of two equal keys, so one put in before it would mislead a reader and leave the
    hash as it was. Keeping it changes the hash."""
    record = dict(pairs)
    return record if len(record) == len(pairs) else record | {"repeated keys": pairs}


def _head_line(digest: str) -> str:
    return json.dumps({"version": AUDIT_VERSION, "hash": digest}) + "\n"


def _intact(line: Record, place: str) -> AuditEntry:
    entry = AuditEntry.parse(line, place)
    content = {key: value for key, value in line.items() if key not in ("id", "hash")}
    if entry.hash != digest_of(content) or entry.id != entry.hash[:ID_LENGTH]:
        raise InputError(f"{place} was changed after it was written. Restore it from a backup.")
    return entry
