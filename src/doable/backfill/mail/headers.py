"""The few headers that we need. The standard parser builds them all, at many times the cost."""

import re
from datetime import UTC, datetime
from email.headerregistry import HeaderRegistry
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any

type Headers = dict[str, str]

HEADER_CHARACTERS = 20_000
YEARS = range(1980, 2200)  # outside these, a clock was never set
MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
NEEDED = (
    "from to cc bcc subject date message-id in-reply-to references received delivered-to return-path "
    "content-type content-transfer-encoding content-disposition list-id precedence auto-submitted "
    "x-gm-thrid x-gmail-labels x-mozilla-status x-unsent x-failed-recipients x-apple-action x-autoreply "
    "x-autorespond x-auto-response-suppress x-ms-exchange-inbox-rules-loop"
)

_BLANK_LINE = re.compile(rb"\n\r?\n")
# With its first letter spelt out in both cases, a name that cannot match is not even tried.
_NAMES = "|".join(f"[{name[0]}{name[0].upper()}](?i:{name[1:]})" for name in NEEDED.split())
_FIELD = re.compile(rf"\n(?=\S)({_NAMES}):(.*+(?:\n[ \t].*+)*+)", re.A)
_UNSTRUCTURED: Any = HeaderRegistry()["subject"]  # the registry would build this class for every call
_NAME_OR_COMMENT = re.compile(r'"[^"]*"(?!@)|\([^()]*\)')
_LIST_ARCHIVE_ADDRESS = re.compile(r"^\s*(\S+) at (\S+\.\S+)\s*$")
_MESSAGE_ID = re.compile(r"<([^<>]+)>")
_MONTHS = {name: f"{number:02}" for number, name in enumerate(MONTHS.split(), 1)}
_USUAL_DATE = re.compile(
    rf" ?\w+, (\d\d?) ({'|'.join(_MONTHS)}) ([12]\d\d\d) (\d\d:\d\d:\d\d) ([+-]\d\d[0-5]\d)(?!\S)", re.A
)


def split_headers(content: bytes) -> tuple[Headers, bytes]:
    """The first value of each needed header, by its lower-case name, and the body."""
    if content.startswith((b"\n", b"\r\n")):
        return {}, content
    head, *body = _BLANK_LINE.split(content, maxsplit=1)
    headers = {}
    for name, value in _FIELD.findall("\n" + head.decode(errors="replace")):
        if (name := name.lower()) not in headers:
            headers[name] = " ".join(value[:HEADER_CHARACTERS].split())
    return headers, b"".join(body)


@lru_cache(maxsize=1024)
def decoded(value: str) -> str:
    """Text from RFC 2047's encoded words."""
    return str(_UNSTRUCTURED("subject", value)) if "=?" in value else value


@lru_cache(maxsize=4096)
def addresses(value: str) -> tuple[str, ...]:
    """Lower-cased. Unlike `getaddresses`, this keeps the good ones of a list with a malformed one."""
    found = []
    for item in re.split("[,;]", _NAME_OR_COMMENT.sub(" ", value.replace('\\"', "")).lower()):
        words = re.split(r"[\s<>:]+", _LIST_ARCHIVE_ADDRESS.sub(r"\1@\2", item))
        found += [word.strip("'") for word in words if "@" in word[1:-1]][-1:]
    return tuple(dict.fromkeys(found))


def message_ids(value: str) -> list[str]:
    """Found by pattern, as the header may hold prose. Some senders leave out the brackets."""
    if "<" in value and (ids := _MESSAGE_ID.findall(value)):
        return [id.replace(" ", "") for id in ids]
    return [value] if value.strip("<>") and " " not in value else []


def parse_date(value: str) -> datetime | None:
    try:
        if usual := _USUAL_DATE.match(value):  # nearly all are, and this takes a third of the time
            day, month, year, clock, offset = usual.groups()
            time = datetime.fromisoformat(f"{year}-{_MONTHS[month]}-{day.zfill(2)}T{clock}{offset}")
        else:
            time = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    if time.year not in YEARS:
        return None
    return time.replace(tzinfo=UTC) if time.tzinfo is None and "-0000" in value else time
