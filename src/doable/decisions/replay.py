"""One entry of the audit trail with all that it rested on, and a decision worked out anew from that."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from doable.data.workspace import Workspace
from doable.decisions import review
from doable.decisions.audit import AuditEntry, AuditTrail, digest_of
from doable.decisions.decide import Inputs, weigh
from doable.errors import InputError
from doable.models.versions import Version
from doable.results import Result, Table, shown

TOLERANCE = 1e-9
"""Sums come out a little differently on another processor."""


@dataclass(frozen=True, repr=False)
class Shown(Result):
    id: str
    time: datetime
    kind: str
    versions: dict[str, Any]
    """Of the graph, the data and the posterior."""
    body: dict[str, Any]
    settlement: dict[str, Any] | None
    replayed: bool
    """Whether it was worked out anew, to the same numbers."""

    def blocks(self) -> Iterator[str | Table]:
        summary = review.summary(self.kind, self.body)
        yield f"{self.kind.title()} {self.id} of {self.time:%Y-%m-%d %H:%M} UTC: {summary}"
        rows: list[tuple[str, object]] = []
        if self.kind == "decision":
            request, config = self.body["inputs"]["request"], self.body["inputs"]["config"]
            rows += [(name, request[name]) for name in ("domain", "time", "utility", "explore", "seed")]
            rows += [("from the log", self.body["context"] or None), ("thresholds", config["thresholds"])]
            rows += [("reason", reason) for reason in self.body["reasons"]]
            rows += [
                (
                    f"option {place}",
                    f"{o['name']}: {shown({k: o['utility'][k] for k in ('mean', 'lower', 'upper')})}",
                )
                for place, o in enumerate(self.body["options"])
            ]
        else:
            rows += [(name, value) for name, value in self.body.items() if name != "posterior"]
        yield Table((), [*rows, *self.versions.items()])
        if self.settlement:
            yield f"{review.summary('approval', self.settlement)}. {self.settlement['reason']}"
        if self.replayed:
            yield "The replay gave the same verdict and numbers."


def show(workspace: Workspace, id: str, *, replay: bool) -> Shown:
    entry, later = AuditTrail(workspace.audit_path).find(id)
    version, versions = review.version_of(workspace, entry), dict[str, Any]()
    if entry.kind == "decision":
        versions["graph"] = {"sha256": digest_of(entry.body["inputs"]["graph"])}
        versions["log"] = {"bytes": entry.body["log_bytes"]}
    elif replay:
        raise InputError(f"Only a decision can be replayed, and {entry.id} is of the kind {entry.kind!r}.")
    if version:
        intact = version.is_intact()
        versions["posterior"] = {**version.reference, "intact": intact}
        if intact:
            versions["data"] = {"rows": version.fit.data.length, "digest": version.fit.digest}
        elif replay:
            raise review.changed(version, entry)
    if replay:
        _replay(entry, version)
    settlement = next((each.body for each in later if each.kind == "approval"), None)
    return Shown(entry.id, entry.time, entry.kind, versions, entry.body, settlement, replay)


def _replay(entry: AuditEntry, version: Version | None) -> None:
    again = weigh(Inputs.from_body(entry.body), version).to_dict()
    for key in ("verdict", "chosen", "options", "baseline"):
        if difference := next(_differences(entry.body[key], again[key], key), None):
            raise InputError(
                f"The replay of {entry.id} differs: {difference}. Replay it with the doable that made it."
            )


def _differences(then: Any, now: Any, place: str) -> Iterator[str]:
    if isinstance(then, list) and isinstance(now, list):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from _differences(then.get(key), now.get(key), f"{place}.{key}")
    elif then != now and not (
        isinstance(then, float)
        and isinstance(now, float)
        and math.isclose(then, now, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    ):
        yield f"{place} was {then}, and is now {now}"
