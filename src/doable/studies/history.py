"""Every iteration of a study, so that no attempt goes unreported."""

from dataclasses import dataclass, field
from pathlib import Path

from doable.errors import InputError
from doable.results import Table
from doable.studies.critic import CRITIQUE_VERSION, Critique, judge
from doable.studies.findings import title
from doable.studies.iterations import CRITIQUE, SPEC, iterations, read_json
from doable.studies.remedies import differences
from doable.studies.runner import read_findings
from doable.studies.spec import Spec


@dataclass(frozen=True)
class Attempt:
    iteration: str
    verdict: str
    changes: list[str] = field(default_factory=list)
    """To the spec of the iteration before."""
    estimands: dict[str, str] = field(default_factory=dict)


def critique_of(iteration: Path) -> Critique:
    """The one that was written, or else the rules'."""
    if (iteration / CRITIQUE).is_file():
        return read_json(iteration / CRITIQUE, Critique, CRITIQUE_VERSION)
    return judge(read_findings(iteration), Spec.load(iteration / SPEC))


def history(folder: Path) -> list[Attempt]:
    attempts: list[Attempt] = []
    earlier = None
    for iteration in iterations(folder):
        changes = []
        try:
            spec = Spec.load(iteration / SPEC)
            changes, earlier = differences(earlier or spec, spec), spec
            critique = critique_of(iteration)
        except InputError:
            attempts.append(Attempt(iteration.name, "failed", changes))
            continue
        found = {key: f"{each.effect}, {each.verdict}" for key, each in critique.estimands.items()}
        attempts.append(Attempt(iteration.name, critique.verdict, changes, found))
    return attempts


def as_table(attempts: list[Attempt]) -> Table:
    rows = [
        (
            each.iteration,
            "; ".join(each.changes) or None,
            "; ".join(f"{title(key)} {found}" for key, found in each.estimands.items()) or each.verdict,
        )
        for each in attempts
    ]
    return Table(("iteration", "what changed", "result"), rows)
