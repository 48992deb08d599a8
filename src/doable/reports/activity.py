"""What the audit trail holds of a domain: decisions, escalations that wait, and traces."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from doable.decisions.audit import AuditEntry, AuditTrail
from doable.decisions.review import listing
from doable.errors import InputError
from doable.models.families.base import Value
from doable.queries.hindsight.fixes import Fix
from doable.queries.hindsight.tracing import Finding, Link, Trace
from doable.results import Estimate

DECISIONS, WAITING, TRACES = 8, 12, 4


@dataclass(frozen=True)
class Decided:
    id: str
    time: datetime
    action: str
    given: dict[str, Value]
    verdict: str
    reasons: tuple[str, ...]
    option: str | None
    """The one chosen, or else the best."""
    utility: Estimate | None
    is_waiting: bool
    groups: tuple[str, ...]
    """The group nodes of the graph as it was then."""

    @classmethod
    def of(cls, entry: AuditEntry, *, is_waiting: bool) -> "Decided":
        body = entry.body
        option = body["options"][body["chosen"] or 0] if body["options"] else None
        nodes = body["inputs"]["graph"]["nodes"]
        return cls(
            entry.id,
            entry.time,
            body["action"],
            body["given"],
            body["verdict"],
            tuple(body["reasons"]),
            option["name"] if option else None,
            _estimate(option["utility"]) if option else None,
            is_waiting,
            tuple(name for name, node in nodes.items() if node["type"] == "group"),
        )


@dataclass(frozen=True)
class Traced:
    id: str
    time: datetime
    domain: str
    trace: Trace

    @classmethod
    def of(cls, entry: AuditEntry) -> "Traced":
        body = entry.body
        trace = Trace(
            **{key: body[key] for key in ("event", "want", "level", "verdict", "luck", "assumption")},
            nodes=tuple(Finding(**each) for each in body["nodes"]),
            links=tuple(Link(**each) for each in body["links"]),
            broken_links=tuple(Link(**each) for each in body["broken_links"]),
            fixes=tuple(Fix(**fix | {"probability": _estimate(fix["probability"])}) for fix in body["fixes"]),
            notes=tuple(body["notes"]),
            warnings=tuple(body["warnings"]),
        )
        return cls(entry.id, entry.time, body["domain"], trace)

    @classmethod
    def find(cls, trail: AuditTrail, id: str, domain: str | None) -> "Traced":
        """The latest trace whose own id or whose event's id starts so. `latest` is any."""
        with trail.locked():
            for entry in trail.latest('"trace"'):
                ids = (entry.id, entry.body.get("event") or "")
                is_meant = id == "latest" or (id and any(each.startswith(id) for each in ids))
                if entry.kind == "trace" and is_meant and domain in (None, entry.body["domain"]):
                    return cls.of(entry)
        which = ("" if id == "latest" else f" with the id {id!r}") + (f" for {domain}" if domain else "")
        raise InputError(
            f"The audit trail holds no trace{which}. `doable trace` makes one, and "
            "`doable audit list --kind trace` lists them."
        )


@dataclass(frozen=True)
class Activity:
    decisions: tuple[Decided, ...] = ()
    waiting: tuple[Decided, ...] = ()
    waiting_count: int = 0
    traces: tuple[Traced, ...] = ()

    @classmethod
    def of(cls, trail: AuditTrail, domain: str) -> "Activity":
        """The newest first."""
        unsettled = {
            e.id for e in listing(trail, domain, "decision", waiting=True, limit=sys.maxsize).entries
        }
        decisions, waiting, traces = list[Decided](), list[Decided](), list[Traced]()
        with trail.locked():
            for entry in (entry for entry in trail.latest() if entry.body.get("domain") == domain):
                if entry.id in unsettled and len(waiting) < WAITING:
                    waiting.append(Decided.of(entry, is_waiting=True))
                if entry.kind == "decision" and len(decisions) < DECISIONS:
                    decisions.append(Decided.of(entry, is_waiting=entry.id in unsettled))
                if entry.kind == "trace" and len(traces) < TRACES:
                    traces.append(Traced.of(entry))
        return cls(tuple(decisions), tuple(waiting), len(unsettled), tuple(traces))


def _estimate(stored: Mapping[str, Any]) -> Estimate:
    return Estimate(**stored, samples=np.empty(0))
