"""Which mail answers which."""

from collections.abc import Collection, Iterator, Sequence

from doable.backfill.mail.features import topic
from doable.backfill.mail.record import Kind, Mail

type Key = tuple[str, ...]


def find_parents(mails: Sequence[Mail], me: Collection[str]) -> dict[str, Mail]:
    """By each mail's id, the earlier one that it answers or returns. The mails are in order of time.

    A parent named in the headers settles it. Failing that, it is the latest mail between the same
    people in the thread, or else under the subject.
    """
    parents = {}
    by_id: dict[str, Mail] = {}
    latest: dict[Key, Mail] = {}
    written_to = {address for mail in mails if mail.sender in me for address in mail.recipients}
    sketchy_threads = {mail.thread for mail in mails if mail.sketchy and mail.thread}
    for mail in mails:
        mine = mail.sender in me
        # Most mail is from senders to whom I never write, and their conversations need no index.
        known = mine or mail.sender in written_to
        keys = list(_conversations(mail, mail.recipients if mine else (mail.sender,))) if known else []
        wanted: list[Key]
        if mail.kind is Kind.BOUNCE:
            # One that names a mail which we lack must not be pinned on another.
            wanted = [] if mail.parent else [("last to", address) for address in mail.failed]
            wanted.append(("last in", mail.thread or ""))
        else:
            # Their second answer is still to my mail; my second mail follows up my first.
            wanted = [("any" if mine else "mine", *key) for key in keys]
            # A sketchy mail names no recipients, which leaves only its thread to go by.
            mine_before = latest.get(("last in", mail.thread or ""))
            if mine and mail.sketchy:
                wanted = [("any in", mail.thread or "")]
            elif not mine and mine_before and mine_before.sketchy:
                wanted = [("last in", mail.thread or "")]
        if parent := by_id.get(mail.parent or "") or next((latest[k] for k in wanted if k in latest), None):
            parents[mail.id] = parent
        by_id[mail.id] = mail
        if mail.kind is Kind.HUMAN:
            latest.update({("any", *key): mail for key in keys})
            if mail.thread in sketchy_threads:
                latest["any in", mail.thread or ""] = mail
            if mine:
                latest.update({("mine", *key): mail for key in keys})
                latest.update({("last to", address): mail for address in mail.recipients})
                if mail.thread:
                    latest["last in", mail.thread] = mail
    return parents


def _conversations(mail: Mail, others: Sequence[str]) -> Iterator[Key]:
    if mail.thread:
        yield from (("thread", mail.thread, other) for other in others)
    if subject := topic(mail.subject):
        yield from (("subject", subject, other) for other in others)
