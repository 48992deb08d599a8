"""A Taskwarrior export in which the projects that get done anyway also get high priorities and near dates."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
from scipy.special import ndtr, softmax

from doable.arrays import Array
from doable.backfill.domains.tasks import WINDOW
from doable.simulation.worlds import TrueEffect

SUFFIX = ".json"
BACKFILL_OPTIONS = "--timezone UTC"

START = datetime(2023, 1, 2, tzinfo=UTC)
DAYS = 700
PROJECTS = 15
DROPPED = 0.04
# What each adds to the log of the days that a task takes.
PRIORITY = {"high": -0.6, "medium": -0.3, "low": 0.1, "none": 0.0}
SIZE = {"large": 0.7, "medium": 0.3, "small": 0.0}
PER_LOG_DAY_TO_DUE = 0.25
NOISE = 1.1
WORDS = {"large": 50, "medium": 15, "small": 3}


def simulate(path: Path, rows: int, seed: int) -> list[TrueEffect]:
    rng = np.random.default_rng(seed)
    project = rng.integers(PROJECTS, size=rows)
    drive = np.linspace(-1.5, 1.5, PROJECTS)[project]
    chances = softmax(np.outer(drive, [0.9, 0.3, -0.3, -0.9]), axis=1)
    priority = rng.multinomial(1, chances).argmax(axis=1)
    size = rng.choice(len(SIZE), size=rows, p=[0.2, 0.35, 0.45])
    due = np.exp(2.2 - 0.4 * drive + rng.normal(0, 0.7, rows))
    terms: dict[str, Array] = {
        "project": 2.3 - 0.9 * drive,
        "priority_level": np.take(list(PRIORITY.values()), priority),
        "task_size": np.take(list(SIZE.values()), size),
        "due_date_proximity": PER_LOG_DAY_TO_DUE * np.log(due),
    }
    takes = np.exp(sum(terms.values()) + rng.normal(0, NOISE, rows))
    added = np.sort(rng.uniform(0, DAYS, rows))
    dropped = rng.random(rows) < DROPPED

    tasks = [
        {
            "uuid": str(UUID(bytes=rng.bytes(16), version=4)),
            "description": " ".join(["work"] * WORDS[list(SIZE)[size[row]]]),
            "project": f"project{project[row] + 1:02}",
            "entry": _stamp(added[row]),
            "due": _stamp(added[row] + due[row]),
            **_priority(list(PRIORITY)[priority[row]]),
            **_ending(added[row], added[row] + takes[row], dropped[row]),
        }
        for row in range(rows)
    ]
    path.write_text("[\n" + ",\n".join(map(json.dumps, tasks)) + "\n]\n", encoding="utf-8")
    return _truth(terms)


def _truth(terms: dict[str, Array]) -> list[TrueEffect]:
    def chance(knob: str, term: float) -> float:
        log_days = term + sum(values for name, values in terms.items() if name != knob)
        return float((1 - DROPPED) * ndtr((np.log(WINDOW.days) - log_days) / NOISE).mean())

    knobs: dict[str, dict[Any, float]] = {
        "priority_level": PRIORITY,
        "task_size": SIZE,
        "due_date_proximity": {days: PER_LOG_DAY_TO_DUE * np.log(days) for days in (4, 20)},
    }
    return [
        TrueEffect(knob, "completed", value, last, chance(knob, term) - chance(knob, base))
        for knob, levels in knobs.items()
        for *others, (last, base) in [levels.items()]
        for value, term in others
    ]


def _priority(level: str) -> dict[str, str]:
    return {} if level == "none" else {"priority": level[0].upper()}


def _ending(added: float, ended: float, dropped: bool) -> dict[str, str]:
    if ended > DAYS:
        return {"status": "pending", "modified": _stamp(added)}
    return {"status": "deleted" if dropped else "completed", "end": _stamp(ended), "modified": _stamp(ended)}


def _stamp(day: float) -> str:
    return f"{START + timedelta(days=day):%Y%m%dT%H%M%SZ}"
