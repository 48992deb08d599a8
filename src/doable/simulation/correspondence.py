"""A made-up correspondence with known causes. Warmth confounds it: it sets both send time and replies."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from random import Random
from zoneinfo import ZoneInfo

ME = "ada@example.org"
ZONE = ZoneInfo("Europe/Berlin")
LAST_DAY = date(2025, 11, 28)
END = datetime.combine(LAST_DAY, time(23, 59, 59), ZONE).astimezone(UTC)
MAILS_PER_CONTACT = 20
DAYS = 730

HOURS = {
    "morning": (5, 6, 7, 8, 8, 9, 9, 9, 10, 10, 11, 11),
    "afternoon": (12, 13, 14, 15, 16),
    "evening": (17, 17, 18, 18, 19, 20, 21),
    "night": (22, 22, 23, 23, 0, 1, 2, 3, 4),
}
# What each knob adds to the log-odds of a reply.
LOG_ODDS = {
    "send_time": {"morning": 0.55, "afternoon": 0.3, "evening": 0.0, "night": -0.2},
    "mail_length": {"short": 0.0, "medium": -0.15, "long": -0.5},
    "subject_style": {"plain": 0.0, "question": 0.25, "urgent": -0.2},
    "asks_question": {"false": 0.0, "true": 0.6},
}
BASE_LOG_ODDS = -0.7
WARMTH_LOG_ODDS = 0.9
NAGGING_LOG_ODDS = -0.7  # after endless reminders; each further one adds less
WARMTH_ON_SEND_TIME = 0.7
MEDIAN_DELAY_HOURS = {"morning": 3, "afternoon": 5, "evening": 13, "night": 10}
LONGEST_DELAY = timedelta(days=6)

FIRST_NAMES = ("bo", "cleo", "dev", "emil", "farah", "gus", "hana", "ines", "jun", "kofi", "lena", "mateo")
DOMAINS = ("example.org", "example.com", "example.com", "example.net")


@dataclass(frozen=True, slots=True)
class SentMail:
    contact: str
    time: datetime
    action: str
    prior_touches: int
    last_contact: datetime | None
    prompted_at: datetime | None  # when they wrote, unasked, the mail that this answers
    knobs: Mapping[str, str]
    log_odds: float
    bounced: bool
    replied_at: datetime | None


def chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def correspondence(mails: int, seed: int) -> list[SentMail]:
    """My mails, contact by contact, each contact's in order of time."""
    random = Random(seed)
    contacts = max(1, mails // MAILS_PER_CONTACT)
    counts = [1] * contacts
    activity = [random.lognormvariate(0, 0.9) for _ in counts]
    for contact in random.choices(range(contacts), activity, k=mails - contacts):
        counts[contact] += 1
    counts.sort(reverse=True)
    span = max(DAYS, 3 * counts[0])
    sent: list[SentMail] = []
    for number, count in enumerate(counts):
        # Two days apart or more, which leaves room for what they write in between.
        ages = [age + index for index, age in enumerate(sorted(random.sample(range(1, span - count), count)))]
        if number == 0:
            ages[0] = 1  # so that even a small mailbox has a pending mail
        days = [LAST_DAY - timedelta(days=age) for age in reversed(ages)]
        address = f"{random.choice(FIRST_NAMES)}{number}@{random.choice(DOMAINS)}"
        sent += _with_contact(address, days, random)
    return sent


def _with_contact(contact: str, days: list[date], random: Random) -> Iterator[SentMail]:
    warmth = random.gauss()
    lean = math.exp(WARMTH_ON_SEND_TIME * warmth)
    part_weights = (lean, 0.9, 1 / lean, 0.2)
    touches, last_contact, was_answered = 0, None, False
    day = days[0]
    for index in range(len(days)):
        (part,) = random.choices(tuple(HOURS), part_weights)
        clock = time(random.choice(HOURS[part]), random.randrange(60), random.randrange(60))
        now = datetime.combine(day, clock, ZONE).astimezone(UTC)

        prompted_at = None
        if not was_answered and random.random() < 0.15:
            prompted_at = now - timedelta(seconds=random.randrange(600, 20 * 3600))
            touches, last_contact = 0, prompted_at
        answering = prompted_at is not None or (was_answered and random.random() < 0.4)
        knobs = {"send_time": part, **_wording(answering, random)}
        log_odds = (
            BASE_LOG_ODDS
            + WARMTH_LOG_ODDS * warmth
            + NAGGING_LOG_ODDS * (1 - math.exp(-touches / 2))
            + sum(LOG_ODDS[knob][value] for knob, value in knobs.items())
        )
        bounced = random.random() < 0.01
        was_answered = not bounced and random.random() < chance(log_odds)

        room = LONGEST_DELAY
        if index + 1 < len(days):
            soon = day + timedelta(days=random.randint(3, 12))
            hurry = index + 2 < len(days) and random.random() < (0.3 if was_answered else 0.6)
            day = min(soon, days[index + 1]) if hurry else days[index + 1]
            room = min(room, datetime.combine(day, time(), ZONE) - now - timedelta(hours=1))
        replied_at = now + _delay(part, warmth, room, random) if was_answered else None

        action = _action(answering, touches, last_contact)
        yield SentMail(
            contact, now, action, touches, last_contact, prompted_at, knobs, log_odds, bounced, replied_at
        )
        touches, last_contact = (0, replied_at) if was_answered else (touches + 1, now)


def _wording(answering: bool, random: Random) -> dict[str, str]:
    return {
        "mail_length": random.choices(("short", "medium", "long"), (6, 3, 1) if answering else (4, 4, 2))[0],
        "subject_style": random.choices(("plain", "question", "urgent"), (6, 3, 1))[0],
        "asks_question": "true" if random.random() < (0.3 if answering else 0.5) else "false",
    }


def _delay(part: str, warmth: float, room: timedelta, random: Random) -> timedelta:
    hours = MEDIAN_DELAY_HOURS[part] * random.lognormvariate(-0.2 * warmth, 0.9)
    return min(timedelta(seconds=60 + round(3600 * hours)), room)


def _action(answering: bool, touches: int, last_contact: datetime | None) -> str:
    if answering:
        return "send_reply"
    if last_contact is None:
        return "send_to_new_contact"
    return "send_followup" if touches else "send_email"
