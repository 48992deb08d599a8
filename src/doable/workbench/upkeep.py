"""The commands that keep fits current."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from doable.data.workspace import Workspace
from doable.errors import InputError
from doable.workbench.bench import Bench, or_random

if TYPE_CHECKING:
    from doable.nightly.history import Moved
    from doable.nightly.schedule import Schedule
    from doable.nightly.summary import Refit, Rollback

type Paths = Path | str | Sequence[Path | str]


class Upkeep(Bench):
    def refit(
        self,
        *workspaces: Paths,
        domains: str | Sequence[str] = (),
        full: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        seed: int | None = None,
    ) -> "Refit":
        """Read the sources that changed, and sample the nodes that changed enough, or with `full` all. It
        covers this workspace, or else those given. A failure is reported, with an `exit_code`, not raised."""
        from doable.nightly.summary import Refit
        from doable.workbench import arguments
        from doable.workbench.fitted import Effort
        from doable.workbench.refitting import Job, failed

        if scheduler and workers:
            raise InputError(
                "--workers counts local processes, and a cluster has its own. Drop one of the two."
            )
        roots = self._roots(workspaces)
        alone = len(roots) == 1 and not scheduler
        effort = Effort(or_random(seed), workers if alone else 1, quiet=not alone)
        job = Job(tuple(arguments.listed(domains)), full, effort)
        if alone:
            if not roots[0].exists() and roots[0].name in self.workspace.graphs():
                raise InputError(f"{roots[0].name} is not a workspace. Write --domain {roots[0].name}.")
            done = [job(Workspace(roots[0]).require().root)]
        else:
            from doable.nightly.fleet import run_each

            ends = zip(roots, run_each(job, roots, scheduler=scheduler, workers=workers), strict=True)
            done = [failed(root, end) if isinstance(end, BaseException) else end for root, end in ends]
        return Refit(tuple(done), max(each.exit_code for each in done))

    def rollback(self, domain: str | None = None) -> "Rollback":
        """Put the fit before this one back in use."""
        from doable.nightly.promotion import roll_back, turn
        from doable.nightly.summary import Rollback
        from doable.workbench.fitted import refresh_estimates

        domain = self._domain(domain)
        path = self.workspace.graph_path(domain)
        with turn(self.workspace, domain):
            withdrawn, restored = roll_back(self.workspace, domain)
            moved: tuple[Moved, ...] = ()
            warnings = []
            try:
                moved = refresh_estimates(self.workspace, domain, restored)
                if restored.is_stale(self._graph(domain)):
                    warnings.append(
                        f"It rests on an earlier graph, so `decide` escalates. Restore {path} too."
                    )
            except InputError as error:
                warnings.append(str(error))
        return Rollback(domain, restored.path.resolve(), withdrawn.path.resolve(), moved, tuple(warnings))

    def schedule(
        self, *workspaces: Paths, at: str = "03:00", format: str = "cron", scheduler: str | None = None
    ) -> "Schedule":
        """A cron line, or a systemd service and timer, that runs `refit` every night."""
        from doable.nightly.schedule import schedule

        roots = [Workspace(root).require().root for root in self._roots(workspaces)]
        return schedule(roots, at=at, format=format, scheduler=scheduler)

    def _roots(self, workspaces: Sequence[Paths]) -> list[Path]:
        """In full, since the job runs from another folder."""
        from doable.workbench import arguments

        given = [Path(path).expanduser() for each in workspaces for path in arguments.listed(each)]
        if workspaces and not given:
            raise InputError("The list of workspaces is empty. Name at least one.")
        return list(dict.fromkeys(root.resolve() for root in given or [self.workspace.root]))
