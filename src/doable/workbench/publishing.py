"""Gathers a domain's page from its workspace, and keeps the workspace's own pages current."""

from collections.abc import Callable, Mapping
from importlib.metadata import version as installed
from pathlib import Path
from typing import TYPE_CHECKING

from doable.data.config import bare_name
from doable.errors import DoableError, InputError
from doable.models import store
from doable.models.versions import Version
from doable.nightly.history import HISTORY, History
from doable.reports import pages
from doable.reports.index import Card, Shelf
from doable.results import Estimate
from doable.workbench.bench import Bench

if TYPE_CHECKING:
    from doable.decisions.scoring import DomainScore
    from doable.reports.diagnostics import Checked, Course
    from doable.reports.domain import DomainPage

FITS_SHOWN = 30


class Publisher(Bench):
    @property
    def shelf(self) -> Shelf:
        return Shelf(self.workspace.root / "reports")

    def page(
        self,
        domain: str,
        *,
        may_check: bool = True,
        replay: bool = False,
        mask: bool = False,
        seed: int = 0,
        trouble: str = "",
    ) -> "DomainPage":
        """A part that cannot be read is left out, and the page says so."""
        from doable.reports.activity import Activity
        from doable.reports.domain import DomainPage, Evidence

        version, troubles = self._in_use(domain)[1], [trouble] if trouble else []

        def attempt[T](what: str, read: Callable[[], T], otherwise: T) -> T:
            try:
                return read()
            except InputError as error:  # it may quote a damaged line, which no mask would know
                troubles.append(
                    f"This page lacks {what}. {'Write it unmasked to see why.' if mask else error}"
                )
                return otherwise

        evidence = Evidence(
            activity=attempt("the decisions", lambda: Activity.of(self._trail(), domain), Activity()),
            score=attempt("the calibration", lambda: self._score(domain, replay, seed), None),
            courses=attempt("the earlier fits", lambda: self._courses(domain, version), ()),
            checked=attempt("the graph's checks", lambda: self._checked(domain, version, may_check), None),
            pending=attempt("the log", lambda: self._pending(domain), 0) if version.fit.data.actions else 0,
            troubles=tuple(troubles),
        )
        return DomainPage.of(domain, version, self._graph(domain), evidence, mask=mask, seed=seed)

    def shelve(self, domain: str, page: "DomainPage", stamp: str = "") -> Path:
        path = pages.write(self.shelf.page(domain), page.html(links_to_index=True))
        self.shelf.keep(domain, page.card(), stamp)
        return path

    def refresh(self, may_check: Mapping[str, bool], troubles: Mapping[str, str]) -> dict[str, str]:
        """Rewrite each of these domains' pages that is out of date, and the index. Checking a graph loads
        PyMC. Nothing is raised: it returns why any page could not be written."""
        failures = {}
        for domain, checks in may_check.items():
            try:
                self._refresh(domain, checks, troubles.get(domain, ""))
            except Exception as error:
                failures[domain] = f"Its page could not be refreshed: {_explained(error)}"
        return failures

    def index(self, failures: Mapping[str, str]) -> Path:
        fitted, failures = {}, dict(failures)
        for domain in self.workspace.graphs():
            try:
                version = self._version(domain)
            except InputError as error:
                version, failures[domain] = None, str(error)
            fitted[domain] = version.created if version else None
        return self.shelf.write_index(fitted, failures)

    def _refresh(self, domain: str, may_check: bool, trouble: str) -> None:
        if (version := self._version(domain)) is None:
            return
        workspace = self.workspace
        history = workspace.estimates(domain) / HISTORY
        read = (workspace.graph_path(domain), workspace.audit_path, workspace.log.path, history)
        states = [(path.stat().st_size, path.stat().st_mtime_ns) for path in read if path.exists()]
        stamp = store.digest(repr((version.sha256, states, trouble, installed("doable"))))
        card = self.shelf.recall(domain, Card, stamp)
        if not card or not self.shelf.page(domain).is_file() or (may_check and not card.check):
            self.shelve(domain, self.page(domain, may_check=may_check, trouble=trouble), stamp)

    def _checked(self, domain: str, version: Version, may_check: bool) -> "Checked | None":
        from pydantic import TypeAdapter

        from doable.reports.diagnostics import Checked

        sampling = store.digest(version.fit.health)  # the same while refits keep every node
        if (kept := self.shelf.recall(domain, Checked, sampling)) or not may_check:
            return kept
        from doable.checks.verdict import check

        found = TypeAdapter(Checked).validate_python(check(version.fit, 0).to_dict())
        try:
            return self.shelf.keep(domain, found, sampling)
        except InputError:  # a workspace that can only be read still gets its page
            return found

    def _pending(self, domain: str) -> int:
        return self.workspace.log.counts().get(bare_name(domain), (0, 0))[1]

    def _score(self, domain: str, replay: bool, seed: int) -> "DomainScore | None":
        from doable.workbench.auditing import Auditing

        auditing = Auditing(self.workspace.root)
        if not replay and not auditing.audit_list(domain, kind="decision", limit=1).entries:
            return None  # which spares reading the log
        return next(iter(auditing.score(domain, replay=replay, seed=seed).domains), None)

    def _courses(self, domain: str, version: Version) -> "tuple[Course, ...]":
        import numpy as np

        from doable.queries.statements import Outcome
        from doable.reports.diagnostics import Course

        fits = History.read(self.workspace.estimates(domain)).fits[-FITS_SHOWN:]
        place = next((place for place, fit in enumerate(fits) if fit.sha256 == version.sha256), None)
        if len(fits) < 2:
            return ()
        courses: dict[tuple[str, str], Course] = {}
        for now in fits[-1 if place is None else place].effects:
            quantity = str(Outcome.parse(version.fit.data, now.outcome))
            blank = Course(now.knob, quantity, tuple(fit.created for fit in fits), {}, place)
            courses.setdefault((now.knob, now.outcome), blank).contrasts[now.value, now.versus] = {
                number: Estimate(e.mean, e.sd, e.lower, e.upper, np.empty(0))
                for number, fit in enumerate(fits)
                for e in fit.effects
                if e.contrast == now.contrast
            }
        return tuple(courses.values())


def _explained(error: Exception) -> str:
    return str(error) if isinstance(error, DoableError) else f"{type(error).__name__}: {error}"
