"""Gathers messages into turns, and finds which turn answers which."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from doable.backfill.chat.record import ME, Content, Message

BURST_GAP = timedelta(minutes=10)
GROUP_REACH = timedelta(hours=1)  # in a group, a later message is seldom about the one before


@dataclass(eq=False, repr=False, slots=True)
class Turn:
    """A burst: one author's messages, close together, with nobody else's between them."""

    first: Message
    position: int
    """Of the first message in the chat."""
    end: datetime
    content: Content
    heard: Content | None = None
    """What this turn answers, if anything."""
    waited: timedelta = timedelta(0)
    """Since that was said."""
    response: "Turn | None" = None
    response_time: timedelta = timedelta(0)
    addressed: bool = False
    """Whether the response quotes this turn or stands in its thread."""
    next: "Turn | None" = None
    """In the same thread."""

    @property
    def mine(self) -> bool:
        return self.first.author is ME


def turns_of(messages: Sequence[Message], window: timedelta) -> list[Turn]:
    turns: list[Turn] = []
    holding: dict[str | None, Turn] = {}
    latest: dict[str | None, Turn] = {}
    for position, message in enumerate(messages):
        previous = latest.get(message.thread)
        if previous and previous.first.author == message.author and message.time - previous.end <= BURST_GAP:
            turn = previous
            turn.end, turn.content = message.time, turn.content.followed_by(message.content)
        else:
            turn = latest[message.thread] = Turn(message, position, message.time, message.content)
            turns.append(turn)
            if previous:
                previous.next = turn

        open_floor = message.in_group and not message.thread
        reach = min(GROUP_REACH, window) if open_floor else window
        if quoted := holding.get(message.quotes):
            _link(quoted, turn, message, window, addressed=True)
        if previous and not (open_floor and message.quotes):
            _link(previous, turn, message, reach, addressed=bool(message.thread))
        if root := holding.get(message.thread):
            _link(root, turn, message, window, addressed=True)
        if message.id:
            holding[message.id] = turn
    return turns


def _link(earlier: Turn, turn: Turn, message: Message, reach: timedelta, *, addressed: bool) -> None:
    waited = message.time - earlier.end
    if earlier.mine == turn.mine or waited > reach:
        return
    if message is turn.first and turn.heard is None:
        turn.waited, turn.heard = waited, earlier.content
    if earlier.response is None:
        earlier.response, earlier.response_time, earlier.addressed = turn, waited, addressed
