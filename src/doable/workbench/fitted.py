"""Running a fit for a workspace, what it reports, and the files in `estimates/` that follow it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Self

from doable.arrays import Array
from doable.data.files import replace_text, writing
from doable.data.workspace import Workspace
from doable.errors import FitError, InputError
from doable.graph.schema import Graph
from doable.models import store
from doable.models.dataset import Dataset
from doable.models.fit import Fit
from doable.models.health import Health
from doable.models.versions import Version
from doable.nightly.history import History, Moved, knob_effects, moved
from doable.nightly.promotion import promote, prune, turn
from doable.nightly.sources import Stamps, lasting
from doable.results import UNLISTED, Result, Table
from doable.workbench import sources
from doable.workbench.progress import progress_bar

SUMMARY = "summary.txt"


@dataclass(frozen=True, repr=False)
class Fitted(Result):
    domain: str
    rows: int
    draws_kept: int
    seed: int
    min_ess: float
    max_rhat: float
    divergences: int
    posterior: Path | None
    """None for a fit that is only in memory."""
    nodes: dict[str, Health]
    missing: dict[str, int]
    """How many rows lack each node that some do."""
    noise: dict[str, str]
    """The noise law of each node that had a choice."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    fit: Fit = field(compare=False, metadata=UNLISTED)

    def blocks(self) -> Iterator[str | Table]:
        stored = f", and is stored as {self.posterior}" if self.posterior else ""
        yield f"Fitted {self.domain} on {self.rows:,} rows. It passed its checks{stored}."
        rows = [
            (
                name + (f" ({self.noise[name]})" if name in self.noise else ""),
                f"{h.rows:,}",
                self.missing.get(name, ""),
                h.imputed_rows or "",
                f"{h.min_ess:,.0f}",
                f"{h.max_rhat:.3f}",
            )
            for name, h in self.nodes.items()
        ]
        yield Table(("node", "rows used", "missing", "imputed", "least ESS", "R-hat"), rows)

    def _samples(self) -> Mapping[str, Array]:
        """Every parameter, named as ArviZ names it."""
        samples: dict[str, Array] = {}
        for mechanism in self.fit.mechanisms.values():
            for name, axes in mechanism.parameters(self.fit.data.groups):
                places = product(*(labels for _, labels in axes if len(labels) > 1))
                names = (f"{name}[{', '.join(map(str, place))}]" if place else name for place in places)
                samples.update(zip(names, self.fit.draws[name].reshape(self.fit.count, -1).T, strict=True))
        return samples

    @classmethod
    def of(cls, domain: str, source: Version | Fit) -> Self:
        fit, path = (source.fit, source.path.resolve()) if isinstance(source, Version) else (source, None)
        data, healths = fit.data, fit.health.values()
        missing = {
            name: int((data.exists(name, data.values) & ~data.observed(name)).sum()) for name in data.modelled
        }
        return cls(
            domain=domain,
            rows=data.length,
            draws_kept=fit.count,
            seed=fit.seed,
            min_ess=min(health.min_ess for health in healths),
            max_rhat=max(health.max_rhat for health in healths),
            divergences=sum(health.divergences for health in healths),
            posterior=path,
            nodes=fit.health,
            missing={name: count for name, count in missing.items() if count},
            noise={
                n: fit.mechanisms[n].family.law_name
                for n in data.modelled
                if len(getattr(data.families[n], "laws", ())) > 1 and not fit.graph.nodes[n].noise
            },
            notes=data.notes,
            warnings=tuple(dict.fromkeys(health.caveat for health in healths if health.caveat)),
            fit=fit,
        )


@dataclass(frozen=True)
class Effort:
    seed: int
    workers: int | None
    quiet: bool = False
    """No progress bar, as where several fits share a terminal."""


class TableStamp:
    """All that a domain's dataset depends on, if it comes from a table. Made before the table is read."""

    def __init__(self, workspace: Workspace, domain: str, graph: Graph, table: str | None) -> None:
        self._stamps, self._key = Stamps(workspace), f"table of {domain}"
        self._inputs = table and store.digest((self._stamps.of([table]), graph, workspace.config().timezone))

    def was_judged(self, version: Version) -> bool:
        return bool(self._inputs) and self._stamps.holds(self._key, f"{self._inputs} {version.sha256}")

    def note(self, version: Version) -> None:
        if self._inputs:
            self._stamps.note(self._key, f"{self._inputs} {version.sha256}")


def fit_domain(
    workspace: Workspace, domain: str, graph: Graph, data: "sources.Table | None", draws: int, effort: Effort
) -> Fitted:
    """From nothing."""
    table = lasting(data) if isinstance(data, Path | str) else None
    with turn(workspace, domain):
        stamp = TableStamp(workspace, domain, graph, table)
        dataset = sources.dataset(workspace, domain, graph, data)
        version = new_version(workspace, domain, dataset, table, draws, effort)
        result = Fitted.of(domain, version)
        try:
            stamp.note(version)
            with progress_bar("Estimating each knob's effect"):
                refresh_estimates(workspace, domain, version)
            prune(workspace, domain)
        except InputError as error:
            return replace(result, warnings=(*result.warnings, f"The fit is in use, but: {error}"))
    return result


def new_version(
    workspace: Workspace,
    domain: str,
    data: Dataset,
    table: str | None,
    draws: int,
    effort: Effort,
    last: Fit | None = None,
) -> Version:
    """Fit, store and promote. The caller has the domain's turn."""
    try:
        fit = sampled(domain, data, draws, effort, last)
    except FitError as error:
        raise FitError(f"{error} Nothing was stored, so the last good fit, if any, stays in use.") from None
    version = Version.add(replace(fit, table=table), workspace.estimates(domain))
    about = Fitted.of(domain, version).to_dict()
    promote(workspace, domain, version, about | {"data": fit.digest, "sampled": fit.sampled})
    return version


def sampled(name: str, data: Dataset, draws: int, effort: Effort, last: Fit | None = None) -> Fit:
    with progress_bar(f"Fitting {name}", at_first="loading and compiling", hidden=effort.quiet) as advance:
        from doable.models.fitting import fit_dataset

        return fit_dataset(
            data, draws=draws, seed=effort.seed, workers=effort.workers, progress=advance, last=last
        )


def refresh_estimates(workspace: Workspace, domain: str, version: Version) -> tuple[Moved, ...]:
    """Bring the summary and the history up to the fit in use, and say which effects that moved. The history
    is written last, so the next run makes up for one that was killed."""
    folder = workspace.estimates(domain)
    history = History.read(folder)
    if history.in_use == version.path.name and (folder / SUMMARY).exists():
        return ()
    effects, texts = knob_effects(version.fit, history.effects)
    with writing(folder):
        replace_text(folder / SUMMARY, "\n\n".join([repr(Fitted.of(domain, version)), *texts]) + "\n")
        history.using(version, effects).write(folder)
    return moved(history.effects, effects)
