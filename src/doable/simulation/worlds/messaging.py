"""A wacli export in which close friends get more evening messages, longer ones and more questions."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any
from zoneinfo import ZoneInfo

from doable.simulation.worlds import TrueEffect

SUFFIX = ".json"
TIMEZONE = "Europe/Berlin"
BACKFILL_OPTIONS = f"--timezone {TIMEZONE}"

START = datetime(2024, 1, 8, tzinfo=ZoneInfo(TIMEZONE))
BURSTS_PER_CONTACT = 50
HOURS = {"morning": (7, 11), "afternoon": (12, 16), "evening": (17, 21), "night": (22, 24)}
LOG_ODDS = {"evening": 0.5, "afternoon": 0.2, "night": -0.4, "morning": 0.0}


@dataclass(frozen=True)
class Burst:
    closeness: float
    """Of the contact. No export shows it."""
    time_of_day: str
    message_length: int
    asks_question: bool

    @property
    def response_received(self) -> float:
        log_odds = -0.2 + 1.1 * self.closeness + LOG_ODDS[self.time_of_day] + 0.8 * self.asks_question
        return _expit(log_odds)

    @property
    def words_if_answered(self) -> float:
        return math.exp(1.7 + 0.3 * self.closeness + 0.02 * self.message_length)

    @property
    def response_length(self) -> float:
        return self.response_received * self.words_if_answered


def simulate(path: Path, rows: int, seed: int) -> list[TrueEffect]:
    random = Random(seed)
    contacts = max(2, rows // BURSTS_PER_CONTACT)
    bursts: list[Burst] = []
    messages: list[dict[str, Any]] = []
    for contact in range(contacts):
        count = len(range(contact, rows, contacts))
        for time, mine, text in _chat(random, count, bursts):
            messages.append(
                {
                    "ChatJID": f"{15550100 + contact}@s.whatsapp.net",
                    "ChatName": f"Contact {contact + 1}",
                    "MsgID": f"3EB0{len(messages):08X}",
                    "Timestamp": f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
                    "FromMe": mine,
                    "Text": text,
                    "MediaType": "",
                }
            )
    messages.sort(key=lambda message: message["Timestamp"])
    with path.open("w", encoding="utf-8") as file:
        json.dump({"success": True, "data": {"fts": True, "messages": messages}, "error": None}, file)

    def effect(knob: str, outcome: str, value: Any, versus: Any) -> TrueEffect:
        means = [fmean(getattr(replace(b, **{knob: v}), outcome) for b in bursts) for v in (value, versus)]
        return TrueEffect(knob, outcome, value, versus, means[0] - means[1])

    return [
        *(effect("time_of_day", "response_received", part, "morning") for part in list(LOG_ODDS)[:-1]),
        effect("asks_question", "response_received", True, False),
        effect("message_length", "response_length", 15, 5),
    ]


def _chat(random: Random, count: int, bursts: list[Burst]) -> Iterator[tuple[datetime, bool, str]]:
    """One contact's messages. Adds the user's bursts to the list."""
    closeness = random.gauss(0, 1)
    weights = [math.exp(-closeness), 0.7, math.exp(closeness), 0.3]
    day, soon = START, None
    for _ in range(count):
        if soon and (part := _part(soon)):
            time = soon
        else:
            day += timedelta(days=random.randint(2, 4))
            (part,) = random.choices(list(HOURS), weights)
            time = day + timedelta(hours=random.uniform(*HOURS[part]))
        words = 1 + int(random.gammavariate(3, 3 * math.exp(0.3 * closeness)))
        burst = Burst(closeness, part, words, random.random() < _expit(0.6 * closeness - 0.5))
        bursts.append(burst)
        opening = random.randrange(words) if random.random() < 0.3 else 0
        if opening:
            yield time, True, _text(opening)
            time += timedelta(seconds=20)
        yield time, True, _text(words - opening) + "?" * burst.asks_question

        soon = None
        if random.random() < burst.response_received:
            time += timedelta(minutes=min(1 + random.lognormvariate(2, 1), 600))
            length = max(1, round(random.gammavariate(4, burst.words_if_answered / 4)))
            yield time, False, _text(length) + "?" * (random.random() < 0.3)
            if random.random() < 0.3:
                soon = time + timedelta(minutes=random.uniform(1, 30))
        day = time.replace(hour=0, minute=0, second=0, microsecond=0)


def _part(time: datetime) -> str | None:
    return next((part for part, (first, last) in HOURS.items() if first <= time.hour < last), None)


def _text(words: int) -> str:
    return " ".join(["la"] * words)


def _expit(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
