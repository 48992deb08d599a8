"""Reading the audit trail: does it hold, what is on it, and what did one entry rest on?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from doable.data.workspace import Workspace
from doable.decisions.audit import HEAD_LOST, ID_LENGTH, AuditEntry, AuditTrail
from doable.errors import InputError
from doable.models.versions import Version
from doable.results import Result, Table, shown

NEVER_PRUNED = ("decision", "counterfactual", "trace")


@dataclass(frozen=True, repr=False)
class Verified(Result):
    entries: int
    posteriors: int
    head: str | None
    """The last entry's hash. Kept elsewhere, it later shows whether the trail up to here was rewritten."""
    warnings: tuple[str, ...]

    def blocks(self) -> Iterator[str | Table]:
        yield f"The trail holds: {self.entries:,} entries and {self.posteriors:,} posteriors are intact."
        if self.head:
            yield f"Its head is {self.head}."


@dataclass(frozen=True)
class Listed:
    id: str
    time: datetime
    kind: str
    domain: str | None
    summary: str
    waiting: bool
    """Whether it is an escalation that nobody has settled."""


@dataclass(frozen=True, repr=False)
class Entries(Result):
    entries: tuple[Listed, ...]
    """The newest first."""

    def blocks(self) -> Iterator[str | Table]:
        rows = [
            (e.id, f"{e.time:%Y-%m-%d %H:%M}", e.kind, e.domain, e.summary, "waiting" * e.waiting)
            for e in self.entries
        ]
        yield Table(("id", "time (UTC)", "kind", "domain", "", ""), rows) if rows else "There are none."


def verify(workspace: Workspace, anchor: str | None = None) -> Verified:
    trail, count, head, warnings = AuditTrail(workspace.audit_path), 0, None, []
    files: dict[Version, AuditEntry] = {}
    anchored = anchor is None
    if anchor is not None and len(anchor) < ID_LENGTH:  # a shorter one could be forged
        raise InputError(
            f"{anchor!r} is too short for an anchor. Give at least {ID_LENGTH} of its characters."
        )
    # Read first: a fit is on the trail before it is in use.
    in_use = [Version.current(workspace.estimates(domain)) for domain in workspace.graphs()]
    for entry in trail.verified():
        count, head = count + 1, entry.hash
        anchored = anchored or entry.hash.startswith(anchor or "")
        if entry.kind == HEAD_LOST:
            warnings.append(
                f"The head was missing before entry {entry.id}: others may have been cut off there."
            )
        if (version := version_of(workspace, entry)) and (version not in files or entry.kind in NEVER_PRUNED):
            files[version] = entry
    if not anchored:
        raise InputError(f"The trail holds no entry {anchor}, so it was cut or rewritten since. Restore it.")
    for version in filter(None, in_use):
        if version not in files:
            raise InputError(
                f"No entry names {version.path}, the posterior in use: it was swapped in, or the trail was "
                "replaced. Restore the workspace from a backup, or run `doable fit` again."
            )
    gone = {version: entry for version, entry in files.items() if not version.is_intact()}
    pruned = _pruned(trail) if gone else {}
    for version, entry in gone.items():
        when = pruned.get((entry.body["domain"], version.path.name))
        if when is None or when < version.created:
            raise changed(version, entry)
        if entry.kind in NEVER_PRUNED:
            warnings.append(f"{version.path} was pruned, so entry {entry.id} cannot be replayed.")
    return Verified(count, len(files) - len(gone), head, tuple(warnings))


def _pruned(trail: AuditTrail) -> dict[tuple[str, str], datetime]:
    """When each file was last pruned. Read anew, since a refit may have done so a moment ago."""
    with trail.locked():
        prunings = [entry for entry in trail.latest('"prune"') if entry.kind == "prune"]
    return {(e.body["domain"], name): e.time for e in reversed(prunings) for name in e.body["removed"]}


def version_of(workspace: Workspace, entry: AuditEntry) -> Version | None:
    reference = entry.body.get("posterior")
    return Version.referred_to(reference, workspace.estimates(entry.body["domain"])) if reference else None


def changed(version: Version, entry: AuditEntry) -> InputError:
    fate = "was changed" if version.path.exists() else "is missing"
    return InputError(
        f"The posterior {version.path} {fate}, and entry {entry.id} rests on it. Restore it from a backup."
    )


def listing(trail: AuditTrail, domain: str | None, kind: str | None, *, waiting: bool, limit: int) -> Entries:
    if limit < 1:
        raise InputError(f"The limit must be at least 1, got {limit}.")

    def newest_first() -> Iterator[Listed]:
        settled = set()
        for entry in trail.latest():
            body = entry.body
            if entry.kind == "approval":
                settled.add(body["decision"])
            is_open = entry.kind == "decision" and body["verdict"] == "escalate" and entry.id not in settled
            if (
                domain in (None, body.get("domain"))
                and kind in (None, entry.kind)
                and (is_open or not waiting)
            ):
                yield Listed(
                    entry.id, entry.time, entry.kind, body.get("domain"), summary(entry.kind, body), is_open
                )

    with trail.locked():
        return Entries(tuple(islice(newest_first(), limit)))


def summary(kind: str, body: Mapping[str, Any]) -> str:
    if kind == "decision":
        return f"{body['verdict']}: {body['action']}, for {shown(body['given']) or 'everybody'}"
    if kind == "approval":
        return f"{body['decision']} {'approved' if body['approved'] else 'rejected'} by {body['by']}"
    if body.get("event"):
        return f"of event {body['event']}"
    return shown(body.get("removed") or (body.get("posterior") or {}).get("posterior") or "")
