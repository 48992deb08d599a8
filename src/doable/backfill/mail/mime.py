"""The text of a message, without touching its attachments."""

import binascii
import re
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser

from doable.backfill.mail.headers import Headers, split_headers

type Leaf = tuple[str, Headers, bytes]  # a media type, and a part

MAX_DEPTH = 8

_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9+/]+")


def body_text(headers: Headers, body: bytes) -> str | None:
    return first_text(_leaves(headers, body, MAX_DEPTH))


def first_text(leaves: Iterable[Leaf]) -> str | None:
    """The first plain part, else the first HTML part. None if there is none that can be decoded."""
    html = None
    try:
        for media_type, part, content in leaves:
            if media_type == "text/plain":
                return _decode(part, content)
            if media_type == "text/html":
                html = html or (part, content)
        return _HtmlText.of(_decode(*html)) if html else None
    except (LookupError, ValueError, AssertionError):  # an unknown charset, or broken base64 or markup
        return None


def _leaves(headers: Headers, body: bytes, depth: int) -> Iterator[Leaf]:
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower() or "text/plain"
    if not media_type.startswith("multipart/"):
        if not headers.get("content-disposition", "").lower().startswith("attachment"):
            yield media_type, headers, body
    elif depth and (boundary := _parameter(headers, "boundary")):
        delimiter = re.escape(f"--{boundary}".encode()) + rb"(?:--)?[ \t]*(?:\r?\n|\Z)"
        for part in re.split(delimiter, body)[1:]:
            if part.strip():
                yield from _leaves(*split_headers(part), depth - 1)


def _parameter(headers: Headers, name: str) -> str | None:
    match = re.search(rf'\b{name} ?= ?(?:"([^"]*)"|([^\s;]+))', headers.get("content-type", ""), re.I)
    return (match[1] or match[2]) if match else None


def _decode(headers: Headers, content: bytes) -> str:
    match headers.get("content-transfer-encoding", "").lower():
        case "base64":
            # A long part is cut anywhere, so pad it afresh.
            digits = _NOT_BASE64.sub(b"", content)
            content = binascii.a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")
        case "quoted-printable":
            content = binascii.a2b_qp(content)
    return content.decode(_parameter(headers, "charset") or "utf-8", "replace")


class _HtmlText(HTMLParser):
    """What a reader sees, less the quotations."""

    HIDDEN = frozenset({"blockquote", "script", "style", "title"})
    BREAKS = frozenset({"br", "div", "hr", "li", "p", "tr"})

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.hidden = 0

    @classmethod
    def of(cls, html: str) -> str:
        parser = cls()
        parser.feed(html)
        parser.close()
        return "".join(parser.pieces)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.hidden += tag in self.HIDDEN
        if tag == "blockquote":
            self.pieces.append("\n>\n")  # so that the line that introduces it is known as such
        elif tag in self.BREAKS:
            self.pieces.append("\n")

    def handle_endtag(self, tag: str) -> None:
        self.hidden = max(0, self.hidden - (tag in self.HIDDEN))

    def handle_data(self, data: str) -> None:
        if not self.hidden:
            self.pieces.append(re.sub(r"\s+", " ", data))
