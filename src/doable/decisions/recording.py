"""Logging an action as it was taken, tied to its decision."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from secrets import token_hex
from typing import Any

from doable.data.clock import When, clock_fields, moment
from doable.data.config import Config, bare_name, time_zone
from doable.data.events import Event
from doable.data.log import ID_LENGTH, ActionLog
from doable.data.workspace import Workspace
from doable.decisions import fields
from doable.decisions.approval import Decided
from doable.decisions.history import CONTACT, ELAPSED, WAITED, History, sends
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.results import Result, Table, shown

ON_TIME = timedelta(hours=3)
"""An action counts as taken at an option's time if it is this near."""


@dataclass(frozen=True, repr=False)
class Recorded(Result):
    id: str
    domain: str
    action: str
    time: datetime
    context: dict[str, Any]
    check_at: datetime
    decision: str | None
    followed: bool | None
    propensity: float | None
    warnings: tuple[str, ...]

    def blocks(self) -> Iterator[str | Table]:
        yield f"Recorded {self.action} as event {self.id}" + (
            f", with {shown(self.context)}." if self.context else "."
        )
        yield (
            f"Its outcome is due by {self.check_at:%Y-%m-%d %H:%M} UTC. "
            f"`doable observe {self.id} --set K=V` closes it, and so does a later backfill."
        )


def record(
    workspace: Workspace,
    domain: str,
    graph: Graph,
    action: str | None,
    decided: Decided | None,
    values: fields.Stated,
    time: When | None,
    check_at: When | None,
) -> Recorded:
    config = workspace.config()
    zone, log = time_zone(config.timezone or "UTC"), workspace.log_in(config.timezone)
    now = datetime.now(UTC)
    taken = now if time is None else moment(time, now, zone, past=True)
    due = moment(timedelta(config.reply_window_days) if check_at is None else check_at, taken, zone)
    if due < taken:
        raise InputError("The outcome cannot be due before the action. Give a later --check-at.")
    said = fields.stated(graph, values)
    fields.refuse_outcomes(
        graph, said, fields.weighed(graph), "Record the action first, then `doable observe` it."
    )
    meant = decided.meant if decided else {}
    action = action or meant.get("action") or (decided.entry.body["action"] if decided else None)
    if not action or not bare_name(action):
        raise InputError("Say what was done: give --action NAME, or --decision ID.")
    derived = _derived(graph, action, taken, zone)
    for name in said.keys() & derived.keys():
        if not _same(said[name], derived[name]):
            raise InputError(
                f"{name} follows from the action and its time, which make it {shown(derived[name])}, not "
                f"{shown(said[name])}. Give the true --time or --action, or leave {name} out."
            )
    planned = _planned(graph, {**decided.entry.body["given"], **meant.get("do", {})}) if decided else {}
    context = fields.as_fields(graph, planned | said)
    with log.locked():
        filled, stand_ins = _from_log(log, domain, graph, config, action, context, taken)
        context |= filled
        tie, warnings = dict[str, Any](), list[str]()
        if decided:
            if log.holds(domain, decided.entry.id):
                raise InputError(
                    f"Decision {decided.entry.id} has its action in the log already, under the same id. "
                    "Decide again for another action."
                )
            actual = {
                n: context[f] for n in graph.nodes if (f := fields.source(graph, n)) in context
            } | derived
            tie, warnings = _tie(decided, graph, action, taken, actual)
        event = Event(
            id=decided.entry.id if decided else token_hex(ID_LENGTH // 2),
            action=action,
            domain=domain,
            time=taken,
            context=context,
            stand_ins=stand_ins,
            check_at=due,
            **tie,
        )
        log.append(event)
    warnings += [
        f"The log cannot tell {name}, so {what} stand in for it." for name, what in stand_ins.items()
    ]
    return Recorded(
        event.id,
        domain,
        action,
        taken,
        context,
        due,
        event.decision,
        event.followed,
        event.propensity,
        tuple(warnings),
    )


def _planned(graph: Graph, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A range that was given, or a shift that was chosen, is no value to log."""
    values = {}
    for name, value in settings.items():
        if name in graph.nodes and not str(value).startswith(("<", ">", f"{name}+", f"{name}-")):
            with suppress(InputError):
                values[name] = fields.typed(name, graph.nodes[name], value)
    return values


def _derived(graph: Graph, action: str, time: datetime, zone: tzinfo) -> dict[str, Any]:
    known: dict[str, Any] = {**clock_fields(time, zone), "action": action}
    sources = {name: fields.source(graph, name) for name in graph.nodes}
    flags = {
        name: field == f"action.{action}" for name, field in sources.items() if field.startswith("action.")
    }
    return {name: known[field] for name, field in sources.items() if field in known} | flags


def _from_log(
    log: ActionLog,
    domain: str,
    graph: Graph,
    config: Config,
    action: str,
    context: dict[str, Any],
    at: datetime,
) -> tuple[dict[str, Any], dict[str, str]]:
    """What a backfill would derive and the caller left out, and which of that is only a stand-in."""
    if CONTACT not in context:
        return {}, {}
    history = History.of(log, domain, context[CONTACT], action, at)
    found = dict(history.fields)
    if (days := history.days_until(at)) is not None:
        found |= {ELAPSED: days} | ({WAITED: round(days * 1440, 3)} if history.answering else {})
    elif domain == "email" and config.me and "@" in context[CONTACT]:
        from doable.backfill.mail.features import recipient_type

        context[CONTACT] = context[CONTACT].lower()
        found["recipient_type"] = recipient_type(context[CONTACT], config.me)
    read = {fields.source(graph, name).removesuffix(".present") for name in graph.nodes}
    if domain in ("email", "messaging") and not sends(action):
        read = set()
    filled = {name: value for name, value in found.items() if name in read and name not in context}
    guessed = filled.keys() & {ELAPSED, WAITED} if history.answering else ()
    return (
        filled | {CONTACT: history.contact or context[CONTACT]},
        dict.fromkeys(guessed, "the times since the last message in the log"),
    )


def _tie(
    decided: Decided, graph: Graph, action: str, time: datetime, actual: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The event's fields that tie it to its decision, and what the caller should know."""
    body = decided.entry.body
    given = _planned(graph, body["given"])

    def was_taken(option: Mapping[str, Any]) -> bool:
        on_time = not option["at"] or abs(datetime.fromisoformat(option["at"]) - time) <= ON_TIME
        settings = given | option["do"]
        told = (
            name
            for name in settings
            if name in actual or name not in graph.nodes or not fields.is_derived(fields.source(graph, name))
        )
        return (
            on_time
            and bare_name(option["action"] or "") == bare_name(action)
            and all(_same(actual.get(name), settings[name]) for name in told)
        )

    places = sorted(
        range(len(body["options"])), key=lambda p: (p != decided.place, -len(body["options"][p]["do"]))
    )
    option = next((place for place in places if was_taken(body["options"][place])), None)
    followed = option is not None and option == decided.place
    warnings = [f"{objection} The action is logged all the same." for objection in decided.objections]
    if decided.meant and not followed:
        warnings.append(
            f"The decision's option was {decided.meant['name']}, and this is not it, or not all of it. "
            "It is logged as taken."
        )
    tie = {"decision": decided.entry.id, "option": option, "followed": followed}
    return tie | {"propensity": body["propensity"] if followed else None}, warnings


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, int | float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=1e-6)
    return str(one).casefold() == str(other).casefold()
