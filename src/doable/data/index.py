"""An SQLite index beside the action log, so that a look-up costs the same whatever the log's size.

The log is the truth and the index is disposable. It reads on from where it stopped, and starts again if
any byte that it has read is no longer the same.
"""

import json
import sqlite3
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Any

from doable.data.events import Event, contact_key
from doable.data.journal import Journal, Record
from doable.data.merging import NEAR_IF_NAMED, without_doubles
from doable.errors import InputError

INDEX_VERSION = 2
BLOCK_BYTES = 1 << 20

type Completing = Callable[[Event, Record, Callable[[str], int]], Event]
"""Supplies what a line left out, given a way to count the lines that are the same."""

_SCHEMA = """
CREATE TABLE progress (setting, stamp, bytes, lines, checksum);
CREATE TABLE twins (content PRIMARY KEY, count) WITHOUT ROWID;
-- `written` is an event's latest line. `event` is that joined to its double, or null for the double itself.
CREATE TABLE lines (id, domain, time, live, contact, pending, due, suspect DEFAULT 0, written, event);
CREATE UNIQUE INDEX by_id ON lines (id, domain);
CREATE INDEX by_time ON lines (domain, live, time);
CREATE INDEX by_contact ON lines (domain, contact, time);
CREATE INDEX open_ones ON lines (live, domain) WHERE pending;
CREATE INDEX suspects ON lines (suspect) WHERE suspect;
CREATE VIEW events AS
    SELECT id, domain, time, live, contact, pending, due, coalesce(nullif(event, ''), written) AS event
    FROM lines WHERE event IS NOT NULL;
CREATE TABLE counts (domain PRIMARY KEY, events, pending);
CREATE TRIGGER added AFTER INSERT ON lines BEGIN
    INSERT INTO counts VALUES (new.domain, 1, new.pending)
    ON CONFLICT DO UPDATE SET events = events + 1, pending = pending + new.pending;
END;
CREATE TRIGGER changed AFTER UPDATE OF event, pending ON lines BEGIN
    UPDATE counts SET events = events + (new.event IS NOT NULL) - (old.event IS NOT NULL),
    pending = pending + new.pending - old.pending WHERE domain = new.domain;
END;
"""
_PUT = """
INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?, '') ON CONFLICT DO UPDATE SET time = excluded.time,
live = excluded.live, contact = excluded.contact, pending = excluded.pending, due = excluded.due,
written = excluded.written, event = '' RETURNING rowid, suspect
"""
_NEIGHBOURS = """
SELECT a.rowid, b.rowid FROM json_each(:rows) CROSS JOIN lines a ON a.rowid = value CROSS JOIN lines b
ON b.domain = a.domain AND b.live = 1 - a.live AND b.time BETWEEN a.time - :near AND a.time + :near
WHERE (a.rowid > b.rowid) = a.live
"""


class Index:
    def __init__(self, journal: Journal, setting: str, completed: Completing) -> None:
        """`setting` names all else that the events depend on. When it changes, the index starts again."""
        self.path = journal.path.with_suffix(".index")
        self._journal, self._completed = journal, completed
        self._setting = f"{INDEX_VERSION} {setting}"

    def rows(self, query: str, **values: object) -> list[Any]:
        """The answer to a query on `events` or `counts`, as the log now stands."""
        with self._journal.locked():
            try:
                return self._answer(self._connect(), query, values)
            except (sqlite3.DatabaseError, OSError):  # damaged, or the disk is full
                self._discard()
                return self._answer(sqlite3.connect(":memory:"), query, values)

    def append(self, records: Iterable[Record]) -> None:
        """Append to the log. What we wrote ourselves need not be checked for edits."""
        with self._journal.locked():
            before = self._stamp()
            self._journal.append(records)
            # The records are safe by now, and the next look-up makes up for a failure here.
            with suppress(sqlite3.DatabaseError, OSError, InputError), closing(self._connect()) as db:
                self._catch_up(db, trusted=before)

    def _connect(self) -> sqlite3.Connection:
        self.path.touch(mode=0o600)
        return sqlite3.connect(self.path)

    def _discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def _answer(self, db: sqlite3.Connection, query: str, values: Record) -> list[Any]:
        with closing(db):
            self._catch_up(db)
            return db.execute(query, values).fetchall()

    def _stamp(self) -> str:
        if not self._journal.path.exists():
            return ""
        stat = self._journal.path.stat()
        return f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"

    def _catch_up(self, db: sqlite3.Connection, trusted: str | None = None) -> None:
        now = self._stamp()
        made = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'progress'").fetchone()
        progress = made and db.execute("SELECT * FROM progress").fetchone()
        setting, stamp, start, lines, checksum = progress or (None, None, 0, 0, 0)
        if setting == self._setting and stamp == now:
            return
        end = self._journal.whole_bytes()
        if (
            setting != self._setting
            or start > end
            or (stamp != trusted and self._sum(0, start)[0] != checksum)
        ):
            _start_again(db)
            start = lines = checksum = 0
        with db:
            self._add(db, self._journal.read(start, lines, end))
            checksum, more = self._sum(start, end, checksum)
            db.execute("DELETE FROM progress")
            db.execute(
                "INSERT INTO progress VALUES (?, ?, ?, ?, ?)",
                (self._setting, now, end, lines + more, checksum),
            )

    def _sum(self, start: int, end: int, checksum: int = 0) -> tuple[int, int]:
        """The checksum carried on over these bytes of the log, and the lines that end among them."""
        lines = 0
        if start < end:
            with self._journal.path.open("rb") as file:
                file.seek(start)
                while block := file.read(min(BLOCK_BYTES, end - file.tell())):
                    checksum, lines = zlib.crc32(block, checksum), lines + block.count(b"\n")
        return checksum, lines

    def _add(self, db: sqlite3.Connection, lines: Iterable[tuple[str, Record]]) -> None:
        def count(content: str) -> int:
            query = (
                "INSERT INTO twins VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"
            )
            return int(db.execute(query, (content,)).fetchone()[0])

        touched, suspect = [], False
        for place, line in lines:
            event = self._completed(Event.parse(line, place), line, count)
            row, was_suspect = db.execute(
                _PUT,
                (
                    storable(event.id),
                    event.key[0],
                    event.time.timestamp(),
                    not event.backfilled,
                    storable(contact_key(event.before.get("contact"))),
                    event.pending,
                    event.check_at and event.check_at.timestamp(),
                    json.dumps(line | {"id": event.id}, separators=(",", ":")),
                ),
            ).fetchone()
            touched.append(row)
            suspect |= was_suspect
        near = {"rows": json.dumps(touched), "near": NEAR_IF_NAMED.total_seconds()}
        pairs = db.execute(_NEIGHBOURS, near).fetchall()
        db.executemany(
            "UPDATE lines SET suspect = 1 WHERE rowid = ?", {(row,) for pair in pairs for row in pair}
        )
        if pairs or suspect:
            self._join_doubles(db, count)

    def _join_doubles(self, db: sqlite3.Connection, count: Callable[[str], int]) -> None:
        """Only a live line and an earlier backfilled one near it in time can be the same action."""
        suspects = {}
        for row, text in sorted(db.execute("SELECT rowid, written FROM lines WHERE suspect")):
            line = json.loads(text)
            suspects[row] = self._completed(Event.model_validate(line), line, count)
        kept = without_doubles({event.key: event for event in suspects.values()})
        for row, event in suspects.items():
            joined = kept.get(event.key)
            text = None if joined is None else "" if joined is event else json.dumps(joined.line)
            pending = joined is not None and joined.pending
            db.execute("UPDATE lines SET event = ?, pending = ? WHERE rowid = ?", (text, pending, row))


def storable(text: str) -> str:
    """SQLite takes no lone surrogate."""
    return text.encode(errors="backslashreplace").decode()


def _start_again(db: sqlite3.Connection) -> None:
    present = db.execute("SELECT type, name FROM sqlite_master WHERE type IN ('table', 'view')").fetchall()
    drops = "".join(f'DROP {kind} "{name}";' for kind, name in present)
    db.executescript(f"BEGIN; {drops} {_SCHEMA} COMMIT;")
