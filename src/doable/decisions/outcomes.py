"""What came of an action: which outcomes are due, and logging one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from doable.data.clock import When, moment
from doable.data.config import bare_name, time_zone
from doable.data.events import PENDING, Event
from doable.data.files import replace_text
from doable.data.workspace import Workspace
from doable.decisions import fields
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.results import Result, Table, printable, shown

REMINDER_LENGTH = timedelta(minutes=15)


@dataclass(frozen=True, repr=False)
class Observed(Result):
    id: str
    domain: str
    outcome: str
    post_state: dict[str, Any]
    outcome_observed_at: datetime | None
    notes: tuple[str, ...]

    def blocks(self) -> Iterator[str | Table]:
        yield f"Event {self.id} is {self.outcome}" + (
            f": {shown(self.post_state)}." if self.post_state else "."
        )


@dataclass(frozen=True)
class Waiting:
    id: str
    domain: str
    action: str
    time: datetime
    contact: str | None
    check_at: datetime
    due: bool
    decision: str | None


@dataclass(frozen=True, repr=False)
class Pending(Result):
    pending: tuple[Waiting, ...]
    """The earliest due first."""
    total: int
    """All pending events, with those that only a later backfill will close."""
    ics: Path | None

    def blocks(self) -> Iterator[str | Table]:
        if self.pending:
            rows = [
                (w.id, w.domain, w.action, w.contact, f"{w.check_at:%Y-%m-%d %H:%M}", "due" * w.due)
                for w in self.pending
            ]
            yield Table(("event", "domain", "action", "contact", "check at (UTC)", ""), rows)
            yield "`doable observe ID --set K=V` closes one, and so does a later backfill."
        else:
            yield "There is nothing to check."
        if more := self.total - len(self.pending):
            yield f"{more:,} pending events are not listed: they wait for a later backfill, or your options."
        if self.ics:
            yield f"The reminders are in {self.ics}."


def observe(
    workspace: Workspace,
    graph_of: Callable[[str], Graph],
    id: str,
    values: fields.Stated,
    outcome: str | None,
    domain: str | None,
    time: When | None,
    assistant: bool,
) -> Observed:
    config, now = workspace.config(), datetime.now(UTC)
    log = workspace.log_in(config.timezone)
    with log.locked():
        event = log.find(domain, id)
        named = (name for name in workspace.graphs() if bare_name(name) == event.key[0])
        graph = graph_of(next(named, event.domain))
        seen, context = _sorted_out(graph, event, values)
        if not (seen or context or outcome):
            raise InputError("Say what happened, as in --set reply_received=true, or give --outcome WORD.")
        zone = time_zone(config.timezone or "UTC")
        at = max(now, event.time) if time is None else moment(time, now, zone, past=True)
        if at < event.time:
            raise InputError(f"The outcome cannot precede the action, at {event.time:%Y-%m-%d %H:%M %Z}.")
        state = _consistent(graph, event.post_state | seen, seen)
        awaited = sorted(fields.weighed(graph))
        # An open event that is closed without its result would never get it from a backfill.
        is_known = not awaited or any(fields.source(graph, name) in state for name in awaited)
        unchanged = event.settled and all(
            event.post_state.get(name, seen[name]) == seen[name] for name in seen
        )
        changes: dict[str, Any] = {
            "context": event.context | context,
            "post_state": state,
            "outcome": outcome or (event.outcome if unchanged or not is_known else "observed"),
            "at_export": [name for name in event.at_export if name not in seen],
            "stand_ins": {name: what for name, what in event.stand_ins.items() if name not in seen},
        }
        if changes["outcome"] != PENDING and not (unchanged and time is None):
            changes["outcome_observed_at"] = at
        if event.backfilled and event.settled and (not unchanged or changes["outcome"] != event.outcome):
            changes["corrected"] = True
        groups = {fields.source(graph, name) for name, node in graph.nodes.items() if node.is_group}
        if assistant and ("corrected" in changes or groups & context.keys()):
            raise InputError(
                "Only a person can overrule an export, or say afterwards whom an action was for. "
                f"Ask them to run `doable observe {event.id}`."
            )
        event = Event.parse(event.line | changes, "The observation")
        log.append(event)
    notes = [f"It stays open until {' or '.join(awaited)} is known."] if event.pending and awaited else []
    notes += _ungated(graph, event)
    return Observed(event.id, event.domain, event.outcome, state, event.outcome_observed_at, tuple(notes))


def _sorted_out(graph: Graph, event: Event, values: fields.Stated) -> tuple[dict[str, Any], dict[str, Any]]:
    """The outcomes, and what was settled before the action but left out of its record."""
    seen, context = fields.stated(graph, values), {}
    outcomes = fields.weighed(graph) | {node.censored for node in graph.nodes.values()}
    for name in [name for name in seen if name not in outcomes]:
        node = graph.nodes.get(name)
        field = fields.source(graph, name) if node else name
        if field in event.before or fields.is_derived(field):
            raise InputError(f"{name!r} was settled with the action, so it is no outcome. Leave it out.")
        if not (node and node.causes) or node.knob or node.history or node.is_group:
            context[field] = seen.pop(name)
    for name in [name for name in seen if name in graph.nodes]:
        if flag := graph.nodes[name].censored:
            seen.setdefault(flag, False)
    return fields.as_fields(graph, seen), context


def _ungated(graph: Graph, event: Event) -> Iterator[str]:
    for name, node in graph.nodes.items():
        gate = fields.source(graph, node.when) if node.when else ""
        needed = gate.removesuffix(".present")
        if needed != gate and fields.source(graph, name) in event.post_state and needed not in event.before:
            yield (
                f"If other events have {needed}, {name} counts only where it is set. "
                f"Add it with `doable observe {event.id} --set {needed}=VALUE`."
            )


def _consistent(graph: Graph, state: dict[str, Any], seen: dict[str, Any]) -> dict[str, Any]:
    """A delay shows that there was a reply, and a correction to "no reply" takes the delay away."""
    state = dict(state)
    for name in reversed(graph.order):
        field, when = fields.source(graph, name), graph.nodes[name].when
        if not when or field not in state or graph.nodes[when].levels:
            continue
        gate = fields.source(graph, when)
        if seen.get(gate) is False:
            if seen.get(field):
                raise InputError(f"{name!r} exists only where {when!r} is true. Drop one of the two.")
            del state[field]
        elif seen.get(field) and when in fields.weighed(graph) and not fields.is_derived(gate):
            state[gate] = True
    return state


def pending(workspace: Workspace, domain: str | None, *, due: bool, limit: int, ics: Path | None) -> Pending:
    if limit < 1:
        raise InputError(f"The limit must be at least 1, got {limit}.")
    config, now = workspace.config(), datetime.now(UTC)
    log, window = workspace.log_in(config.timezone), timedelta(config.reply_window_days)

    def waiting(event: Event) -> Waiting:
        at, contact = (event.check_at or event.time + window).astimezone(UTC), event.before.get("contact")
        named = None if contact is None else str(contact)
        return Waiting(event.id, event.domain, event.action, event.time, named, at, at <= now, event.decision)

    with log.locked():
        events = log.open(domain, window, now if due else None, -1 if ics else limit)
        total = sum(count for of, (_, count) in log.counts().items() if not domain or of == bare_name(domain))
    listed = [waiting(event) for event in events]
    if ics:
        _export(listed, ics, now)
    return Pending(tuple(listed[:limit]), total, ics)


def _export(waiting: list[Waiting], path: Path, now: datetime) -> None:
    import icalendar

    if path.suffix.lower() != ".ics":
        raise InputError(f"The reminders go in a file that ends in .ics, got {path.name!r}.")
    calendar = icalendar.Calendar(prodid="-//doable//reminders//EN", version="2.0")
    for each in waiting:
        summary = printable(
            f"Check the outcome of {each.action}" + (f" ({each.contact})" if each.contact else "")
        )
        reminder, alarm = icalendar.Event(), icalendar.Alarm()
        properties = {
            "uid": f"{each.id}.{bare_name(each.domain)}@doable",  # so that a second import doubles nothing
            "dtstamp": now,
            "dtstart": each.check_at,
            "dtend": each.check_at + REMINDER_LENGTH,
            "summary": summary,
            "description": printable(f"Close event {each.id} with `doable observe`."),
            "transp": "TRANSPARENT",
        }
        for name, value in properties.items():
            reminder.add(name, value)
        for name, value in {"action": "DISPLAY", "description": summary, "trigger": timedelta(0)}.items():
            alarm.add(name, value)
        reminder.add_component(alarm)
        calendar.add_component(reminder)
    try:
        replace_text(path, calendar.to_ical().decode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
