"""The plain record that every mail reader yields."""

from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    HUMAN = "human"
    AUTOMATIC = "automatic"  # an auto-reply, a receipt, an RSVP or a notice of delay
    BOUNCE = "bounce"


class Folder(StrEnum):
    SENT = "sent"
    DRAFT = "draft"
    SPAM = "spam"
    CHAT = "chat"
    OTHER = "other"


class Mail(NamedTuple):
    id: str
    time: datetime  # without a zone if the source gives none
    sender: str
    to: tuple[str, ...] = ()
    copied: tuple[str, ...] = ()
    subject: str = ""
    parent: str | None = None  # the id of the mail that this answers, or that a bounce returns
    thread: str | None = None
    kind: Kind = Kind.HUMAN
    folder: Folder = Folder.OTHER
    offset_seconds: int | None = None  # of the sender's clock from UTC
    arrived: datetime | None = None  # by the receiving server's clock
    delivered_to: str | None = None
    from_list: bool = False
    failed: tuple[str, ...] = ()  # whom a bounce could not reach
    sketchy: bool = False  # from a search, which gives neither recipients nor a Message-ID

    @property
    def recipients(self) -> tuple[str, ...]:
        return self.to + self.copied


class Message(NamedTuple):
    """A mail with its text, which is decoded on demand and dropped with this object."""

    mail: Mail
    text: Callable[[], str | None]
