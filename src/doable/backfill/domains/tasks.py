"""One event per task added, with how things stood then and what came of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from doable.backfill.contract import Derived, NoOutcomes, Settings
from doable.backfill.tasks import selection
from doable.backfill.tasks.history import workloads
from doable.backfill.tasks.record import Task, Tracker
from doable.backfill.timezones import settle_zone
from doable.data.events import PENDING, UNKNOWN, Event
from doable.data.log import event_id

type Fields = dict[str, Any]

DAY = timedelta(days=1)
WINDOW = 30 * DAY
SIZES = {"small": 40, "medium": 200, "large": float("inf")}  # fewer characters than this
AT_EXPORT = ("project", "priority_level", "task_size", "label_count", "due_date_proximity")
STAND_INS = {
    "task_size": "the lengths of descriptions",
    "context_switches": "changes of project between tasks added or closed",
    "deferred": "missed due dates",
}


def derive(records: Callable[[], Iterator[Task]], settings: Settings) -> Derived:
    trackers: dict[Tracker, list[Task]] = defaultdict(list)
    for task in records():
        trackers[task.tracker].append(task)
    if not trackers:
        raise NoOutcomes("The export holds no task with an id and a creation time. Export all fields.")
    named = next((task.timezone for tasks in trackers.values() for task in tasks if task.timezone), None)
    zone = ZoneInfo(settle_zone(settings.timezone or named, [])[0])

    results, refusals = [], []
    for tasks in trackers.values():
        try:
            results.append(_from_tracker(tasks, settings, zone))
        except NoOutcomes as refusal:
            refusals.append(str(refusal))
    if not results:
        raise NoOutcomes(" ".join(refusals))
    if not settings.timezone:
        refusals.append(f"Took your time zone to be {zone.key}. If that is wrong, run again with --timezone.")
    return Derived(
        events=[event for result in results for event in result.events],
        skipped=sum((result.skipped for result in results), Counter()),
        me=tuple(name for result in results for name in result.me),
        timezone=zone.key,
        warnings=[*refusals, *(warning for result in results for warning in result.warnings)],
    )


def _from_tracker(exported: Sequence[Task], settings: Settings, zone: ZoneInfo) -> Derived:
    tracker, skipped = exported[0].tracker, Counter[str]()
    logged = {event.id: event for event in settings.logged if event.context.get("tracker") == tracker.name}
    until = settings.until or selection.last_record(exported)
    until = until.replace(tzinfo=until.tzinfo or zone).astimezone(UTC)

    ends = {} if settings.until else selection.last_seen(exported)
    exported = selection.newest(exported, skipped)
    were_open = {id for id, event in logged.items() if event.outcome in ("open", PENDING)}
    selection.refuse_one_sided(
        exported, closes_all_known=bool(were_open) and were_open <= set(map(_id, exported))
    )
    me = selection.who_is_me(exported, settings.me)
    tasks = list(selection.usable(exported, me, until, skipped))
    start = selection.start_of_completions(exported, WINDOW)
    loads = workloads(tasks)
    # If the log reaches further back than this export, it knew better how things stood.
    is_partial = any(event.time < exported[0].created for event in logged.values())

    events = []
    for task in tasks:
        old, end = logged.get(_id(task)), ends.get(task.id, until)
        # A task that the log has followed is not here merely for having been slow.
        followed = old and old.outcome != UNKNOWN
        blind = start and task.created < start and not followed
        load = {name: old.pre_state.get(name) for name in loads[task.id]} if old and is_partial else None
        outcome = {"outcome": UNKNOWN} if blind else _outcome(task, end, zone)
        event = _event(task, me, load or loads[task.id], outcome, zone)
        events.append(_after(old, event, end) if old else event)
    warnings = [
        f"Took you to be {name}. If that is wrong, correct `me` in config.yaml."
        for name in me
        if name not in settings.me
    ]
    return Derived(events, +skipped, me, zone.key, [*warnings, *_warnings(events, tracker, until)])


def _id(task: Task) -> str:
    return event_id(f"{task.tracker.name} {task.id}")


def _event(task: Task, me: Sequence[str], load: Fields, outcome: Fields, zone: ZoneInfo) -> Event:
    due = _deadline(task, zone)
    context = {
        "tracker": task.tracker.name,
        "project": task.project,
        "own_idea": not (me and task.author) or str(task.author).lower() in me,
        "recurring": task.recurring,
        "task_size": task.characters and next(size for size in SIZES if task.characters < SIZES[size]),
        "label_count": task.labels,
        "priority_level": task.priority,
        "due_date_proximity": due and round(max(0, (due - task.created) / DAY), 4),
    }
    context = {name: value for name, value in context.items() if value is not None}
    held = {*context, *load, *outcome.get("post_state", ())}
    return Event(
        id=_id(task),
        action="create_task",
        domain="tasks",
        time=task.created,
        context=context,
        pre_state=load,
        backfilled=True,
        at_export=tuple(name for name in AT_EXPORT if name in held),
        stand_ins={name: what for name, what in STAND_INS.items() if name in held},
        **outcome,
    )


def _deadline(task: Task, zone: ZoneInfo) -> datetime | None:
    """Trackers write a due day as its midnight, and mean its end."""
    if task.due is None:
        return None
    local = task.due.astimezone(zone)
    return (local + DAY).astimezone(UTC) if local.time() == time() else task.due


def _outcome(task: Task, until: datetime, zone: ZoneInfo) -> Fields:
    if task.status == "duplicate":
        return {"outcome": "duplicate"}
    if task.created + WINDOW > until:  # even if done: counting the quick ones alone would bias the rate
        return {"outcome": PENDING}
    if task.status == "other" or (task.status == "completed" and task.closed is None):
        return {"outcome": UNKNOWN}
    done = task.closed if task.status == "completed" else None
    in_time = done is not None and done - task.created <= WINDOW
    state: Fields = {
        "completed": in_time,
        "completion_time": round(((done or until) - task.created) / DAY, 6),
        "unfinished": int(done is None),  # not a truth value, which the log would take for a success
    }
    if (due := _deadline(task, zone)) and due <= until and (task.closed or task.status == "open"):
        state["deferred"] = (task.closed or until) > due
    word = "completed_late" if done and not in_time else task.status
    return {"outcome": word, "post_state": state, "outcome_observed_at": done or until}


def _after(old: Event, new: Event, until: datetime) -> Event:
    """An older export undoes nothing, and a due date that was missed stays missed when it is moved."""
    if old.outcome_observed_at and old.outcome_observed_at > until:
        return old
    if new.post_state and old.post_state.get("deferred") is True:
        marks = new.stand_ins | {"deferred": STAND_INS["deferred"]}
        return new.model_copy(update={"post_state": new.post_state | {"deferred": True}, "stand_ins": marks})
    return new


def _warnings(events: Sequence[Event], tracker: Tracker, until: datetime) -> Iterator[str]:
    if until > datetime.now(UTC):
        yield "--until is in the future, so a task that may still be finished in time counts as unfinished."
    if unknown := sum(event.outcome == UNKNOWN for event in events):
        cause = (
            f"they were added before the period that its completed tasks cover. {tracker.remedy}"
            if tracker.closed_by_period
            else "they were closed at no stated time, or for a reason that the recipe does not list."
        )
        yield f"The outcomes of {unknown:,} {tracker.name} tasks are unknown: {cause}"
