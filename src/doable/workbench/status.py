"""What a workspace holds, and the next useful command."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from doable.data.config import folded
from doable.data.workspace import Workspace
from doable.models.versions import Version
from doable.results import Result, Table
from doable.workbench import sources


@dataclass(frozen=True)
class DomainStatus:
    domain: str
    events: int
    pending: int
    fitted_at: datetime | None
    fitted_rows: int | None
    next_step: str


@dataclass(frozen=True, repr=False)
class Status(Result):
    workspace: Path
    domains: tuple[DomainStatus, ...]
    warnings: tuple[str, ...]

    def blocks(self) -> Iterator[str | Table]:
        yield f"Workspace {self.workspace}"
        rows = [
            (
                d.domain,
                f"{d.events:,}",
                f"{d.pending:,}",
                d.fitted_at and f"{d.fitted_at:%Y-%m-%d %H:%M} UTC, {d.fitted_rows:,} rows",
                d.next_step,
            )
            for d in self.domains
        ]
        yield Table(("domain", "events", "pending", "fit", "next"), rows)


def status(workspace: Workspace) -> Status:
    events = workspace.log.events()
    counts = Counter(folded(event.domain) for event in events)
    pending = Counter(folded(event.domain) for event in events if event.pending)
    domains = []
    for domain, path in workspace.graphs().items():
        version, count = Version.current(workspace.estimates(domain)), counts.pop(folded(domain), 0)
        data = version.fit.data if version else None
        if (
            version
            and data
            and not version.is_stale(sources.graph(path))
            and not (data.actions and count != data.length)
        ):
            next_step = f"doable effect {domain} ..."
        elif count:
            next_step = f"doable fit {domain}"
        else:
            next_step = (
                "doable backfill PATH"
                if domain in workspace.config().domains
                else f"doable fit {domain} --data TABLE"
            )
        domains.append(
            DomainStatus(
                domain,
                count,
                pending[folded(domain)],
                version.created if version else None,
                data.length if data else None,
                next_step,
            )
        )
    strays = [
        f"The log has {count:,} events of the domain {domain!r}, which has no "
        "graph. Add one, or mend their spelling."
        for domain, count in counts.items()
    ]
    return Status(workspace.root.resolve(), tuple(domains), tuple(strays))
