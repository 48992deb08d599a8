"""What every command starts from: the workspace, its graphs and its fits."""

import shlex
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from secrets import randbelow
from typing import TYPE_CHECKING

from doable.data.workspace import Workspace
from doable.decisions.audit import AuditTrail
from doable.errors import InputError
from doable.graph.schema import Graph

if TYPE_CHECKING:
    from doable.models.fit import Fit
    from doable.models.versions import Version

DRAWS = 2000


class Bench:
    """It holds no state but the workspace's path, and fits never change, so threads may share it."""

    def __init__(self, workspace: Path | str | None = None) -> None:
        self.workspace = Workspace.locate(workspace)

    def _domain(self, domain: str | None) -> str:
        """The domain named, or else the only one that has a fit."""
        if domain is not None:
            return domain
        fitted = [name for name in self.workspace.require().graphs() if self._version(name)]
        if len(fitted) == 1:
            return fitted[0]
        if not fitted:
            raise InputError("No domain has a fit yet. Run `doable status` for the next step.")
        raise InputError(f"Several domains have a fit, so name one: {', '.join(fitted)}.")

    def _graph(self, domain: str) -> Graph:
        return load_graph(self.workspace.graph_path(domain))

    def _trail(self) -> AuditTrail:
        return AuditTrail(self.workspace.require().audit_path)

    def _version(self, domain: str) -> "Version | None":
        from doable.models.versions import Version

        return _remembered(Version.current(self.workspace.estimates(domain)))

    def _fit(self, domain: str) -> "Fit":
        return self._in_use(domain)[0]

    def _in_use(self, domain: str) -> "tuple[Fit, Version]":
        """From one look, so that an answer is never credited to a fit that was promoted meanwhile."""
        graph, version = self._graph(domain), self._version(domain)
        if version is None:
            raise InputError(f"There is no fitted model for {domain!r}. Run `doable fit {domain}`.")
        if version.is_stale(graph):
            stale = (
                f"The graph of {domain} has changed since its fit, and this rests on the "
                f"old one. Run `{fit_command(domain, version.fit.table)}`."
            )
            return replace(version.fit, warnings=(stale,)), version
        return version.fit, version


def load_graph(path: Path) -> Graph:
    return _parsed(path, path.read_bytes() if path.is_file() and path.stat().st_size < 10**6 else None)


@lru_cache(maxsize=16)
def _parsed(path: Path, content: bytes | None) -> Graph:
    """Parsed again only when the file's content changes."""
    return Graph.load(path)


@lru_cache(maxsize=16)
def _remembered(version: "Version | None") -> "Version | None":
    """The first of equal versions, which has its fit loaded already."""
    return version


def fit_command(domain: str, table: str | None) -> str:
    return shlex.join(["doable", "fit", domain, *(["--data", table] if table else [])])


def or_random(seed: int | None) -> int:
    return randbelow(2**31) if seed is None else seed
