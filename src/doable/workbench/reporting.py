"""The commands that write pages."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from doable.errors import InputError
from doable.results import Result, Table
from doable.workbench.bench import Bench

if TYPE_CHECKING:
    from doable.queries.hindsight.tracing import Trace
    from doable.studies.critic import Critique
    from doable.studies.findings import Findings
    from doable.studies.loop import Loop

    type StudySource = Path | str | Findings | Critique | Loop


@dataclass(frozen=True, repr=False)
class Report(Result):
    path: Path
    headline: tuple[str, ...] = ()
    """The page's first sentences."""
    masked: bool = False
    warnings: tuple[str, ...] = ()
    exit_code: int = 0

    def blocks(self) -> Iterator[str | Table]:
        yield from self.headline
        yield f"Wrote {self.path}{', with contacts masked' * self.masked}. Open it in a browser."


class Reporting(Bench):
    def report(
        self,
        domain: str | None = None,
        output: Path | str | None = None,
        *,
        trace: "Trace | str | None" = None,
        study: "StudySource | None" = None,
        mask: bool = False,
        replay: bool = False,
        seed: int = 0,
    ) -> Report:
        """Write one self-contained page: of a domain, of a trace (a result, an id on the audit trail, or
        `"latest"`), or of a study (its folder, or a result). `mask` hides contacts, and `replay` scores
        the model on the log's past, which fits it again."""
        from doable.reports import pages

        path = None if output is None else pages.destination(output)
        if study is not None and (trace is not None or domain is not None):
            raise InputError("A study's page stands alone. Drop the domain and --trace, or drop --study.")
        if replay and (trace is not None or study is not None):
            raise InputError("--replay scores a domain, not a trace or a study. Drop it.")
        if study is not None:
            return _study(study, path, mask=mask)
        if trace is not None:
            return _trace(self, trace, domain, path, mask=mask)
        from doable.workbench.publishing import Publisher

        domain, publisher = self._domain(domain), Publisher(self.workspace.root)
        page = publisher.page(domain, replay=replay, mask=mask, seed=seed)
        if path or mask:
            shared = publisher.shelf.folder / "masked" / f"{domain}.html"
            path = pages.write(path or shared, page.html(links_to_index=False))
        else:
            path = publisher.shelve(domain, page)
            publisher.index({})
        return Report(path, tuple(page.content.headline), mask, tuple(page.content.alerts))

    def report_index(self) -> Report:
        """Bring every fitted domain's page in the workspace up to date, and the index over them."""
        from doable.workbench.publishing import Publisher

        publisher = Publisher(self.workspace.require().root)
        failures = publisher.refresh(dict.fromkeys(self.workspace.graphs(), True), {})
        warnings = tuple(f"{domain}: {text}" for domain, text in failures.items())
        code = InputError.exit_code if failures else 0
        return Report(publisher.index(failures), warnings=warnings, exit_code=code)


def _trace(
    bench: Bench, trace: "Trace | str", domain: str | None, path: Path | None, *, mask: bool
) -> Report:
    from doable.reports import pages
    from doable.reports.activity import Traced
    from doable.reports.trace import html, masked

    if isinstance(trace, str):
        found = Traced.find(bench._trail(), trace, domain)
        trace, domain = found.trace, found.domain
        path = (
            path or bench.workspace.root / "reports" / ("masked" if mask else "traces") / f"{found.id}.html"
        )
    elif path is None:
        raise InputError("Say where the page goes, as in output='trace.html'.")
    graph = bench._graph(domain) if domain else None
    trace = masked(trace, graph) if mask else trace
    return Report(pages.write(path, html(trace, domain, graph, is_masked=mask)), (trace.verdict,), mask)


def _study(source: "StudySource", path: Path | None, *, mask: bool) -> Report:
    from doable.reports import pages
    from doable.reports.study import Study
    from doable.studies.findings import title

    study = Study.of(source)
    if not (path := path or (study.iteration and study.iteration / f"report{'.masked' * mask}.html")):
        raise InputError("Say where the page goes, as in output='study.html'.")
    study = study.masked() if mask else study
    headline = [
        f"{title(key)}: {each.effect}, {each.verdict}." for key, each in study.critique.estimands.items()
    ]
    return Report(pages.write(path, study.html(is_masked=mask)), tuple(headline), mask)
