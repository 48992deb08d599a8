"""mbox files: Google Takeout, Thunderbird, list archives and Apple Mail's folder X.mbox/mbox."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from typing import IO

from doable.backfill.contract import NoOutcomes, Settings, Skipped
from doable.backfill.exports import Export
from doable.backfill.mail.headers import Headers, split_headers
from doable.backfill.mail.labels import folder_at
from doable.backfill.mail.message import MESSAGE_BYTES, message_from
from doable.backfill.mail.mime import body_text
from doable.backfill.mail.record import Message
from doable.errors import InputError

DOMAIN = "email"

BLOCK_BYTES = 1 << 18
SEPARATOR_BYTES = 1024

# Not every writer escapes "From " in a body, so a separator must also hold a date or lead to a header.
SEPARATOR = re.compile(
    rb"\nFrom (?:[^\n]{0,300}?"
    rb"(?P<date>(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [\w ]{5,12} \d\d?:\d\d[\w :+-]{0,30})\r?(?=\n)"
    rb"|(?:-|MAILER-DAEMON|[^\s@]{1,100}@\S{1,200})? ?\r?(?=\n[\w-]{1,70}:))"
)
ESCAPED_FROM = re.compile(rb">(?<![^\n]>)(?=>*From )")
# The folders' names follow the account's language, but the group's address is among them.
GROUP_IN_TAKEOUT = re.compile(r"googlegroups\.com/|Takeout/(?:Groups/|.*@[^/]+/[^/]+$)")


def recognises(export: Export) -> bool:
    return SEPARATOR.match(b"\n" + export.head.lstrip()[:SEPARATOR_BYTES].encode()) is not None


def read(export: Export, settings: Settings) -> Iterator[Message | Skipped]:
    if not recognises(export):
        raise InputError(f"{export} is not an mbox: it does not start with a 'From ' line. Check the path.")
    if GROUP_IN_TAKEOUT.search(str(export)):
        raise NoOutcomes(
            f"{export} holds a Google Group's posts, not your mail. Choose Mail at takeout.google.com."
        )
    folder = folder_at(export.path.parent if export.path.name == "mbox" else export.path)
    with export.open() as file:
        for date, content in _split(file):
            headers, body = split_headers(content.lstrip())
            yield message_from(headers, body, partial(_text, headers, body), date, folder)


def _text(headers: Headers, body: bytes) -> str | None:
    return body_text(headers, ESCAPED_FROM.sub(b"", body))


def _split(file: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """The date in each separator and the start of its message, in memory that no message can grow."""
    date: str | None = None
    content = b""
    buffer = b"\n" + file.read(SEPARATOR_BYTES).removeprefix(BOM_UTF8).lstrip()
    while buffer:
        block = file.read(BLOCK_BYTES)
        buffer += block
        # A separator near the end may be incomplete, and waits for the next block.
        safe = max(0, len(buffer) - SEPARATOR_BYTES) if block else len(buffer)
        start = 0
        for separator in SEPARATOR.finditer(buffer):
            if separator.start() >= safe:
                break
            if date is not None:
                yield date, (content + buffer[start : separator.start()])[:MESSAGE_BYTES]
            date, content, start = (separator["date"] or b"").decode(), b"", separator.end()
        content = (content + buffer[start:safe])[:MESSAGE_BYTES]
        buffer = buffer[max(start, safe) :]
    if date is not None:
        yield date, content
