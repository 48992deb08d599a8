"""Which of one tracker's tasks are yours, and whether they can show outcomes without bias."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from doable.backfill.contract import NoOutcomes
from doable.backfill.tasks.record import Task
from doable.errors import InputError

CANDIDATES = 5


def last_record(tasks: Sequence[Task]) -> datetime:
    now = datetime.now(UTC)
    return max((time for task in tasks for time in _times(task) if time <= now), default=now)


def last_seen(tasks: Sequence[Task]) -> dict[str, datetime]:
    """For each task, the end of the latest export that holds it. An older export knows nothing of the time
    since. A file with only open or only closed tasks is a part of one export, and ends with the rest."""
    files, end = defaultdict(list), last_record(tasks)
    for task in tasks:
        files[task.source].append(task)
    whole = {source for source, own in files.items() if len({task.status == "open" for task in own}) == 2}
    ends = {source: last_record(own) if source in whole else end for source, own in files.items()}
    return {task.id: ends[task.source] for task in sorted(tasks, key=lambda task: ends[task.source])}


def newest(tasks: Sequence[Task], skipped: Counter[str]) -> list[Task]:
    """One version of each task, where exports overlap."""
    by_age = sorted(tasks, key=lambda task: (max(_times(task)), task.status != "open"))
    latest = {task.id: task for task in by_age}
    skipped["in two exports"] += len(tasks) - len(latest)
    return sorted(latest.values(), key=lambda task: (task.created, task.id))


def who_is_me(tasks: Sequence[Task], given: Sequence[str]) -> tuple[str, ...]:
    """Nobody, in a tracker that names no people."""
    people = Counter(name for task in tasks for name in people_of(task))
    if known := tuple(name for name in given if name in people):
        return known
    if len(people) <= 1:
        return tuple(people)
    if len(viewers := {task.me.lower() for task in tasks if task.me} & set(people)) == 1:
        return tuple(viewers)
    likely = ", ".join(f"{name!r} ({count:,} tasks)" for name, count in people.most_common(CANDIDATES))
    raise InputError(
        f"The {tasks[0].tracker.name} export does not say which person you are. "
        f"Give --me; likely candidates are {likely}."
    )


def people_of(task: Task) -> list[str]:
    return list(dict.fromkeys(name.lower() for name in (task.author, *task.assignees) if name))


def usable(
    tasks: Sequence[Task], me: Sequence[str], until: datetime, skipped: Counter[str]
) -> Iterator[Task]:
    """Your tasks, as they stood at `until`."""
    for task in tasks:
        closed = None if task.status == "open" else task.closed  # a reopened task may keep its time
        if task.status == "template":
            skipped["template"] += 1
        elif me and set(me).isdisjoint(people_of(task)):
            skipped["someone else's task"] += 1
        elif task.created > until:
            skipped["dated after the export"] += 1
        elif closed and closed <= task.created:
            skipped["closed as soon as added"] += 1
        elif closed and closed > until:
            yield replace(task, status="open", closed=None)
        else:
            yield replace(task, closed=closed)


def refuse_one_sided(tasks: Sequence[Task], *, closes_all_known: bool) -> None:
    """A filter on status selects by outcome. But an export that closes every task that the log holds as
    open is evidently whole."""
    tracker, statuses = tasks[0].tracker, {task.status for task in tasks} - {"template"}
    if statuses == {"open"}:
        kind, look = "open", "abandoned"
    elif statuses and "open" not in statuses and not closes_all_known:
        kind, look = "closed", "finished"
    else:
        return
    raise NoOutcomes(
        f"The {tracker.name} export holds only {kind} tasks, so it can show no outcome: every task would "
        f"look {look}. {tracker.remedy}"
    )


def start_of_completions(tasks: Sequence[Task], default_gap: timedelta) -> datetime | None:
    """Where a tracker exports closed tasks by period, about when that period starts. Of the tasks added
    earlier only the slow ones show."""
    times = sorted(task.closed for task in tasks if task.closed)
    if not times or not tasks[0].tracker.closed_by_period:
        return None
    return times[0] - max((later - earlier for earlier, later in pairwise(times)), default=default_gap)


def _times(task: Task) -> list[datetime]:
    return [time for time in (task.created, task.closed, task.modified) if time]
