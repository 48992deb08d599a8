"""Puts mails in order despite wrong clocks, and finds the span of time that an export covers."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise

from doable.backfill.mail.record import Folder, Kind, Mail

WILD_GAP = timedelta(days=365)
UNBROKEN_RUN = 50  # nobody sends this many mails without getting a single one
GAP = timedelta(weeks=4)  # nor does a busy mailbox fall silent for this long


def in_order(mails: Mapping[str, Mail], me: Collection[str], zone: tzinfo) -> list[Mail]:
    """With every time in UTC, and no answer before the mail that it names."""
    stated = {id: in_utc(mail.time, zone) for id, mail in mails.items()}
    timed = []
    for id, mail in mails.items():
        time = stated[id]
        if mail.sender not in me and mail.parent in stated and time <= stated[mail.parent]:
            time = max(mail.arrived or time, stated[mail.parent] + timedelta(seconds=1)).astimezone(UTC)
        timed.append(mail if time is mail.time else mail._replace(time=time))
    return sorted(timed, key=lambda mail: (mail.time, mail.parent is not None, mail.id))


def in_utc(time: datetime, zone: tzinfo) -> datetime:
    return (time if time.tzinfo else time.replace(tzinfo=zone)).astimezone(UTC)


def last_record(mails: Sequence[Mail], me: Collection[str]) -> datetime:
    """When the export ends. A date too late would turn every pending mail into a failure."""
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    credible = [mail for mail in mails if mail.folder is not Folder.SPAM]
    credible = [mail for mail in credible if mail.time <= tomorrow] or credible
    last = credible[-1]
    if len(credible) > 1 and last.sender not in me and last.time - credible[-2].time > WILD_GAP:
        return credible[-2].time
    return last.time


def without_inbox(sent: Sequence[Mail], received: Sequence[Mail], window: timedelta) -> set[str]:
    """The ids of mails sent at a time for which the export holds no incoming mail."""
    if not any(mail.kind is Kind.HUMAN for mail in received):
        return {mail.id for mail in sent}
    before = [mail.id for mail in sent if mail.time + window < received[0].time]
    after = [mail.id for mail in sent if mail.time > received[-1].time]
    covered = len(sent) - len(before) - len(after)
    share_sent = (covered + 1) / (covered + 1 + len(received))
    improbable = [
        run
        for run in (before, after)
        if len(run) >= UNBROKEN_RUN or (len(run) >= 10 and share_sent ** len(run) < 1e-4)
    ]
    return {id for run in improbable for id in run}


def before_gaps(sent: Sequence[Mail], received: Sequence[Mail], window: timedelta) -> set[str]:
    """The ids of mails whose replies may lie in a gap, as between exports of two periods."""
    times = sorted(mail.time for mail in (*sent, *received))
    starts = [
        last
        for count, (last, following) in enumerate(pairwise(times), 1)
        if following - last > GAP
        and count - bisect_left(times, last - GAP) >= UNBROKEN_RUN
        and bisect_left(times, following + GAP) - count >= UNBROKEN_RUN
    ]
    return {mail.id for start in starts for mail in sent if mail.time <= start < mail.time + window}
