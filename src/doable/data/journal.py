"""An append-only JSON Lines file that survives concurrent writers and a crash in mid-line."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from doable.errors import InputError

LOCK_SECONDS = 120
TAIL_BYTES = 8192

logger = logging.getLogger("doable")

type Record = dict[str, Any]


class Journal:
    def __init__(self, path: Path, decoder: json.JSONDecoder | None = None) -> None:
        self.path, self._decoder = path, decoder or json.JSONDecoder()
        self.torn_path = path.with_name(f"{path.name}.torn")
        self._lock = FileLock(f"{path}.lock", timeout=LOCK_SECONDS)
        self._warned_of = b""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, so that a read and an append are one step. It nests."""
        try:
            with self._lock:
                yield
        except Timeout:
            raise InputError(f"Another process has held {self.path} for too long. Try again later.") from None
        except OSError as error:
            raise InputError(
                f"Cannot use {self.path}: {error.strerror}. Check space and permissions."
            ) from None

    def whole_bytes(self) -> int:
        """The file's size, less a last line that is cut short."""
        with self.locked():
            tail = next(self._backwards(), b"")
            return self.path.stat().st_size - len(tail) * _is_torn(tail) if tail else 0

    def read(self, start: int = 0, number: int = 0, end: int | None = None) -> Iterator[tuple[str, Record]]:
        """Each record, with its place in words. `number` counts the lines before the byte `start`."""
        if not self.path.exists():
            return
        with self.locked():
            end = self.whole_bytes() if end is None else end
            tail = next(self._backwards(), b"")
            file = self.path.open("rb")
        with file:  # what lies before `end` never changes, so writers need not wait
            file.seek(start)
            while chunk := file.readline(end - file.tell()):
                for line in chunk.splitlines():
                    number += 1
                    if not _is_blank(line):
                        place = f"{self.path}, line {number}"
                        yield place, _parse(line, place, self._decoder)
        if _is_torn(tail) and tail != self._warned_of:
            self._warned_of = tail
            logger.warning(
                f"{self.path}, line {number + 1} is cut short, probably by an interrupted write, and is "
                f"left out. Complete it, or the next write will move it to {self.torn_path.name}."
            )

    def latest(self, containing: str = "") -> Iterator[Record]:
        """The whole records whose line holds this text, from the end. Hold the lock while reading."""
        wanted = containing.encode(errors="replace")
        for line in self._backwards():
            if wanted in line and not _is_blank(line) and not _is_torn(line):
                yield _parse(line, f"A line of {self.path}", self._decoder)

    def last(self) -> Record | None:
        """The last whole record, read from the tail alone."""
        with self.locked():
            return next(self.latest(), None)

    def append(self, records: Iterable[Record]) -> None:
        """When this returns, the records are on disk."""
        lines = "".join(
            f"{json.dumps(record, separators=(',', ':'), allow_nan=False)}\n" for record in records
        )
        if not lines:
            return
        with self.locked():
            tail = next(self._backwards(), b"\n")
            if _is_torn(tail):
                self._set_aside(tail)
            elif not tail.endswith(b"\n"):
                lines = f"\n{lines}"
            _append(self.path, lines.encode())

    def _set_aside(self, fragment: bytes) -> None:
        _append(self.torn_path, fragment + b"\n")
        os.truncate(self.path, self.path.stat().st_size - len(fragment))
        logger.warning(f"The last line of {self.path} was cut short. It is now kept in {self.torn_path}.")

    def _backwards(self) -> Iterator[bytes]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            end, size = file.seek(0, os.SEEK_END), TAIL_BYTES
            while end:
                start = file.seek(max(0, end - size))
                lines = file.read(end - start).splitlines(keepends=True)
                for line in reversed(lines[1:] if start else lines):  # the first may begin earlier
                    end -= len(line)
                    yield line
                if len(lines) < 100:
                    size *= 2


def _append(path: Path, content: bytes) -> None:
    path.touch(mode=0o600)
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        os.truncate(path, size)  # a full disk must not leave half a batch
        raise


def _is_blank(line: bytes) -> bool:
    return not line.decode("utf-8-sig", "replace").strip()


def _is_torn(line: bytes) -> bool:
    if line.endswith((b"\n", b"\r")) or _is_blank(line):
        return False
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return True
    return False


def _parse(line: bytes, place: str, decoder: json.JSONDecoder) -> Record:
    try:
        record = decoder.decode(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{place} is not UTF-8. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        fault = (
            f"{error.msg}, column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else "too large"
        )
        raise InputError(
            f"{place} is not valid JSON ({fault}). Mend or remove it; each line holds one whole object."
        ) from None
    if not isinstance(record, dict):
        raise InputError(f"{place} is not a JSON object. Mend or remove it; each line holds one object.")
    return record
