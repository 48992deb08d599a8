"""What a workspace holds, and the next useful command."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from doable.data.config import Config, bare_name
from doable.data.workspace import Workspace
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.results import Result, Table
from doable.workbench.bench import fit_command, load_graph

if TYPE_CHECKING:
    from doable.models.dataset import Dataset
    from doable.models.versions import Version

BACKFILL = "doable backfill PATH"


@dataclass(frozen=True)
class DomainStatus:
    domain: str
    events: int
    pending: int
    next_step: str
    table: str | None = None
    """The file that it is fitted on, instead of the log."""
    fitted_at: datetime | None = None
    fitted_rows: int | None = None
    min_ess: float | None = None
    max_rhat: float | None = None
    behind: str | None = None
    """Why the fit is out of date, if it is."""

    @property
    def is_idle(self) -> bool:
        return not (self.events or self.fitted_at or self.behind)

    def cells(self, now: datetime) -> tuple[str | None, ...]:
        data = f"{self.events:,} events" + f", {self.pending:,} pending" * bool(self.pending)
        name = self.table and Path(self.table).name
        if not self.fitted_at:
            return self.domain, name or (data if self.events else None), None, None
        if name or not self.events:
            data = f"{self.fitted_rows:,} rows of {name or 'a table'}"
        health = f"ESS {self.min_ess:,.0f}, R-hat {self.max_rhat:.3f}"
        return self.domain, data, _age(now - self.fitted_at), health


@dataclass(frozen=True, repr=False)
class Status(Result):
    workspace: Path
    time: datetime
    domains: tuple[DomainStatus, ...]
    warnings: tuple[str, ...]

    def blocks(self) -> Iterator[str | Table]:
        yield f"Workspace {self.workspace}"
        yield Table(("domain", "data", "fitted", "health"), [each.cells(self.time) for each in self.domains])
        yield from (f"{each.domain}: {each.behind}" for each in self.domains if each.behind)
        steps = [d.next_step for d in self.domains if not (d.is_idle and d.next_step == BACKFILL)]
        yield from (f"Next: {step}" for step in steps or [BACKFILL])


def status(workspace: Workspace) -> Status:
    counts, config = workspace.log.counts(), workspace.config()
    domains = [
        _domain(workspace, config, domain, *counts.pop(bare_name(domain), (0, 0)))
        for domain in workspace.graphs()
    ]
    strays = [
        f"The log has {count:,} events of the domain {domain!r}, which has no "
        "graph. Add one, or mend their spelling."
        for domain, (count, _) in counts.items()
    ]
    return Status(workspace.root.resolve(), datetime.now(UTC), tuple(domains), tuple(strays))


def _domain(workspace: Workspace, config: Config, domain: str, events: int, pending: int) -> DomainStatus:
    table = str(workspace.place(config.tables[domain])) if domain in config.tables else None
    if events or table:
        step = fit_command(domain, table)
    else:
        step = BACKFILL if domain in config.domains else fit_command(domain, "TABLE")
    found = DomainStatus(domain, events, pending, step, table)
    if not workspace.estimates(domain).exists():  # only a fit is worth NumPy's import
        return found
    from doable.models.versions import Version

    try:
        version = Version.current(workspace.estimates(domain))
        return _with_fit(found, version, load_graph(workspace.graph_path(domain))) if version else found
    except InputError as error:  # the other domains are still worth showing
        return replace(found, behind=str(error))


def _with_fit(found: DomainStatus, version: "Version", graph: Graph) -> DomainStatus:
    fit, behind = version.fit, _behind(found, version, graph)
    source = found.table or (None if fit.data.actions else "TABLE")
    return replace(
        found,
        next_step=fit_command(found.domain, source) if behind else _question(found.domain, graph, fit.data),
        fitted_at=version.created,
        fitted_rows=fit.data.length,
        min_ess=min(health.min_ess for health in fit.health.values()),
        max_rhat=max(health.max_rhat for health in fit.health.values()),
        behind=behind,
    )


def _behind(found: DomainStatus, version: "Version", graph: Graph) -> str | None:
    data = version.fit.data
    if version.is_stale(graph):
        return "The graph has changed since the fit."
    if found.table and not Path(found.table).exists():
        return f"Its table {found.table} is gone."
    if found.table and Path(found.table).stat().st_mtime > version.created.timestamp():
        return "The table was saved after the fit."
    if data.actions and found.events != data.length:
        return f"The log has {found.events:,} events, and the fit saw {data.length:,}."
    return None


def _question(domain: str, graph: Graph, data: "Dataset") -> str:
    """One that runs as it stands: a knob's effect on an outcome, or else a test of the graph."""
    from doable.queries.ends import outcomes
    from doable.workbench.outlook import can_ask

    known = outcomes(graph, data)
    knobs = [name for name, node in graph.nodes.items() if node.knob and name in data.values]
    for outcome in known:
        for knob in sorted(knobs, key=lambda name: graph.nodes[name].when is not None):
            if can_ask(data, knob, outcome) and data.families[outcome].type != "categorical":
                named = ["--outcome", outcome] * (len(known) > 1)
                return shlex.join(["doable", "effect", domain, "--treatment", knob, *named])
    return shlex.join(["doable", "check", domain])


def _age(span: timedelta) -> str:
    if span.days > 1:
        return f"{span.days} days ago"
    hours, minutes = divmod(max(span // timedelta(minutes=1), 0), 60)
    return f"{hours} h ago" if hours else f"{minutes} min ago" if minutes else "just now"
