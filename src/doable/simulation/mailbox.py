"""Writes a simulated correspondence as Google Takeout would export it, and keeps the truth beside it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from email.utils import format_datetime
from itertools import count
from pathlib import Path
from random import Random
from statistics import fmean

from doable.errors import InputError, did_you_mean
from doable.simulation.correspondence import END, LOG_ODDS, ME, ZONE, SentMail, chance, correspondence

TOPICS = ("Budget", "Draft agenda", "Contract", "Site visit", "Workshop", "Invoice", "Roadmap", "Slides")
SUBJECTS = {"plain": "{}", "question": "{}: any thoughts?", "urgent": "Urgent: {}"}
SENTENCES = (  # of ten words each
    "I have gone through the notes from our last call.",
    "The new figures are in the folder that we share.",
    "We could move the review to the end of May.",
    "Most of the open points were settled earlier this week.",
    "From my side there is nothing more to add here.",
)
SENTENCE_COUNTS = {"short": (1, 3), "medium": (6, 12), "long": (16, 25)}
QUESTION = "Could you let me know what you think?"


@dataclass(frozen=True)
class MailboxTruth:
    me: str
    timezone: str
    sent: Sequence[SentMail] = field(repr=False)

    def effect(self, knob: str, value: str, versus: str) -> float:
        """The mean difference in the chance of a reply, with each mail's context held as it was."""
        if knob not in LOG_ODDS:
            raise InputError(f"The simulation has no knob {knob!r}. {did_you_mean(knob, LOG_ODDS)}")
        levels = LOG_ODDS[knob]
        for level in (value, versus):
            if level not in levels:
                raise InputError(f"{knob} has no level {level!r}. {did_you_mean(level, levels)}")
        rest = (mail.log_odds - levels[mail.knobs[knob]] for mail in self.sent)
        return fmean(chance(other + levels[value]) - chance(other + levels[versus]) for other in rest)


def simulate_mailbox(path: Path, mails: int, seed: int) -> MailboxTruth:
    if mails < 1:
        raise InputError(f"The number of mails must be at least 1, got {mails}.")
    sent = correspondence(mails, seed)
    letters = [letter for letter in _Post(seed).letters(sent) if letter.time <= END]
    letters.sort(key=lambda letter: letter.time, reverse=True)
    try:
        with path.open("w", encoding="ascii", newline="\r\n") as file:
            file.writelines(map(_render, letters))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Check the path.") from None
    return MailboxTruth(ME, ZONE.key, tuple(sent))


@dataclass(frozen=True, slots=True)
class _Letter:
    number: int
    thread: int
    time: datetime
    sender: str
    to: str
    subject: str
    body: str
    parent: int | None
    headers: Mapping[str, str]


class _Post:
    """Turns each simulated mail into the messages that a mailbox would hold for it."""

    def __init__(self, seed: int) -> None:
        self._random = Random(f"wording {seed}")
        self._numbers = count(1_800_000_000_000_000_000 + seed % 10**9 * 10**9)

    def letters(self, sent: Sequence[SentMail]) -> Iterator[_Letter]:
        last: _Letter | None = None
        for mail in sent:
            if mail.prompted_at:
                last = self._letter(
                    mail.prompted_at, mail.contact, ME, self._topic(), "Can we talk this week?"
                )
                yield last
            last = self._mine(mail, last if mail.action in ("send_reply", "send_followup") else None)
            yield last
            yield from self._noise(mail, last)
            if mail.replied_at:
                last = self._letter(mail.replied_at, mail.contact, ME, last.subject, "Thanks. And you?", last)
                yield last
        yield self._letter(END, "news@example.net", ME, "This week", "News.", List_Id="<news.example.net>")

    def _mine(self, mail: SentMail, parent: _Letter | None) -> _Letter:
        topic = _topic_of(parent.subject) if parent else self._topic()
        subject = SUBJECTS[mail.knobs["subject_style"]].format(topic)
        size = self._random.randint(*SENTENCE_COUNTS[mail.knobs["mail_length"]])
        lines = ["Hello,", "", *self._random.choices(SENTENCES, k=size)]
        if mail.knobs["asks_question"] == "true":
            lines.append(QUESTION)
        lines += ["", "Ada"]
        if parent:
            lines += ["", f"On {parent.time.astimezone(ZONE).ctime()} <{parent.sender}> wrote:"]
            lines += [f"> {line}" for line in parent.body.split("\n")[:4]]
        return self._letter(mail.time, ME, mail.contact, subject, "\n".join(lines), parent)

    def _noise(self, mail: SentMail, mine: _Letter) -> Iterator[_Letter]:
        soon = mail.time + timedelta(seconds=20)
        if mail.bounced:
            body = f"The mailbox is full.\n\n----- Original message -----\n\nMessage-ID: {_id(mine.number)}"
            subject = "Delivery Status Notification (Failure)"
            yield self._letter(
                soon, "mailer-daemon@example.org", ME, subject, body, X_Failed_Recipients=mail.contact
            )
        elif self._random.random() < 0.04:
            body = "I am away, and will read your mail when I am back."
            yield self._letter(
                soon, mail.contact, ME, mine.subject, body, mine, Auto_Submitted="auto-replied"
            )
        if self._random.random() < 0.01:
            yield self._letter(soon, ME, mail.contact, self._topic(), "Hello,", X_Gmail_Labels="Drafts")

    def _topic(self) -> str:
        return f"{self._random.choice(TOPICS)} {next(self._numbers) % 10**9}"

    def _letter(
        self,
        time: datetime,
        sender: str,
        to: str,
        subject: str,
        body: str,
        parent: _Letter | None = None,
        **extra: str,
    ) -> _Letter:
        number = next(self._numbers)
        headers = {"X-Gmail-Labels": "Sent" if sender == ME else "Inbox,Opened"}
        headers |= {name.replace("_", "-"): value for name, value in extra.items()}
        if parent is None:
            return _Letter(number, number, time, sender, to, subject, body, None, headers)
        subject = f"Re: {subject.removeprefix('Re: ')}"
        return _Letter(number, parent.thread, time, sender, to, subject, body, parent.number, headers)


def _topic_of(subject: str) -> str:
    return subject.removeprefix("Re: ").removeprefix("Urgent: ").partition(":")[0]


def _id(number: int) -> str:
    return f"<{number:x}@mail.example.org>"


def _render(letter: _Letter) -> str:
    date = format_datetime(letter.time.astimezone(ZONE))
    headers = {"X-GM-THRID": str(letter.thread), **letter.headers}
    if letter.sender != ME:
        headers |= {"Delivered-To": ME, "Received": f"by mx.example.org with SMTP;\n        {date}"}
    if letter.parent:
        headers |= {"In-Reply-To": _id(letter.parent), "References": _id(letter.parent)}
    headers |= {
        "MIME-Version": "1.0",
        "Date": date,
        "Message-ID": _id(letter.number),
        "Subject": letter.subject,
        "From": f"{letter.sender.partition('@')[0].rstrip('0123456789').title()} <{letter.sender}>",
        "To": letter.to,
        "Content-Type": 'text/plain; charset="UTF-8"',
    }
    stamp = letter.time.ctime()
    head = "".join(f"{name}: {value}\n" for name, value in headers.items())
    body = letter.body.replace("\nFrom ", "\n>From ")
    return f"From {letter.number}@xxx {stamp[:-5]} +0000 {stamp[-4:]}\n{head}\n{body}\n\n"
