"""Todoist's CSV export and backups. They are templates of open tasks, so they are only explained."""

from collections.abc import Iterator
from typing import Never

from doable.backfill.contract import NoOutcomes, Settings
from doable.backfill.exports import Export
from doable.backfill.recipes.records import names_at_top

DOMAIN = "tasks"


def recognises(export: Export) -> bool:
    return "INDENT" in export.head and {"type", "content", "priority", "indent"} <= names_at_top(export)


def read(export: Export, settings: Settings) -> Iterator[Never]:
    raise NoOutcomes(
        f"{export} is a Todoist CSV, which holds no completed tasks and no creation times, so it can show no "
        "outcome. Save the JSON of both GET /api/v1/tasks and GET /api/v1/tasks/completed/by_completion_date "
        "from api.todoist.com, and give those files instead."
    )
