"""From the bytes of one Internet message to a plain record."""

import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial

from doable.backfill.contract import Skipped
from doable.backfill.exports import Export
from doable.backfill.mail.headers import Headers, addresses, decoded, message_ids, parse_date, split_headers
from doable.backfill.mail.labels import folder_of
from doable.backfill.mail.mime import body_text
from doable.backfill.mail.record import Folder, Kind, Mail, Message

MESSAGE_BYTES = 1 << 18  # headers and text come first; what lies beyond is attachments
CLOCK_SLACK = timedelta(minutes=10)
SUBJECT_CHARACTERS = 300
THUNDERBIRD_DELETED = re.compile(r"[0-9a-f]{3}[89a-f]", re.I)

_HEADER = re.compile(r"\s*[A-Za-z][\w-]*:")
_SENDER = re.compile(r"^From:", re.I | re.M)
_DAEMON = re.compile(r"(?:^|[\s<\"])(?:mailer-daemon|postmaster)(?:$|[@\s>\"])", re.I)
_NOT_A_FAILURE = re.compile(rb"\nAction: *(?:delayed|delivered|relayed|expanded)", re.I)
_FAILURE = re.compile(rb"\nAction: *failed", re.I)
_DELAY_SUBJECT = re.compile(r"\(delay\)|\bdelayed\b|^warning:", re.I)
_RETURNED_ID = re.compile(rb"\n[ >]*Message-ID:\s*<([^<>\s]+)>", re.I)
_FAILED_RECIPIENT = re.compile(rb"\n(?:Final|Original)-Recipient: *rfc822; *(\S+)", re.I)
_RSVP = re.compile(rb'Content-Type: *text/calendar[^:]{0,100}method="?REPLY|\nMETHOD:REPLY', re.I)
_AUTOMATIC_SUBJECT = re.compile(
    r"(?:auto(?:matic)?[ -]?(?:reply|response)|out of (?:the )?office(?: auto ?reply)?|automatische antwort"
    r"|abwesenheitsnotiz|réponse automatique|respuesta automática|risposta automatica"
    r"|自动回复|自動応答) ?[:：]",
    re.I,
)


def starts_as_mail(head: str) -> bool:
    return bool(_HEADER.match(head) and _SENDER.search(head))


def read_message(export: Export, stored: str, folder: Folder) -> Message | Skipped:
    with export.open() as file:
        return parse_message(file.read(MESSAGE_BYTES).removeprefix(BOM_UTF8).lstrip(), stored, folder)


def parse_message(content: bytes, stored: str = "", folder: Folder = Folder.OTHER) -> Message | Skipped:
    headers, body = split_headers(content)
    return message_from(headers, body, partial(body_text, headers, body), stored, folder)


def message_from(
    headers: Headers, body: bytes, text: Callable[[], str | None], stored: str, folder: Folder = Folder.OTHER
) -> Message | Skipped:
    """`stored` and `folder` are what the container says, and count where the message does not say."""
    if THUNDERBIRD_DELETED.fullmatch(headers.get("x-mozilla-status", "")):
        return Skipped("deleted")
    subject = decoded(headers.get("subject", ""))[:SUBJECT_CHARACTERS]
    kind = _kind(headers, subject, body)
    sender = next(iter(addresses(headers.get("from", ""))), "")
    if not sender and kind is Kind.HUMAN:
        return Skipped("no sender")
    written = parse_date(headers.get("date", ""))
    arrived = _in_utc(parse_date(headers["received"].rpartition(";")[2])) if "received" in headers else None
    time = _time(written, arrived, stored)
    if time is None:
        return Skipped("no date")
    parents = (
        message_ids(headers.get("in-reply-to", ""))[:1] or message_ids(headers.get("references", ""))[-1:]
    )
    failed: tuple[str, ...] = ()
    if kind is Kind.BOUNCE:
        parents = [id.decode(errors="replace") for id in _RETURNED_ID.findall(body)[:1]] or parents
        reported = b",".join(_FAILED_RECIPIENT.findall(body)).decode(errors="replace")
        failed = addresses(headers.get("x-failed-recipients") or reported)
    # -0000 is the standard's way to say "UTC, and I do not tell my zone".
    offset = written.utcoffset() if written and "-0000" not in headers["date"] else None
    mail = Mail(
        id=next(iter(message_ids(headers.get("message-id", ""))), "") or _stand_in_id(headers, time),
        time=time.astimezone(UTC) if time.tzinfo else time,
        sender=sender,
        to=addresses(headers.get("to", "")),
        copied=addresses(headers.get("cc", "")) + addresses(headers.get("bcc", "")),
        subject=subject,
        parent=parents[0] if parents else None,
        thread=headers.get("x-gm-thrid") or None,
        kind=kind,
        folder=_folder(headers, folder),
        offset_seconds=None if offset is None else int(offset.total_seconds()),
        arrived=arrived and arrived.astimezone(UTC),
        delivered_to=next(iter(addresses(headers.get("delivered-to", ""))), None),
        from_list="list-id" in headers,
        failed=failed,
    )
    return Message(mail, text)


def _folder(headers: Headers, filed: Folder) -> Folder:
    if headers.get("x-unsent") == "1":
        return Folder.DRAFT
    return folder_of(headers["x-gmail-labels"]) if "x-gmail-labels" in headers else filed


def _time(written: datetime | None, arrived: datetime | None, stored: str) -> datetime | None:
    if written and written.tzinfo:
        # No mail arrives before it is written. It can arrive years later, by an import.
        return arrived if arrived and written > arrived + CLOCK_SLACK else written
    # Takeout's separator has the offset before the year, where the date parser does not look for it.
    filed = parse_date(re.sub(r"([+-]\d{4}) (\d{4})", r"\2 \1", stored))
    return arrived or (filed if filed and filed.tzinfo else written or _in_utc(filed))


def _in_utc(time: datetime | None) -> datetime | None:
    return time.replace(tzinfo=UTC) if time and time.tzinfo is None else time


def _stand_in_id(headers: Headers, time: datetime) -> str:
    key = [time.isoformat(), *(headers.get(name, "") for name in ("from", "to", "subject"))]
    return hashlib.sha256("\n".join(key).encode()).hexdigest()


def _kind(headers: Headers, subject: str, body: bytes) -> Kind:
    content_type = headers.get("content-type", "").lower()
    # Bounces come first, as they may also call themselves auto-replies.
    if (
        "delivery-status" in content_type
        or "x-failed-recipients" in headers
        or _is_daemon(headers.get("from", ""))
    ):
        harmless = _NOT_A_FAILURE.search(body) or _DELAY_SUBJECT.search(subject)
        failed = "x-failed-recipients" in headers or _FAILURE.search(body)
        return Kind.AUTOMATIC if harmless and not failed else Kind.BOUNCE
    automatic = (
        not headers.get("auto-submitted", "no").lower().startswith("no")
        or headers.get("return-path") == "<>"
        or headers.get("precedence", "").lower() == "auto_reply"
        or headers.get("x-apple-action", "").lower() == "vacation"
        or headers.get("x-auto-response-suppress", "").lower() == "all"
        or not headers.keys().isdisjoint(("x-autoreply", "x-autorespond", "x-ms-exchange-inbox-rules-loop"))
        or _AUTOMATIC_SUBJECT.match(subject)
        or "disposition-notification" in content_type
        or _is_rsvp(content_type, body)
    )
    return Kind.AUTOMATIC if automatic else Kind.HUMAN


@lru_cache(maxsize=4096)
def _is_daemon(sender: str) -> bool:
    return _DAEMON.search(sender) is not None


def _is_rsvp(content_type: str, body: bytes) -> bool:
    if content_type.startswith("text/calendar"):
        return "reply" in content_type or b"METHOD:REPLY" in body
    return content_type.startswith("multipart/") and b"text/calendar" in body and bool(_RSVP.search(body))
