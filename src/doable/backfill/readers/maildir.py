"""Maildir, as mbsync and offlineimap keep it: one file for each mail, in the `cur` and `new` of each
folder."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import format_datetime

from doable.backfill.contract import Settings, Skipped
from doable.backfill.exports import Export
from doable.backfill.mail.labels import folder_at
from doable.backfill.mail.message import read_message, starts_as_mail
from doable.backfill.mail.record import Folder, Message

DOMAIN = "email"

_DRAFT_FLAG = re.compile(r"[:;!]2,[A-Z]*D[A-Za-z]*$")  # Windows allows no colon in a name
_DELIVERED_AT = re.compile(r"(\d{9,10})\.")


def recognises(export: Export) -> bool:
    return export.path.parent.name in ("cur", "new") and starts_as_mail(export.head)


def read(export: Export, settings: Settings) -> Iterator[Message | Skipped]:
    name = export.path.name
    folder = Folder.DRAFT if _DRAFT_FLAG.search(name) else folder_at(export.path.parent.parent)
    delivered = _DELIVERED_AT.match(name)
    stored = format_datetime(datetime.fromtimestamp(int(delivered[1]), UTC)) if delivered else ""
    yield read_message(export, stored, folder)
