"""A person's word on an escalation: given once, on the audit trail."""

import getpass
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from doable.decisions.audit import AuditEntry, AuditTrail
from doable.errors import InputError
from doable.results import Result, Table


@dataclass(frozen=True)
class Decided:
    """A decision as the trail holds it, with its approval or rejection."""

    entry: AuditEntry
    settlement: AuditEntry | None

    @classmethod
    def find(cls, trail: AuditTrail, id: str) -> Self:
        entry, later = trail.find(id)
        if entry.kind != "decision":
            raise InputError(f"{entry.id} is an entry of the kind {entry.kind!r}. Give a decision's id.")
        return cls(entry, next((each for each in later if each.kind == "approval"), None))

    @property
    def place(self) -> int | None:
        """Of the option that it chose or, if a person approved, of its best."""
        body = self.entry.body
        if self.settlement and self.settlement.body["approved"]:
            return next((place for place, option in enumerate(body["options"]) if option["action"]), None)
        return None if body["chosen"] is None else int(body["chosen"])

    @property
    def meant(self) -> dict[str, Any]:
        return {} if self.place is None else dict(self.entry.body["options"][self.place])

    @property
    def objections(self) -> Iterator[str]:
        """What stands against acting on it."""
        if self.settlement and not self.settlement.body["approved"]:
            yield f"The decision was rejected by {self.settlement.body['by']}."
        elif not self.settlement and self.entry.body["verdict"] == "escalate":
            yield "The decision was escalated, and nobody has approved it."
        elif not self.settlement and self.place is None:
            yield "The decision was to refuse."


@dataclass(frozen=True, repr=False)
class Approval(Result):
    id: str
    decision: str
    action: str
    approved: bool
    by: str
    reason: str

    def blocks(self) -> Iterator[str | Table]:
        word = "Approved" if self.approved else "Rejected"
        yield f"{word} by {self.by}: {self.action} (decision {self.decision})."
        if self.approved:
            yield f"Once it is done, run `doable record --decision {self.decision}`."


def settle(trail: AuditTrail, id: str, *, approved: bool, by: str | None, reason: str) -> Approval:
    with trail.locked():
        decided = Decided.find(trail, id)
        entry, body = decided.entry, decided.entry.body
        if body["verdict"] != "escalate":
            raise InputError(
                f"The verdict of decision {entry.id} was {body['verdict']}. Only an escalation is settled."
            )
        if earlier := decided.settlement:
            raise InputError(
                f"Decision {entry.id} was {'approved' if earlier.body['approved'] else 'rejected'} by "
                f"{earlier.body['by']} on {earlier.time:%Y-%m-%d %H:%M} UTC, and that stands. To reopen the "
                "matter, decide again."
            )
        word = {"decision": entry.id, "action": body["action"], "approved": approved}
        word |= {"by": by or _login(), "reason": reason}
        own_id = trail.append("approval", {"domain": body["domain"], "posterior": body["posterior"], **word})
    return Approval(own_id, **word)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InputError("Cannot tell who you are. Give your name with --by.") from None
