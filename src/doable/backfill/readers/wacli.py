"""The JSON of `wacli messages export` and `wacli messages list`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import AwareDatetime, Field

from doable.backfill.chat.record import ME, Chat, Content, Message, Person
from doable.backfill.chat.rows import Row, checked
from doable.backfill.contract import NoOutcomes, Notice, Settings, Skipped
from doable.backfill.exports import Export
from doable.errors import InputError

DOMAIN = "messaging"

WHOLE = "`wacli messages export --limit 1000000 --output wa.json`"
DEFAULT_LIMITS = (50, 1000)
_SIGN = re.compile(r'"ChatJID"\s*:|"fts"\s*:\s*(?:true|false)')


class _Row(Row):
    ChatJID: str = Field(min_length=1)
    Timestamp: AwareDatetime
    FromMe: bool
    MsgID: str | None = None
    ChatName: str | None = None
    SenderJID: str | None = None
    Text: str | None = None
    MediaType: str | None = None
    MediaCaption: str | None = None
    Snippet: str | None = None
    ReactionToID: str | None = None
    Revoked: bool | None = None
    quoted_msg_id: str | None = None


def recognises(export: Export) -> bool:
    return export.head.lstrip().startswith(("{", "[")) and _SIGN.search(export.head) is not None


def read(export: Export, settings: Settings) -> Iterator[Message | Skipped | Notice]:
    rows: list[_Row] = []
    for document in export.json_documents():
        records = _records(document, export)
        if len(records) in DEFAULT_LIMITS:
            yield Notice(
                f"{export} holds exactly {len(records):,} messages, a default limit of wacli, so it is "
                f"probably cut short. Get them all with {WHOLE}."
            )
        for row in checked(_Row, records):
            if isinstance(row, Skipped):
                yield row
            else:
                rows.append(row)
    if any(row.Snippet for row in rows):
        raise NoOutcomes(f"{export} holds only the matches of a search, so it shows no outcome. Use {WHOLE}.")
    if rows and all(row.FromMe for row in rows):
        raise NoOutcomes(f"{export} holds only your own messages, so it shows no outcome. Use {WHOLE}.")
    if rows and rows[0].Timestamp > rows[-1].Timestamp:
        rows.reverse()  # `list` writes the newest first, and within a second only the order tells

    chats = _chats(rows, export)
    mine = {row.SenderJID for row in rows if row.FromMe and row.SenderJID != row.ChatJID}
    for row in rows:
        if row.ReactionToID:
            yield Skipped("reaction")
        elif row.ChatJID.endswith(("@broadcast", "@newsletter")):
            yield Skipped("broadcast")
        elif row.ChatJID in mine:
            yield Skipped("note to self")
        else:
            yield _message(row, chats[row.ChatJID])


def _records(document: Any, export: Export) -> list[Any]:
    """From wacli's envelope, or from what `jq` left of it."""
    match document:
        case {"success": False}:
            raise InputError(f"{export} holds an error of wacli's, not messages. Run {WHOLE} again.")
        case {"data": {"messages": list() | None as records}} | {"messages": list() | None as records}:
            return records or []
        case list():
            return document
        case {"ChatJID": _}:
            return [document]
    raise InputError(f"{export} holds no list of wacli's messages. Use {WHOLE}.")


def _chats(rows: Sequence[_Row], export: Export) -> dict[str, Chat]:
    """One name under two kinds of address is one person. Under two of the same kind, it is two."""
    names = {row.ChatJID: row.ChatJID for row in rows} | {r.ChatJID: r.ChatName for r in rows if r.ChatName}
    kinds = {jid: (name.casefold(), jid.partition("@")[2]) for jid, name in names.items()}
    uses = Counter(kinds.values())
    return {
        jid: Chat(
            "whatsapp", None, name if uses[kinds[jid]] == 1 else f"{name} ({jid})", str(export), marks_me=True
        )
        for jid, name in names.items()
    }


def _message(row: _Row, chat: Chat) -> Message:
    in_group = row.ChatJID.endswith("@g.us")
    sender = (row.SenderJID if in_group else chat.name) or row.ChatJID
    return Message(
        chat,
        row.MsgID,
        row.Timestamp,
        ME if row.FromMe else Person(sender, sender),
        Content.of(None if row.Revoked else row.MediaCaption or row.Text, media=bool(row.MediaType)),
        in_group,
        quotes=row.quoted_msg_id or None,
    )
