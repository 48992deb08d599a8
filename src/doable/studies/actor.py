"""The actor: it drafts a spec from a plan, and applies the critic's changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from doable.errors import InputError
from doable.results import Result, Table
from doable.studies.critic import Critique
from doable.studies.findings import Findings, listed
from doable.studies.plan import Plan, column_named
from doable.studies.remedies import differences
from doable.studies.spec import Spec

if TYPE_CHECKING:
    from doable.studies.claude import Claude

type Ask = Callable[[str], str]
"""Puts a question to a person, and returns the answer."""


@dataclass(frozen=True, repr=False)
class Draft(Result):
    path: Path
    spec: dict[str, Any]
    notes: list[str]

    def blocks(self) -> Iterator[str | Table]:
        yield Table((), list(self.spec.items()))
        yield f"Wrote {self.path}. Read it, then run `doable study run {self.path} --output-dir DIR`."


@dataclass(frozen=True, repr=False)
class Revision(Result):
    path: Path | None
    """None if there was nothing to change."""
    spec: dict[str, Any]
    changes: list[str]
    reasons: list[str]

    def blocks(self) -> Iterator[str | Table]:
        yield from self.reasons
        yield from (f"Changed {change}." for change in self.changes)
        yield f"Wrote {self.path}" if self.path else "No remedy changes the spec, so none was written."


def draft(plan: Plan, ask: Ask | None, claude: "Claude | None") -> tuple[Spec, list[str]]:
    """A spec that the table can answer, and notes on it. Labelled lines outrank what a model reads."""
    from doable.data.tables import read_table
    from doable.studies.cohort import Cohort

    data_path = plan.data_path() or plan.file(_answer(ask, "data", "Which file holds the data?"))
    wanted = [plan.lines[key].strip("`") for key in ("treatment", "outcome") if key in plan.lines]
    table = read_table(data_path, wanted)
    columns = list(map(str, table.columns))
    if claude:
        from doable.studies.roles import read_plan

        ignored, settings = [], read_plan(claude, plan, table)
    else:
        ignored, settings = list(plan.ignored(columns)), plan.settings(columns)
    for key in ("treatment", "outcome"):
        if key not in settings:
            answer = _answer(ask, key, f"Which column is the {key}? The table has {listed(columns, 40)}.")
            settings[key] = column_named(answer, key, columns)
    spec = Spec.parse(settings | {"data_path": data_path}, str(plan.path))
    cohort = Cohort.of(table, spec)
    control = f"The control is {spec.treatment}={cohort.sample.treatment.cat.categories[0]}."
    kept_out = [f"{name} will be kept out: {why}." for name, why in cohort.excluded.items()]
    return spec, [control, *ignored, *kept_out, *cohort.notes, *cohort.warnings]


def _answer(ask: Ask | None, label: str, question: str) -> str:
    if ask and (answer := ask(question).strip()):
        return answer
    raise InputError(f"The plan names no {label}. {question} Add a line `{label.title()}: NAME` to the plan.")


def revise(spec: Spec, findings: Findings, critique: Critique, claude: "Claude | None") -> Revision:
    """The next spec, not yet written."""
    revised = spec.changed(critique.changes)
    reasons = [remedy.advice for remedy in critique.remedies]
    if claude and not critique.passes:
        from doable.studies.roles import propose

        revised, reason = propose(claude, revised, findings, critique)
        reasons.append(f"{claude.model}: {reason}")
    return Revision(None, revised.to_dict(), differences(spec, revised), reasons)
