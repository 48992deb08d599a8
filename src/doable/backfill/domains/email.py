"""One event per mail sent, with what was known when it went out and what came of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from doable.backfill.contract import Derived, Settings, Skipped
from doable.backfill.mail import features, sketches
from doable.backfill.mail.collect import Mailbox, collect
from doable.backfill.mail.history import History, Standing
from doable.backfill.mail.record import Folder, Kind, Mail, Message
from doable.backfill.mail.threads import find_parents
from doable.backfill.mail.timeline import before_gaps, in_order, in_utc, last_record, without_inbox
from doable.backfill.timezones import settle_zone
from doable.data.events import PENDING, UNKNOWN, Event
from doable.errors import InputError

type Fields = dict[str, Any]


def derive(records: Callable[[], Iterator[Message | Skipped]], settings: Settings) -> Derived:
    box = collect(records, settings.me)
    stamps = [
        (mail.time, mail.offset_seconds) for mail in box.written_by_me() if mail.offset_seconds is not None
    ]
    timezone, notes = settle_zone(settings.timezone, stamps)
    warnings = [*box.warnings, *notes]
    zone = ZoneInfo(timezone)

    mails = in_order(box.mails, box.me, zone)
    if copies := sketches.with_whole_copy(mails, zone):
        box.skipped["duplicate"] += len(copies)
        mails = [mail for mail in mails if mail.id not in copies]
    until = in_utc(settings.until, zone) if settings.until else last_record(mails, box.me)
    if settings.until and until > datetime.now(UTC):
        warnings.append(
            "--until is in the future, so a mail whose reply may still come counts as unanswered."
        )
    mails = list(_usable(mails, box, until))
    sent = [mail for mail in mails if mail.sender in box.me]
    received = [mail for mail in mails if mail.sender not in box.me]
    if not sent:
        raise InputError(f"You sent no mail before {until:%Y-%m-%d %H:%M} UTC. Give a later --until.")

    parents = find_parents(mails, box.me)
    outcomes = _outcomes(sent, received, parents, box.me, settings.reply_window, until)
    if unknown := sum(outcome["outcome"] == UNKNOWN for outcome in outcomes.values()):
        warnings.append(
            f"The outcomes of {unknown:,} of your mails are unknown: the export holds only sent mail, or "
            "none, for the days after them, so a reply might not show. Export all your mail, or give the "
            "inbox in the same run."
        )
    earlier = [event for event in settings.logged if event.backfilled and event.time < mails[0].time]
    logged = sketches.logged_as(sent, settings.logged, zone)
    events = [
        _with_logged(event, logged.get(mail.id), reaches_back=bool(earlier))
        for mail, event in _events(mails, box, parents, outcomes, History(earlier, start=mails[0].time))
    ]
    return Derived(events, box.skipped, box.confirmed(settings.me), timezone, warnings)


def _usable(mails: Sequence[Mail], box: Mailbox, until: datetime) -> Iterator[Mail]:
    for mail in mails:
        mine = mail.sender in box.me
        # A filter's mistake does not undo an answer to my mail.
        if mail.folder is Folder.SPAM and (mine or mail.parent not in box.features):
            box.skipped["spam"] += 1
        elif mail.time > until:
            box.skipped["dated after the export"] += 1
        elif mine and mail.kind is not Kind.HUMAN:
            box.skipped["sent automatically"] += 1
        elif not mine and mail.folder is Folder.SENT and set(box.me).isdisjoint(mail.recipients):
            box.skipped["sent from another address"] += (
                1  # by an alias: neither a reply nor a sign of an inbox
            )
        else:
            yield mail


def _outcomes(
    sent: Sequence[Mail],
    received: Sequence[Mail],
    parents: Mapping[str, Mail],
    me: Sequence[str],
    window: timedelta,
    until: datetime,
) -> dict[str, Fields]:
    replies: dict[str, datetime] = {}
    bounces: dict[str, datetime] = {}
    for mail in received:
        parent = parents.get(mail.id)
        if parent and mail.time - parent.time <= window:
            if mail.kind is Kind.HUMAN:
                replies.setdefault(parent.id, mail.time)
            elif mail.kind is Kind.BOUNCE and _missed_contact(mail, parent, me):
                bounces.setdefault(parent.id, mail.time)
    blind = without_inbox(sent, received, window) | before_gaps(sent, received, window)

    def outcome(mail: Mail) -> Fields:
        if mail.recipients and all(address in me for address in mail.recipients):
            return {"outcome": "note_to_self"}
        if mail.id in bounces and mail.id not in replies:
            return {"outcome": "bounced", "outcome_observed_at": bounces[mail.id]}
        if mail.id in blind:
            return {"outcome": UNKNOWN}
        if mail.time + window > until:  # even if answered: counting early replies alone would bias the rate
            return {"outcome": PENDING}
        if mail.id not in replies:
            state: Fields = {"reply_received": False}
            return {"outcome": "no_reply", "post_state": state, "outcome_observed_at": mail.time + window}
        delay = (replies[mail.id] - mail.time) / timedelta(hours=1)
        state = {"reply_received": True, "reply_delay_hours": round(delay, 4)}
        return {"outcome": "reply", "post_state": state, "outcome_observed_at": replies[mail.id]}

    return {mail.id: outcome(mail) for mail in sent}


def _missed_contact(bounce: Mail, mail: Mail, me: Sequence[str]) -> bool:
    """A mail that failed only for someone in copy was still delivered."""
    failed = set(bounce.failed) & set(mail.recipients)
    return not failed or _contact(mail, me) in failed or failed == set(mail.recipients)


def _events(
    mails: Sequence[Mail],
    box: Mailbox,
    parents: Mapping[str, Mail],
    outcomes: Mapping[str, Fields],
    history: History,
) -> Iterator[tuple[Mail, Event]]:
    for mail in mails:
        parent = parents.get(mail.id)
        if mail.sender in box.me:
            fields = _before(mail, parent, box, history) | outcomes[mail.id]
            if mail.sketchy:
                fields["stand_ins"] = sketches.STAND_IN
            yield (
                mail,
                Event(id=sketches.new_id(mail), domain="email", time=mail.time, backfilled=True, **fields),
            )
            for address in set(mail.recipients):
                history.wrote_to(address, mail.time)
        elif mail.kind is Kind.HUMAN:
            for address in _speaks_for(mail, parent, box.me):
                history.heard_from(address, mail.time)


def _with_logged(event: Event, logged: Event | None, *, reaches_back: bool) -> Event:
    """Keeps what an earlier export of the same mail knew better."""
    if logged is None:
        return event
    kept: Fields = {"context": logged.context | event.context}
    before = {
        "action": logged.action,
        "context": event.context | logged.context,
        "pre_state": logged.pre_state,
    }
    if not sketches.is_sketchy(logged):
        if sketches.is_sketchy(event):
            if logged.settled or not event.settled:
                return logged
            kept = before | {"time": logged.time}
        elif reaches_back and logged.outcome != UNKNOWN:  # the log knew better how things stood
            kept = before
    return event.model_copy(update={"id": logged.id, **kept})


def _speaks_for(mail: Mail, parent: Mail | None, me: Sequence[str]) -> tuple[str, ...]:
    """The contacts from whom this counts as word to me."""
    if parent and parent.sender in me:
        # Whoever answers a mail to one address does so for it: an alias, an assistant, a list's member.
        return (mail.sender, *parent.recipients) if len(parent.recipients) == 1 else (mail.sender,)
    to_me = not mail.from_list or any(address in me for address in mail.recipients)
    return (mail.sender,) if to_me else ()


def _before(mail: Mail, parent: Mail | None, box: Mailbox, history: History) -> Fields:
    context: Fields = {}
    standing = None
    if contact := _contact(mail, box.me):
        standing = history[contact]
        context = {
            "contact": contact,
            "recipient_type": features.recipient_type(contact, box.me),
            "prior_touches": standing.touches,
        }
    context |= {"subject_style": features.subject_style(mail.subject), **box.features[mail.id]}
    pre_state = {}
    if standing and standing.last_contact:
        pre_state["days_since_last_contact"] = round(
            (mail.time - standing.last_contact) / timedelta(days=1), 5
        )
    return {"action": _action(mail, parent, standing, box.me), "context": context, "pre_state": pre_state}


def _contact(mail: Mail, me: Sequence[str]) -> str | None:
    return next((address for address in mail.to if address not in me), None)


def _action(mail: Mail, parent: Mail | None, standing: Standing | None, me: Sequence[str]) -> str:
    in_answer = (mail.parent or features.is_reply(mail.subject)) and not features.is_forward(mail.subject)
    if in_answer and not (parent and parent.sender in me):
        return "send_reply"
    if standing is None:
        return "send_email"
    if standing.last_contact is None:
        return "send_to_new_contact"
    return "send_followup" if standing.touches else "send_email"
