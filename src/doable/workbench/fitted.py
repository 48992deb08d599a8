"""Running a fit for a workspace, and what it reports."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from doable.data.files import replace_text
from doable.data.workspace import Workspace
from doable.decisions.audit import AuditTrail
from doable.errors import FitError, InputError
from doable.models.dataset import Dataset
from doable.models.fit import Fit
from doable.models.health import Health
from doable.models.versions import Version
from doable.queries.effects import Comparison, effect
from doable.queries.population import Population
from doable.queries.question import Question
from doable.queries.statements import Outcome
from doable.results import LEVEL, Result, Table
from doable.workbench import arguments
from doable.workbench.progress import progress_bar

SUMMARY = "summary.txt"
SUMMARY_DRAWS = 400


@dataclass(frozen=True, repr=False)
class Fitted(Result):
    domain: str
    rows: int
    draws_kept: int
    seed: int
    min_ess: float
    max_rhat: float
    divergences: int
    posterior: Path
    nodes: dict[str, Health]
    missing: dict[str, int]
    """How many rows lack each node that some do."""
    noise: dict[str, str]
    """The noise law of each node that had a choice."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def blocks(self) -> Iterator[str | Table]:
        yield (
            f"Fitted {self.domain} on {self.rows:,} rows. "
            f"It passed its checks, and is stored as {self.posterior}."
        )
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


def fit_domain(
    workspace: Workspace, domain: str, data: Dataset, *, draws: int, seed: int, workers: int | None
) -> Fitted:
    folder = workspace.estimates(domain)
    with progress_bar(f"Fitting {domain}") as advance:
        from doable.models.fitting import fit_dataset

        try:
            fit = fit_dataset(data, draws=draws, seed=seed, workers=workers, progress=advance)
        except FitError as error:
            raise FitError(
                f"{error} Nothing was stored, so the last good fit, if any, stays in use."
            ) from None
        version = Version.promote(fit, folder)
        healths = fit.health.values()
        missing = {
            name: int((data.exists(name, data.values) & ~data.observed(name)).sum()) for name in data.modelled
        }
        result = Fitted(
            domain=domain,
            rows=data.length,
            draws_kept=fit.count,
            seed=seed,
            min_ess=min(health.min_ess for health in healths),
            max_rhat=max(health.max_rhat for health in healths),
            divergences=sum(health.divergences for health in healths),
            posterior=version.path.resolve(),
            nodes=fit.health,
            missing={name: count for name, count in missing.items() if count},
            noise={
                n: fit.mechanisms[n].family.law_name
                for n in data.modelled
                if len(data.families[n].candidates) > 1
            },
            notes=data.notes,
            warnings=tuple(dict.fromkeys(health.caveat for health in healths if health.caveat)),
        )
        AuditTrail(workspace.audit_path).append("fit", {**result.to_dict(), "posterior": version.reference})
        replace_text(folder / SUMMARY, "\n\n".join([repr(result), *_knob_effects(fit)]) + "\n")
    return result


def _knob_effects(fit: Fit) -> Iterator[str]:
    """Each knob's effect on each outcome that the utility weighs."""
    data, quick = fit.data, replace(fit, count=min(fit.count, SUMMARY_DRAWS))
    for text in data.declared.utility:
        try:
            question = Question(quick, Outcome.parse(data, text), Population.of(data), 0)
        except InputError as error:
            yield f"{text}: {error}"
            continue
        for knob in (
            name
            for name in data.modelled
            if fit.graph.nodes[name].knob and name in fit.graph.ancestors([question.outcome.name])
        ):
            try:
                yield repr(
                    effect(
                        question, Comparison(arguments.arms(data, [knob], None), {}, False, (), None, LEVEL)
                    )
                )
            except InputError as error:
                yield f"{knob}: {error}"
