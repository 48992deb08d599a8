"""A task as any tracker exports it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

type Status = Literal["open", "completed", "dropped", "duplicate", "template", "other"]
type Priority = Literal["none", "low", "medium", "high"]


@dataclass(frozen=True)
class Tracker:
    name: str
    remedy: str
    """How to get a whole export."""
    closed_by_period: bool = False
    """It exports all open tasks, but closed ones only for a period."""


@dataclass(frozen=True)
class Task:
    """Times are aware. Only `id`, `created` and `author` are sure to be as they were at creation."""

    tracker: Tracker
    id: str
    created: datetime
    status: Status = "open"
    """`other` is closed, for a reason that may or may not be completion."""
    closed: datetime | None = None
    modified: datetime | None = None
    due: datetime | None = None
    priority: Priority = "none"
    project: str | None = None
    characters: int | None = None
    labels: int = 0
    recurring: bool = False
    author: str | None = None
    assignees: tuple[str, ...] = ()
    me: str | None = None
    """Who took the export, where the record says so."""
    timezone: str | None = None
    source: str = ""
    """The file that it came from."""
