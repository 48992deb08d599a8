"""Recipes that map records to tasks, from which the tasks domain derives its events."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from doable.backfill.contract import Notice, Settings, Skipped
from doable.backfill.exports import Export
from doable.backfill.recipes import reading
from doable.backfill.recipes.schema import WORDS, Kind, Recipe, TaskMap
from doable.backfill.tasks.record import Task, Tracker

KINDS: dict[str, Kind] = {
    "id": "joined",
    "created": "time",
    "closed": "time",
    "modified": "time",
    "due": "time",
    "status": "text",
    "done": "truth",
    "priority": "text",
    "project": "text",
    "characters": "length",
    "labels": "count",
    "recurring": "present",
    "author": "text",
    "assignees": "list",
    "me": "text",
}


@dataclass
class TaskRecipe:
    recipe: Recipe
    mapping: TaskMap
    DOMAIN: str = "tasks"

    def recognises(self, export: Export) -> bool:
        return reading.recognises(self.recipe, export)

    def read(self, export: Export, settings: Settings) -> Iterator[Task | Skipped | Notice]:
        tracker = Tracker(self.mapping.tracker, self.recipe.remedy, self.mapping.closed_by_period)
        fields = {
            name: (value, kind) for name, kind in KINDS.items() if (value := getattr(self.mapping, name))
        }
        result = reading.read(self.recipe, fields, export, settings)
        yield from result.remarks
        for row in result.rows:
            yield _task(row | {"source": str(export)}, tracker, result.timezone)


def _task(row: dict[str, Any], tracker: Tracker, timezone: str | None) -> Task | Skipped:
    if "id" not in row or "created" not in row:
        return Skipped("no id" if "created" in row else "no creation time")
    for name, words in WORDS.items():
        if name in row and row[name] not in words:
            return Skipped(f"unknown {name}")
    done = row.pop("done", False) or "closed" in row
    if row.get("status", "other") == "other" and not done:
        row["status"] = "open"
    elif row.get("status") == "closed":
        row["status"] = "other"
    row.setdefault("status", "completed")
    return Task(tracker, timezone=timezone, **row)
