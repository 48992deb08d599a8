"""What every command starts from: the workspace, its graphs and its fits."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from secrets import randbelow
from typing import TYPE_CHECKING, Any

from doable.data.workspace import Workspace
from doable.decisions.audit import AuditTrail
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.models.fit import Fit
from doable.models.versions import Version
from doable.queries.population import Population
from doable.queries.question import Question
from doable.queries.statements import Outcome, Settings, pairs
from doable.workbench import sources

if TYPE_CHECKING:
    pass


class Bench:
    def __init__(self, workspace: Path | str | None = None) -> None:
        self.workspace = Workspace.locate(workspace)

    def _graph(self, domain: str) -> Graph:
        return sources.graph(self.workspace.graph_path(domain))

    def _version(self, domain: str) -> Version | None:
        return _remembered(Version.current(self.workspace.estimates(domain)))

    def _fit(self, domain: str) -> Fit:
        graph, version = self._graph(domain), self._version(domain)
        if version is None:
            raise InputError(f"There is no fitted model for {domain!r}. Run `doable fit {domain}`.")
        if version.is_stale(graph):
            stale = (
                f"The graph of {domain} has changed since its fit, and this rests on the "
                f"old one. Run `doable fit {domain}`."
            )
            return replace(version.fit, warnings=(stale,))
        return version.fit

    def _question(self, domain: str, outcome: str, given: Settings, seed: int) -> Question:
        fit = self._fit(domain)
        return Question(fit, Outcome.parse(fit.data, outcome), Population.of(fit.data, pairs(given)), seed)

    def _audit(self, kind: str, domain: str, body: dict[str, Any]) -> None:
        version = self._version(domain)
        AuditTrail(self.workspace.audit_path).append(
            kind, {"domain": domain, "posterior": version and version.reference, **body}
        )


@lru_cache(maxsize=16)
def _remembered(version: Version | None) -> Version | None:
    """The first of equal versions, which has its fit loaded already."""
    return version


def or_random(seed: int | None) -> int:
    return randbelow(2**31) if seed is None else seed
