"""The nightly job for one workspace. It is the same code in this process, in another and on a cluster."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

from doable.data.config import Source, bare_name
from doable.data.workspace import Workspace
from doable.errors import DoableError, InputError
from doable.models import store
from doable.models.versions import Pointer, Version
from doable.nightly.promotion import prune, turn
from doable.nightly.sources import SourceRead, read_again
from doable.nightly.summary import DomainRefit, WorkspaceRefit
from doable.workbench import sources
from doable.workbench.bench import DRAWS
from doable.workbench.fitted import Effort, TableStamp, new_version, refresh_estimates
from doable.workbench.publishing import Publisher

CRASH = 1

logger = logging.getLogger("doable")
_one_at_a_time = Lock()
"""A cluster's worker may have several threads, and compiled likelihoods cannot be shared between fits."""


@dataclass(frozen=True)
class Job:
    domains: tuple[str, ...]
    full: bool
    effort: Effort

    def __call__(self, root: Path) -> WorkspaceRefit:
        try:
            with _one_at_a_time:
                return self._run(Workspace(root))
        except Exception as error:
            return failed(root, error)

    def _run(self, workspace: Workspace) -> WorkspaceRefit:
        config = workspace.config()
        for domain in self.domains:
            workspace.graph_path(domain)
        read = tuple(_read(workspace, source) for source in config.sources)
        names = self.domains or (*config.domains, *config.tables, *workspace.graphs())
        done = tuple(self._attempt(workspace, domain) for domain in dict.fromkeys(names))
        done = _with_pages(workspace, done)
        codes = [InputError.exit_code for source in read if source.state == "failed"]
        code = max([0, *codes, *(domain.exit_code for domain in done)])
        return WorkspaceRefit(workspace.root, read, done, exit_code=code)

    def _attempt(self, workspace: Workspace, domain: str) -> DomainRefit:
        try:
            with turn(workspace, domain):
                return _publish(workspace, self._refit(workspace, domain))
        except Exception as error:
            text, code = _explained(error)
            return DomainRefit(domain, "failed", text, exit_code=code)

    def _refit(self, workspace: Workspace, domain: str) -> DomainRefit:
        config, pointer = workspace.config(), Pointer.read(workspace.estimates(domain))
        current, table = pointer.current, config.tables.get(domain)
        if table:
            table = str(workspace.place(table))
            if not Path(table).exists():
                raise InputError(f"Its table {table} is gone. Put it back, or fit another with --data.")
        elif current and not current.fit.data.actions:
            advice = f"Run `doable fit {domain} --data FILE`, or without --data to use the log."
            return DomainRefit(domain, "held", f"It was fitted on a table that is not registered. {advice}")
        elif bare_name(domain) not in workspace.log.counts():
            return DomainRefit(domain, "no data")
        elif not current and domain not in (*config.domains, *self.domains):
            return DomainRefit(
                domain, "held", f"Add it to `domains` in config.yaml, or run `doable fit {domain}`."
            )

        graph = sources.graph(workspace.graph_path(domain))
        stamp = TableStamp(workspace, domain, graph, table)
        if current and not self.full and stamp.was_judged(current):
            return DomainRefit(domain, "unchanged")

        from doable.models.encoding import TooLittle

        try:
            data = sources.dataset(workspace, domain, graph, table)
        except TooLittle as error:
            if current:
                raise
            return DomainRefit(domain, "no data", str(error))
        if current and not self.full:
            if (digest := store.digest(data)) == current.fit.digest:
                stamp.note(current)
                return DomainRefit(domain, "unchanged")
            if digest in pointer.declined:
                advice = "`doable refit --full` fits them again."
                return DomainRefit(
                    domain, "held", f"The fit of this data and graph was rolled back. {advice}"
                )

        last = current.fit if current and not self.full and current.is_intact() else None
        draws = current.fit.count if current else DRAWS
        version = new_version(workspace, domain, data, table, draws, self.effort, last)
        stamp.note(version)
        return _promoted(domain, version, pointer)


def _promoted(domain: str, version: Version, before: Pointer) -> DomainRefit:
    fit = version.fit
    return DomainRefit(
        domain,
        "refitted" if fit.sampled else "updated",
        f"{version.path.name} is in use, with {fit.data.length:,} rows of {fit.table or 'the log'}.",
        version.path,
        fit.sampled,
        {key: lineage.changed for key, lineage in fit.lineage.items() if key not in fit.sampled},
        warnings=("This ends the rollback. If its cause remains, roll back again.",) * bool(before.declined),
    )


def _publish(workspace: Workspace, done: DomainRefit) -> DomainRefit:
    """All that follows from the fit in use, new or not."""
    if (version := Version.current(workspace.estimates(done.domain))) is None:
        return done
    done = replace(done, posterior=version.path)
    try:
        done = replace(done, moved=refresh_estimates(workspace, done.domain, version))
        return replace(done, pruned=prune(workspace, done.domain))
    except InputError as error:
        return replace(done, warnings=(*done.warnings, str(error)), exit_code=error.exit_code)


def _with_pages(workspace: Workspace, done: tuple[DomainRefit, ...]) -> tuple[DomainRefit, ...]:
    """Pages come last, and one that fails is only a warning. Only a new fit is checked, since that loads
    PyMC."""
    publisher = Publisher(workspace.root)
    troubles = {
        each.domain: f"The last refit failed: {each.detail}" for each in done if each.state == "failed"
    }
    failures = publisher.refresh(
        {each.domain: each.state in ("refitted", "updated") for each in done}, troubles
    )
    try:
        publisher.index(troubles | failures)
    except Exception as error:
        logger.warning(f"The index of {workspace.root} could not be refreshed: {error}")
    return tuple(
        replace(each, warnings=(*each.warnings, failures[each.domain])) if each.domain in failures else each
        for each in done
    )


def _read(workspace: Workspace, source: Source) -> SourceRead:
    try:
        return read_again(workspace, source)
    except Exception as error:
        return SourceRead(source.paths, "failed", _explained(error)[0])


def failed(root: Path, error: BaseException) -> WorkspaceRefit:
    text, code = _explained(error)
    return WorkspaceRefit(root, error=text, exit_code=code)


def _explained(error: BaseException) -> tuple[str, int]:
    if isinstance(error, DoableError):
        return str(error), error.exit_code
    logger.warning("A refit stopped unexpectedly.", exc_info=error)
    return f"{type(error).__name__}: {error}", CRASH
