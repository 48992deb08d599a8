"""The commands that lead to a fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from doable.errors import InputError
from doable.graph.export import export
from doable.nightly.sources import Registration
from doable.results import LEVEL
from doable.workbench import arguments, sources
from doable.workbench.bench import Bench, or_random
from doable.workbench.fitted import DRAWS, Effort, Fitted, fit_domain
from doable.workbench.status import Status, status

if TYPE_CHECKING:
    from doable.backfill.summary import Backfilled
    from doable.checks.prior import PriorCheck
    from doable.checks.verdict import Check
    from doable.simulation.run import Simulation


class Preparing(Bench):
    def init(self) -> Status:
        """Make the workspace. What it already holds stays."""
        return status(self.workspace.create())

    def status(self) -> Status:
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
        from doable.workbench.outlook import outlook

        exports = [Path(path).expanduser() for each in paths for path in arguments.listed(each)]
        registration = Registration(self.workspace, exports, recipe, format=format, date_order=date_order)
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

        return simulate(domain, self._graph(domain), Path(output) if output else None, rows, or_random(seed))

    def fit(
        self,
        domain: str,
        data: "sources.Table | None" = None,
        *,
        draws: int = DRAWS,
        seed: int | None = None,
        workers: int | None = None,
    ) -> Fitted:
        """Fit the domain's graph on a table, or else on the log. A fit that fails its checks raises
        `FitError`."""
        effort = Effort(or_random(seed), workers)
        return fit_domain(self.workspace, domain, self._graph(domain), data, draws, effort)

    def check(
        self,
        domain: str,
        data: "sources.Table | None" = None,
        *,
        prior: bool = False,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Check | PriorCheck":
        """Test the graph and the fit on their data. With `prior`, test the priors instead, which needs no
        fit."""
        if prior:
            from doable.checks.prior import prior_check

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
        from doable.checks.verdict import check

        return check(self._fit(domain), seed)

    def graph(self, domain: str, format: str = "dot") -> str:
        """The graph as DOT or Mermaid text."""
        return export(self._graph(domain), format)
