"""The commands that lead to a fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from doable.data.config import bare_name
from doable.errors import InputError
from doable.graph.export import export
from doable.results import LEVEL
from doable.workbench.bench import DRAWS, Bench, or_random
from doable.workbench.progress import progress_bar
from doable.workbench.status import Status, status

if TYPE_CHECKING:
    from doable.backfill.summary import Backfilled
    from doable.checks.prior import PriorCheck
    from doable.checks.verdict import Check
    from doable.simulation.run import Simulation
    from doable.workbench.fitted import Fitted
    from doable.workbench.sources import Table


class Preparing(Bench):
    def init(self) -> Status:
        """Make the workspace. What it already holds stays."""
        return status(self.workspace.create())

    def status(self) -> Status:
        """Each domain's data, the age and health of its fit, and the next useful command."""
        return status(self.workspace.require())

    def backfill(
        self,
        *paths: Path | str | Sequence[Path | str],
        me: str | Sequence[str] = (),
        timezone: str | None = None,
        format: str | None = None,
        until: datetime | str | None = None,
        date_order: str | None = None,
        recipe: str | Path | Callable[..., Any] | None = None,
        dry_run: bool = False,
    ) -> "Backfilled":
        """Rebuild past actions and their outcomes from exports: files, folders or archives. They
        become a source that `refit` reads again."""
        from doable.backfill.run import backfill
        from doable.nightly.sources import Registration
        from doable.workbench import arguments
        from doable.workbench.outlook import outlook

        exports = [Path(path).expanduser() for each in paths for path in arguments.listed(each)]
        registration = Registration(self.workspace, exports, recipe, format=format, date_order=date_order)
        with progress_bar("Reading the exports"):
            found = backfill(
                self.workspace,
                exports,
                me=me,
                timezone=timezone,
                format=format,
                until=until,
                date_order=date_order,
                recipe=recipe,
                dry_run=dry_run,
                assess=outlook,
            )
        return found if dry_run else replace(found, warnings=(*found.warnings, *registration.complete()))

    def simulate(
        self, domain: str, *, output: Path | str | None = None, rows: int = 2000, seed: int | None = None
    ) -> "Simulation":
        """Write data with known effects: a mailbox for `email`, or a table drawn from any graph."""
        from doable.simulation.run import simulate

        graph, path = self._graph(domain), Path(output) if output else None
        with progress_bar(f"Simulating {domain}"):
            return simulate(domain, graph, path, rows, or_random(seed))

    def fit(
        self,
        domain: str | None = None,
        data: "Table | None" = None,
        *,
        draws: int = DRAWS,
        seed: int | None = None,
        workers: int | None = None,
    ) -> "Fitted":
        """Fit the domain's graph on a table, or else on the log. A fit that fails its checks raises
        `FitError`."""
        from doable.workbench.fitted import Effort, fit_domain

        domain = self._domain_to_fit(data) if domain is None else domain
        effort = Effort(or_random(seed), workers)
        return fit_domain(self.workspace, domain, self._graph(domain), data, draws, effort)

    def check(
        self,
        domain: str | None = None,
        data: "Table | None" = None,
        *,
        prior: bool = False,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Check | PriorCheck":
        """Test the graph and the fit on their data. With `prior`, test the priors instead, which needs no
        fit."""
        domain = self._domain(domain)
        if prior:
            from doable.checks.prior import prior_check
            from doable.workbench import sources

            graph, version = self._graph(domain), self._version(domain)
            reusable = data is None and version and not version.is_stale(graph)
            dataset = (
                version.fit.data
                if version and reusable
                else sources.dataset(self.workspace, domain, graph, data)
            )
            return prior_check(dataset, level=level, seed=seed)
        if data is not None:
            raise InputError(
                "`check` tests a fit on its own rows. "
                f"Run `doable fit {domain} --data ...` first, or add --prior."
            )
        with progress_bar(f"Checking {domain}"):
            from doable.checks.verdict import check

            return check(self._fit(domain), seed)

    def graph(self, domain: str | None = None, format: str = "dot") -> str:
        """The graph as DOT or Mermaid text."""
        return export(self._graph(self._domain(domain)), format)

    def _domain_to_fit(self, data: "Table | None") -> str:
        """The only one with events or a fit. A table could be any domain's, so it needs the name."""
        counts, graphs = self.workspace.log.counts(), self.workspace.graphs()
        active = [name for name in graphs if bare_name(name) in counts or self._version(name)]
        if data is None and len(active) == 1:
            return active[0]
        choices = graphs if data is not None or not active else active
        raise InputError(f"Name the domain to fit: {', '.join(choices)}.")
