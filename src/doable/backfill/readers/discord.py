"""The JSON of DiscordChatExporter, one file for each channel."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import AwareDatetime, Field, ValidationError

from doable.backfill.chat.record import Chat, Content, Message, Person
from doable.backfill.chat.rows import Row, checked
from doable.backfill.contract import Settings, Skipped
from doable.backfill.exports import Export
from doable.errors import InputError

DOMAIN = "messaging"

_SIGNS = [re.compile(rf'"{key}"\s*:\s*\{{') for key in ("guild", "channel")]


class _Place(Row):
    id: str
    name: str | None = None
    type: str | None = None


class _Range(Row):
    before: AwareDatetime | None = None


class _File(Row):
    guild: _Place | None = None
    channel: _Place
    dateRange: _Range | None = None
    exportedAt: AwareDatetime | None = None
    messages: list[Any]


class _Author(Row):
    id: str = Field(min_length=1)
    name: str | None = None
    nickname: str | None = None
    isBot: bool | None = None


class _Reference(Row):
    messageId: str | None = None


class _Row(Row):
    timestamp: AwareDatetime
    author: _Author
    id: str = Field(min_length=1)
    type: str | None = None
    content: str | None = None
    reference: _Reference | None = None
    timestampEdited: Any = None
    attachments: Any = None
    stickers: Any = None
    forwardedMessage: Any = None


def recognises(export: Export) -> bool:
    return export.head.lstrip().startswith("{") and all(sign.search(export.head) for sign in _SIGNS)


def read(export: Export, settings: Settings) -> Iterator[Message | Skipped]:
    for document in export.json_documents():
        try:
            file = _File.model_validate(document)
        except ValidationError as error:
            part = ".".join(map(str, error.errors()[0]["loc"])) or "channel"
            raise InputError(
                f"{export} has no valid {part}, as DiscordChatExporter writes it. Export it again as JSON."
            ) from None
        chat = _chat(file, export)
        for row in checked(_Row, file.messages):
            yield row if isinstance(row, Skipped) else _message(row, chat, file.channel)


def _chat(file: _File, export: Export) -> Chat:
    name = file.channel.name or file.channel.id
    if file.guild and file.guild.name and not (file.channel.type or "").startswith("Direct"):
        name = f"{file.guild.name} #{name}"
    ends = [end for end in (file.exportedAt, file.dateRange and file.dateRange.before) if end]
    # A range may reach beyond the day of the export, so it says nothing by itself.
    exported = min(ends) if file.exportedAt else None
    return Chat("discord", file.channel.id, name, f"{export}#{file.channel.id}", exported)


def _message(row: _Row, chat: Chat, channel: _Place) -> Message | Skipped:
    author = row.author
    if author.isBot:
        return Skipped("bot")
    if row.type not in (None, "Default", "Reply"):
        return Skipped("system message")
    media = bool(row.attachments or row.stickers or row.forwardedMessage)
    return Message(
        chat,
        row.id,
        row.timestamp,
        Person(author.id, author.name or author.id, (author.nickname,) if author.nickname else ()),
        Content.of(row.content, media=media, edited=bool(row.timestampEdited)),
        in_group=channel.type != "DirectTextChat",
        quotes=row.reference.messageId if row.reference and not row.forwardedMessage else None,
    )
