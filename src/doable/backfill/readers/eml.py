"""One mail in a file of its own, as Gmail's "Download message" and most mail programs save it."""

from collections.abc import Iterator

from doable.backfill.contract import Settings, Skipped
from doable.backfill.exports import Export
from doable.backfill.mail.labels import folder_at
from doable.backfill.mail.message import read_message, starts_as_mail
from doable.backfill.mail.record import Message
from doable.backfill.readers import maildir

DOMAIN = "email"


def recognises(export: Export) -> bool:
    named = export.path.suffix.lower() == ".eml"
    return named and starts_as_mail(export.head) and not maildir.recognises(export)


def read(export: Export, settings: Settings) -> Iterator[Message | Skipped]:
    yield read_message(export, "", folder_at(export.path.parent))
