"""The audit trail: each entry holds the hash of the one before, so none can change unnoticed."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, model_validator

from doable.data.journal import Journal, Record
from doable.data.versions import check_version
from doable.documents import Document
from doable.errors import InputError

AUDIT_VERSION = 1
ID_LENGTH = 16
START = "0" * 64

_ANY: TypeAdapter[Any] = TypeAdapter(Any)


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
        self._journal = Journal(path)

    def append(self, kind: str, body: Mapping[str, Any]) -> str:
        """Record an entry durably, and return its id."""
        with self._journal.locked():
            last = self._journal.last()
            entry = {
                "version": AUDIT_VERSION,
                "time": datetime.now(UTC).isoformat(),
                "kind": kind,
                "body": json.loads(_ANY.dump_json(dict(body))),  # hash what a reader will get back
                "previous": START if last is None else self._hash_of(last),
            }
            digest = _digest(entry)
            self._journal.append([{"id": digest[:ID_LENGTH], **entry, "hash": digest}])
        return digest[:ID_LENGTH]

    def entries(self) -> list[AuditEntry]:
        return [AuditEntry.parse(line, place) for place, line in self._journal.read()]

    def verify(self) -> int:
        """The number of entries if the chain holds; else an error that names the first break."""
        previous, count = START, 0
        for place, line in self._journal.read():
            entry = AuditEntry.parse(line, place)
            if entry.hash != _digest(line) or entry.id != entry.hash[:ID_LENGTH]:
                raise InputError(f"{place} was changed after it was written. Restore it from a backup.")
            if entry.previous != previous:
                raise InputError(
                    f"{place} does not follow the entry before it: one was removed, added or moved. "
                    "Restore the file from a backup."
                )
            previous, count = entry.hash, count + 1
        return count

    def _hash_of(self, last: Record) -> str:
        return AuditEntry.parse(last, f"{self._journal.path}, last line").hash


def _digest(entry: Record) -> str:
    content = {key: value for key, value in entry.items() if key not in ("id", "hash")}
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
