"""A chat message as every reader yields it: features of its text, never the text."""

import re
from datetime import datetime
from typing import NamedTuple

_URL = re.compile(r"(?:https?://|www\.)\S+")
_UNSPACED_WORD = re.compile("[\u3040-\u30ff\u3400-\u9fff]{1,2}")  # Chinese and Japanese
_QUESTION = re.compile("[?？؟]")


class Person(NamedTuple):
    id: str
    name: str
    aliases: tuple[str, ...] = ()
    timezone: str | None = None


class Chat(NamedTuple):
    platform: str
    id: str | None
    """None for WhatsApp, whose formats have only the name in common."""
    name: str | None
    source: str
    """Chats of one source were exported together, so they end at the same time."""
    exported: datetime | None = None
    marks_me: bool = False
    """Whether the user's messages come with `ME` as their author."""


class Content(NamedTuple):
    words: int | None
    """None if the text is not in the export."""
    question: bool
    media: bool
    edited: bool

    @classmethod
    def of(cls, text: str | None, *, media: bool = False, edited: bool = False) -> "Content":
        if text is None:
            return cls(0 if media else None, False, media, edited)
        text = _URL.sub("link", text)
        words = len(_UNSPACED_WORD.sub(" word ", text).split())
        return cls(words, _QUESTION.search(text) is not None, media, edited)

    def followed_by(self, more: "Content") -> "Content":
        return Content(
            self.words if more.words is None else (self.words or 0) + more.words,
            self.question or more.question,
            self.media or more.media,
            self.edited or more.edited,
        )


class Message(NamedTuple):
    chat: Chat
    id: str | None
    time: datetime
    """Without a zone if the export shows the user's own clock."""
    author: Person
    content: Content
    in_group: bool
    quotes: str | None = None
    thread: str | None = None
    """The id of the message under which this one stands."""


ME = Person("", "me")
