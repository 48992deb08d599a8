"""What a workspace holds, and the next useful command."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from doable.data.config import folded
from doable.data.workspace import Workspace
from doable.results import Result, Table
from doable.workbench.bench import load_graph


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
    counts = workspace.log.counts()
    domains = [
        _domain(workspace, domain, *counts.pop(folded(domain), (0, 0))) for domain in workspace.graphs()
    ]
    strays = [
        f"The log has {count:,} events of the domain {domain!r}, which has no "
        "graph. Add one, or mend their spelling."
        for domain, (count, _) in counts.items()
    ]
    return Status(workspace.root.resolve(), tuple(domains), tuple(strays))


def _domain(workspace: Workspace, domain: str, events: int, pending: int) -> DomainStatus:
    if events:
        step = f"doable fit {domain}"
    elif domain in workspace.config().domains:
        step = "doable backfill PATH"
    else:
        step = f"doable fit {domain} --data TABLE"
    if workspace.estimates(domain).exists():  # only a fit is worth NumPy's import
        from doable.models.versions import Version

        if version := Version.current(workspace.estimates(domain)):
            data = version.fit.data
            is_behind = data.actions and events != data.length
            if not (is_behind or version.is_stale(load_graph(workspace.graph_path(domain)))):
                step = f"doable effect {domain} ..."
            return DomainStatus(domain, events, pending, version.created, data.length, step)
    return DomainStatus(domain, events, pending, None, None, step)
