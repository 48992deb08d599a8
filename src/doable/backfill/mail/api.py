"""From the JSON of the Gmail API, and of gog's message search, to plain records."""

from base64 import urlsafe_b64decode
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import format_datetime
from typing import Any

from doable.backfill.contract import Skipped
from doable.backfill.mail.headers import HEADER_CHARACTERS, YEARS, Headers
from doable.backfill.mail.labels import folder_of
from doable.backfill.mail.message import MESSAGE_BYTES, message_from, parse_message
from doable.backfill.mail.mime import MAX_DEPTH, Leaf, first_text
from doable.backfill.mail.record import Message

type Json = dict[str, Any]


def api_message(item: Json) -> Message | Skipped:
    """The headers decide, as they do in an mbox, so that both give the same event."""
    accepted = item.get("internalDate")
    stored = format_datetime(datetime.fromtimestamp(int(accepted) // 1000, UTC)) if accepted else ""
    if "payload" not in item:
        return _filed(parse_message(_content(item["raw"]), stored), item)
    parts = list(_parts(item["payload"], MAX_DEPTH))
    # Bounces and RSVPs show themselves in the parts' headers too.
    body = b"\n".join(
        "".join(f"\n{name}: {value}" for name, value in headers.items()).encode() * (place > 0)
        + b"\n"
        + content
        for place, (_, headers, content) in enumerate(parts)
    )
    leaves: list[Leaf] = [
        (media_type, {}, content)
        for media_type, headers, content in parts
        if content and not headers.get("content-disposition", "").lower().startswith("attachment")
    ]
    return _filed(message_from(parts[0][1], body, lambda: first_text(leaves), stored), item)


def search_result(item: Json) -> Message | Skipped:
    """It names neither the recipients nor the Message-ID."""
    written = item.get("internalDateIso") or item.get("date", "")
    try:
        time = datetime.fromisoformat(written)
    except ValueError:
        return Skipped("no date")
    if time.year not in YEARS:
        return Skipped("no date")
    headers = {name: _value(item.get(name) or "") for name in ("from", "subject")}
    text = item.get("body") and _encodable(item["body"])
    message = message_from(headers, b"", lambda: text or None, format_datetime(time))
    if isinstance(message, Skipped):
        return message
    mail = message.mail._replace(id=f"gmail:{item['id']}", time=time, sketchy=True)
    return _filed(message._replace(mail=mail), item)


def _filed(message: Message | Skipped, item: Json) -> Message | Skipped:
    if isinstance(message, Skipped):
        return message
    labels = ",".join(item.get("labelIds") or item.get("labels") or ())
    mail = message.mail._replace(folder=folder_of(labels), thread=_thread(item.get("threadId")))
    return message._replace(mail=mail)


def _thread(id: str | None) -> str | None:
    """Takeout writes the same number in decimal."""
    try:
        return str(int(id, 16)) if id else None
    except ValueError:
        return id


def _parts(part: Json, depth: int) -> Iterator[Leaf]:
    headers: Headers = {
        _value(header["name"]).lower(): _value(header.get("value") or "")
        for header in reversed(part.get("headers") or ())
    }
    data = (part.get("body") or {}).get("data") or ""
    yield part.get("mimeType", "text/plain").lower(), headers, _content(data)
    for inner in (part.get("parts") or ()) if depth else ():
        yield from _parts(inner, depth - 1)


def _content(data: str) -> bytes:
    return urlsafe_b64decode(data[: MESSAGE_BYTES // 3 * 4] + "==")


def _value(text: str) -> str:
    return " ".join(_encodable(text[:HEADER_CHARACTERS]).split())


def _encodable(text: str) -> str:
    """JSON can hold half a surrogate pair."""
    return text.encode(errors="replace").decode()
