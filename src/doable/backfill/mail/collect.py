"""Reads an export into one small record per mail, and works out whose mailbox it is."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from doable.backfill.contract import Skipped
from doable.backfill.mail.features import text_features
from doable.backfill.mail.headers import addresses
from doable.backfill.mail.record import Folder, Kind, Mail, Message
from doable.errors import InputError

CANDIDATES_SHOWN = 3


@dataclass
class Mailbox:
    me: tuple[str, ...]
    mails: dict[str, Mail] = field(default_factory=dict)
    features: dict[str, dict[str, str | bool]] = field(default_factory=dict)  # of the text of my mails
    skipped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    def written_by_me(self) -> list[Mail]:
        return [
            mail
            for mail in self.mails.values()
            if mail.sender in self.me and mail.kind is Kind.HUMAN and mail.folder is not Folder.SPAM
        ]

    def confirmed(self, given: Iterable[str]) -> tuple[str, ...]:
        """Of my addresses and the given spellings of them, those that are party to a mail."""
        parties = {address for mail in self.mails.values() for address in _parties(mail)}
        names = dict.fromkeys((*given, *self.me))
        return tuple(name for name in names if not parties.isdisjoint(addresses(name)))


def collect(records: Callable[[], Iterator[Message | Skipped]], me: tuple[str, ...]) -> Mailbox:
    me = tuple(dict.fromkeys(address for name in me for address in addresses(name)))
    box = _read(records(), me)
    if not box.mails:
        reasons = ", ".join(f"{reason}: {count}" for reason, count in box.skipped.items())
        raise InputError(f"The mailbox holds no usable mail ({reasons or 'it is empty'}). Export it again.")
    labelled = _by_frequency(
        mail.sender for mail in box.mails.values() if mail.folder is Folder.SENT and mail.kind is Kind.HUMAN
    )
    if labelled and not box.written_by_me():  # `me` may come from another domain or account
        box.me = (*me, *labelled)
        if any(mail.id not in box.features for mail in box.written_by_me()):
            box = _read(records(), box.me)  # some of my mail had no label, so its text was passed over
        box.warnings.append(
            f"Took you to be {', '.join(labelled)}, from the mail labelled as sent. "
            "If that is wrong, correct `me` in config.yaml."
        )
    elif others := [address for address in labelled if address not in me]:
        box.warnings.append(
            f"Mail labelled as sent also comes from {', '.join(others[:CANDIDATES_SHOWN])}, and is not "
            "counted as yours. If it is, add each address with --me."
        )
    if not box.written_by_me():
        problem = f"No mail here was sent by {', '.join(me)}" if me else "No mail here is labelled as sent"
        raise InputError(
            f"{problem}. Export your sent mail too, and give your address with --me. "
            f"Likely: {', '.join(_candidates(box)[:CANDIDATES_SHOWN])}."
        )
    return box


def _read(records: Iterator[Message | Skipped], me: tuple[str, ...]) -> Mailbox:
    box = Mailbox(me)
    for record in records:
        if isinstance(record, Skipped):
            box.skipped[record.reason] += 1
            continue
        mail = record.mail
        if mail.folder in (Folder.DRAFT, Folder.CHAT):
            box.skipped[mail.folder.value] += 1
            continue
        if twin := box.mails.get(mail.id):
            box.skipped["duplicate"] += 1
            textless = box.features.get(mail.id) == {}  # the API can give headers alone
            if _originality(mail) <= _originality(twin) and not textless:
                continue
        box.mails[mail.id] = mail
        if mail.sender in me or mail.folder is Folder.SENT:
            box.features[mail.id] = text_features(record.text()) or box.features.get(mail.id, {})
    return box


def _originality(mail: Mail) -> tuple[bool, bool, bool]:
    """Of two copies we want the one as written, not the one that a list sent back with its footer."""
    return mail.folder is Folder.SENT, mail.folder is not Folder.SPAM, not mail.from_list


def _candidates(box: Mailbox) -> list[str]:
    """The owner is party to nearly every mail."""
    return _by_frequency(address for mail in box.mails.values() for address in _parties(mail) if address)


def _parties(mail: Mail) -> tuple[str | None, ...]:
    return mail.delivered_to, mail.sender, *mail.to, *mail.copied


def _by_frequency(names: Iterable[str]) -> list[str]:
    return [name for name, _ in Counter(sorted(names)).most_common()]
