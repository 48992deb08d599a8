"""A Slack workspace export, which holds one JSON file for each channel and day. A lone file works too."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import Field

from doable.backfill.chat.record import Chat, Content, Message, Person
from doable.backfill.chat.rows import Row, checked
from doable.backfill.contract import Settings, Skipped
from doable.backfill.exports import Export

DOMAIN = "messaging"

HUMAN = (None, "", "thread_broadcast", "reply_broadcast", "file_share", "me_message")
USERS = ("users.json", "org_users.json")
ROOMS = ("channels.json", "groups.json", "mpims.json")
DIRECT = "dms.json"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TS = re.compile(r'"ts"\s*:\s*"\d{9,10}\.\d+"')
_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
_DIRECT_ID = re.compile(r"D[A-Z0-9]{8,}")


class _Profile(Row):
    name: str | None = None
    real_name: str | None = None
    display_name: str | None = None
    email: str | None = None


class _User(_Profile):
    id: str
    tz: str | None = None
    is_bot: bool | None = None
    profile: _Profile | None = None


class _Channel(Row):
    id: str
    name: str | None = None
    members: list[str] | None = None


class _Row(Row):
    ts: str = Field(pattern=r"^[0-9]{1,10}(\.[0-9]{1,9})?$")
    user: str | None = None
    user_profile: _Profile | None = None
    text: str | None = None
    subtype: str | None = None
    thread_ts: str | None = None
    bot_id: str | None = None
    files: Any = None
    edited: Any = None


@dataclass(frozen=True)
class _Directory:
    people: dict[str, Person]
    bots: set[str]
    rooms: dict[str, _Channel]
    direct: dict[str, _Channel]


# Thousands of day files share one directory. It is kept for as long as its export is open.
_directories: WeakKeyDictionary[Export, _Directory] = WeakKeyDictionary()


def recognises(export: Export) -> bool:
    if export.path.name in (*USERS, *ROOMS, DIRECT) or not export.head.lstrip().startswith("["):
        return False
    return bool(_TS.search(export.head) or (_DAY.fullmatch(export.path.name) and _listings(export)))


def read(export: Export, settings: Settings) -> Iterator[Message | Skipped]:
    directory = _directory(export)
    is_day = _DAY.fullmatch(export.path.name)
    folder = (export.path.parent.name if is_day else export.path.stem) or "channel"
    direct = folder in directory.direct or _DIRECT_ID.fullmatch(folder) is not None
    listed = directory.direct.get(folder) or directory.rooms.get(folder)
    source = export.path.parent.parent if is_day else export.path
    chat = Chat("slack", listed.id if listed else folder, folder if direct else f"#{folder}", str(source))
    alone = direct and listed and listed.members and len(set(listed.members)) == 1
    for row in checked(_Row, _records(export)):
        if isinstance(row, Skipped):
            yield row
        elif row.bot_id or row.user in directory.bots or row.subtype == "bot_message":
            yield Skipped("bot")
        elif row.subtype not in HUMAN:
            yield Skipped("system message")
        elif not row.user:
            yield Skipped("no sender")
        elif alone:
            yield Skipped("note to self")
        else:
            if row.user not in directory.people and row.user_profile:
                directory.people[row.user] = _person(row.user, row.user_profile)
            yield Message(
                chat,
                row.ts,
                EPOCH + timedelta(seconds=float(row.ts)),
                directory.people.get(row.user) or Person(row.user, row.user),
                Content.of(row.text, media=bool(row.files), edited=bool(row.edited)),
                in_group=not direct,
                thread=row.thread_ts if row.thread_ts and row.thread_ts != row.ts else None,
            )


def _records(export: Export) -> Iterator[Any]:
    for document in export.json_documents():
        yield from document if isinstance(document, list) else [document]


def _listings(export: Export) -> dict[str, Export]:
    return {name: file for name in (*USERS, *ROOMS, DIRECT) if (file := export.near(f"../{name}"))}


def _directory(export: Export) -> _Directory:
    files = _listings(export)

    def rows[R: Row](kind: type[R], *names: str) -> list[R]:
        records = (record for name in names if name in files for record in _records(files[name]))
        return [row for row in checked(kind, records) if not isinstance(row, Skipped)]

    key = next(iter(files.values()), export)
    if key not in _directories:
        users = rows(_User, *USERS)
        _directories[key] = _Directory(
            {user.id: _person(user.id, user, user.profile, timezone=user.tz) for user in users},
            {"USLACKBOT", *(user.id for user in users if user.is_bot)},
            {room.name or room.id: room for room in rows(_Channel, *ROOMS)},
            {chat.id: chat for chat in rows(_Channel, DIRECT)},
        )
    return _directories[key]


def _person(id: str, *profiles: _Profile | None, timezone: str | None = None) -> Person:
    names = [name for p in profiles if p for name in (p.real_name, p.display_name, p.name, p.email) if name]
    return Person(id, names[0] if names else id, tuple(names[1:]), timezone)
