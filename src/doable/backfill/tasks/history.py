"""How things stood when each task was added."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import timedelta
from itertools import accumulate, pairwise

from doable.backfill.tasks.record import Task

RECENT = timedelta(days=1)


def workloads(tasks: Sequence[Task]) -> dict[str, dict[str, int]]:
    """By task id. Only moments strictly before a task's creation count."""
    # A task that closed at an unknown time cannot be placed in the backlog.
    placed = [task for task in tasks if task.status == "open" or task.closed]
    opened = sorted(task.created for task in placed)
    closed = sorted(task.closed for task in placed if task.closed)

    touches = sorted(
        (time, task.project or "") for task in tasks for time in (task.created, task.closed) if time
    )
    times = [time for time, _ in touches]
    switches = [0, *accumulate(int(one != other) for (_, one), (_, other) in pairwise(touches))]

    def workload(task: Task) -> dict[str, int]:
        first, end = bisect_left(times, task.created - RECENT), bisect_left(times, task.created)
        return {
            "open_tasks": bisect_left(opened, task.created) - bisect_left(closed, task.created),
            "context_switches": switches[end - 1] - switches[first] if end > first else 0,
        }

    return {task.id: workload(task) for task in tasks}
