"""Where things stand with each contact, as the mails go by in order of time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from doable.data.events import Event


@dataclass(frozen=True, slots=True)
class Standing:
    touches: int = 0  # my mails since their last
    last_contact: datetime | None = None


class History:
    def __init__(self, earlier: Iterable[Event], start: datetime) -> None:
        """Begins with what the log knows, so an export of one month does not make everyone a stranger."""
        self._standings: dict[str, Standing] = {}
        for event in earlier:
            contact, touches = event.context.get("contact"), event.context.get("prior_touches")
            if isinstance(contact, str) and isinstance(touches, int):  # a hand-written line may hold anything
                self._standings[contact] = Standing(touches + 1, event.time)
                delay = event.post_state.get("reply_delay_hours")
                if isinstance(delay, float) and (replied := event.time + timedelta(hours=delay)) < start:
                    self.heard_from(contact, replied)

    def __getitem__(self, contact: str) -> Standing:
        return self._standings.get(contact, Standing())

    def wrote_to(self, contact: str, time: datetime) -> None:
        self._standings[contact] = Standing(self[contact].touches + 1, time)

    def heard_from(self, contact: str, time: datetime) -> None:
        self._standings[contact] = Standing(0, time)
