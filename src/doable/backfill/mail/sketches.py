"""Finds the other copy of a mail that a search listed without its Message-ID, by time and subject."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo

from doable.backfill.mail.features import subject_style, topic
from doable.backfill.mail.record import Mail
from doable.data.events import Event
from doable.data.log import event_id
from doable.data.merging import nearest_pairs

NEAR = timedelta(minutes=2)  # Gmail's clock against the sender's, and a time cut to the minute
STAND_IN = {"reply_received": "later messages in the thread"}


def with_whole_copy(mails: Sequence[Mail], zone: tzinfo) -> set[str]:
    """The ids of the sketchy mails that are also here in full."""
    sketches = [(time, mail) for mail in mails if mail.sketchy for time in _readings(mail.time, zone)]
    if not sketches:
        return set()
    whole = [(mail.time, mail) for mail in mails if not mail.sketchy]
    pairs = nearest_pairs(
        sketches, whole, NEAR, lambda a, b: a.sender == b.sender and topic(a.subject) == topic(b.subject)
    )
    return {mail.id for mail in pairs}


def logged_as(sent: Sequence[Mail], logged: Sequence[Event], zone: tzinfo) -> dict[str, Event]:
    """By each mail's id, the event that an earlier export made of it."""
    free = {event.id: event for event in logged if event.backfilled}
    found = {mail.id: free.pop(id) for mail in sent if (id := new_id(mail)) in free}
    rest = [mail for mail in sent if mail.id not in found]

    def fits(mail: Mail, id: str) -> bool:
        event = free[id]
        # Two whole mails that name different contacts are two mails, whatever their times.
        other_contact = not mail.sketchy and event.context.get("contact") not in (None, *mail.to)
        return (
            (mail.sketchy or began_sketchy(event))
            and not other_contact
            and event.context.get("subject_style") == subject_style(mail.subject)
        )

    pairs = nearest_pairs(
        [(time, mail) for mail in rest for time in _readings(mail.time, zone, mail.sketchy)],
        [(time, id) for id, e in free.items() for time in _readings(e.time, zone, is_sketchy(e))],
        NEAR,
        fits,
    )
    return found | {mail.id: free[id] for mail, id in pairs.items()}


def new_id(mail: Mail) -> str:
    """A sketch's id shows as one, so that the whole mail can take its place for good."""
    return f"g{event_id(mail.id)}" if mail.sketchy else event_id(mail.id)


def began_sketchy(event: Event) -> bool:
    return event.id.startswith("g")


def is_sketchy(event: Event) -> bool:
    return event.stand_ins == STAND_IN and "contact" not in event.context


def _readings(time: datetime, zone: tzinfo, sketchy: bool = True) -> Iterator[datetime]:
    """gog's times in whole minutes name no zone, and are in either the user's or UTC."""
    yield time
    if sketchy and not time.second:
        yield time.astimezone(zone).replace(tzinfo=UTC)
