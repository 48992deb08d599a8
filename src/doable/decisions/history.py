"""Where things stand with a contact, from the log, in the fields that a backfill would derive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Self

from doable.data.config import bare_name
from doable.data.events import Event
from doable.data.log import ActionLog
from doable.data.spelling import truth

CONTACT = "contact"
TOUCHES = "prior_touches"
ELAPSED = "days_since_last_contact"
WAITED = "response_delay_minutes"
TRAITS = ("recipient_type", "platform", "group_chat")
REPLIES = {"reply_received": "reply_delay_hours", "response_received": "response_time_hours"}
EVENTS_READ = 100
DAY = timedelta(days=1)


@dataclass(frozen=True)
class History:
    contact: str | None = None
    """As the log spells it. None if the log holds nothing sent to them."""
    fields: dict[str, Any] = field(default_factory=dict)
    last_contact: datetime | None = None
    """In either direction."""
    answering: bool = False
    """Whether the action answers a message, whose time the log does not hold."""
    waiting: bool = False
    """Whether the last message is pending, so that a reply may have come unseen."""

    @classmethod
    def of(cls, log: ActionLog, domain: str, contact: object, action: str, now: datetime) -> Self:
        """Nothing that happened after `now` counts."""
        sent = [
            event
            for event in log.with_contact(domain, contact, now, EVENTS_READ)
            if sends(event.action) or TOUCHES in event.before or bare_name(event.action) == bare_name(action)
        ]
        answering = "reply" in bare_name(action)
        if not sent:
            return cls(fields={TOUCHES: 0}, answering=answering)
        replies = [time for event in sent if (time := _replied_at(event)) and time <= now]
        last_contact = max([sent[-1].time, *replies])
        fields = {name: e.before[name] for e in sent for name in TRAITS if e.before.get(name) is not None}
        fields[TOUCHES] = 0 if answering else _touches(sent, replies, now)
        if not answering and now - last_contact > DAY:
            fields["recent_messages"] = 0
        waiting = not answering and not sent[-1].settled
        return cls(str(sent[-1].before[CONTACT]), fields, last_contact, answering, waiting)

    def days_until(self, time: datetime) -> float | None:
        return None if self.last_contact is None else round((time - self.last_contact) / DAY, 5)


def sends(action: str) -> bool:
    return bool(re.search("send|reply|follow", bare_name(action)))


def _touches(sent: Sequence[Event], replies: Sequence[datetime], now: datetime) -> int:
    """My messages since their last. An event's own count also knows of messages that the log lacks."""
    touches, answered = 0, False
    for event, until in zip(sent, [*(later.time for later in sent[1:]), now], strict=True):
        logged = event.before.get(TOUCHES)
        touches = 1 + (logged if isinstance(logged, int) and not answered else touches)
        if answered := any(event.time <= reply <= until for reply in replies):
            touches = 0
    return touches


def _replied_at(event: Event) -> datetime | None:
    for name, delay in REPLIES.items():
        if truth(str(event.post_state.get(name))):
            hours = event.post_state.get(delay)
            if event.backfilled and event.outcome_observed_at:
                return event.outcome_observed_at
            if isinstance(hours, int | float) and 0 <= hours < 1e6:
                return event.time + timedelta(hours=hours)
            return event.outcome_observed_at or event.time
    return None
