"""What Claude does in each role: what it is shown, what it may answer, and how far that counts.

It sees the plan, the table's schema and summaries, and never a row.
"""

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict

from doable.errors import InputError, did_you_mean
from doable.results import plain
from doable.studies.claude import Claude
from doable.studies.critic import Critique, Disagreement, Review, strictest
from doable.studies.findings import Findings
from doable.studies.plan import Plan
from doable.studies.remedies import HIGHEST_THRESHOLD
from doable.studies.spec import COLUMNS, ONE_COLUMN, PATHS, Spec

if TYPE_CHECKING:
    import pandas as pd

COMMON = 5
"""A level is shown only if this many rows share it."""


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_max_length=4000)


class Reading(Answer):
    """The keys of a spec that a model may set. No path is among them, so it cannot choose what runs."""

    treatment: str | None
    outcome: str | None
    question: str | None = None
    control: str | None = None
    event: str | None = None
    covariates: list[str] | None = None
    priority_covariates: list[str] = []
    spare_covariates: list[str] = []
    post_treatment: list[str] = []
    exclude: list[str] = []
    categorical: list[str] = []
    subgroups: list[str] = []
    placebo_outcome: str | None = None
    group: str | None = None
    estimate_ate: bool = True
    estimate_att: bool = True
    estimate_ato: bool = True
    ato_threshold: float = 0.1
    population_intervals: bool = False


class Opinion(Answer):
    estimand: str
    verdict: Literal["fully_satisfactory", "satisfactory_with_caveats", "not_satisfactory"]
    reason: str


class Assessment(Answer):
    summary: str
    verdicts: list[Opinion]
    next_steps: list[str] = []


class Proposal(Answer):
    reason: str
    add_covariates: list[str] = []
    add_priority_covariates: list[str] = []
    ato_threshold: float | None = None


def read_plan(claude: Claude, plan: Plan, table: "pd.DataFrame") -> dict[str, Any]:
    """The spec's keys. Treatment or outcome is absent if the plan does not give it.

    Only faults of form go back to the model. One that the cells reveal may quote a cell.
    """
    columns = list(map(str, table.columns))
    _refuse_row_as_header(table)
    labelled = plan.settings(columns, lenient=True)  # prose after a label is the model's to read
    wanted = {*labelled.get("covariates", ()), *labelled.get("priority_covariates", ())}

    def accept(reading: Reading) -> dict[str, Any]:
        read = reading.model_dump(exclude_none=True)
        names = [read[key] for key in ONE_COLUMN if key in read] + [
            n for k in COLUMNS for n in read.get(k, ())
        ]
        for name in names:
            if name not in columns:
                raise InputError(f"{name!r} is not a column. {did_you_mean(name, columns)}")
        if "graph" in labelled:
            read |= {"covariates": None, "spare_covariates": []}
        for key in ("exclude", "post_treatment"):
            read[key] = [name for name in read[key] if name not in wanted]
        settings = read | labelled
        if "treatment" in settings and "outcome" in settings:
            Spec.parse(settings, "The spec")
        return settings

    material = {"plan": plan.text, "rows": len(table), "columns": [_summary(table[name]) for name in columns]}
    task = "You are the actor. Turn the plan into a spec."
    return claude.ask(task, ["writing-specs", "running-notebooks"], material, Reading, accept)


def _refuse_row_as_header(table: "pd.DataFrame") -> None:
    """A file without a header would pass its first row off as the schema."""
    like_cells = [
        name
        for name, cells in table.items()
        if re.fullmatch(r"[\d\W]+", str(name)) or (cells.astype("str") == name).any()
    ]
    if len(like_cells) >= len(table.columns) / 2:
        raise InputError("The table's header looks like a row, so it is not sent. Give the columns names.")


def _summary(cells: "pd.Series") -> dict[str, Any]:
    from doable.studies.variables import FEW_LEVELS, covariate

    counts = cells.dropna().astype("str").value_counts()
    summary: dict[str, Any] = {"name": cells.name, "distinct": len(counts)}
    if len(counts) <= FEW_LEVELS:
        summary["levels"] = {str(level)[:60]: int(n) for level, n in counts.items() if n >= COMMON}
    with suppress(InputError):
        values = covariate(cells)
        summary |= {
            "type": "number" if values.dtype == float else "text",
            "missing": int(values.isna().sum()),
        }
        if values.dtype == float and len(counts) > FEW_LEVELS:
            summary |= {"mean": float(f"{values.mean():.3g}"), "sd": float(f"{values.std():.3g}")}
    return summary


def review(claude: Claude, findings: Findings, critique: Critique) -> Critique:
    """The model can make a verdict stricter, and never milder. Either way a disagreement is recorded."""

    def accept(assessment: Assessment) -> Critique:
        if sorted(each.estimand for each in assessment.verdicts) != sorted(critique.estimands):
            raise InputError(f"give one verdict for each of {list(critique.estimands)}.")
        judged, disagreements = dict(critique.estimands), []
        for opinion in assessment.verdicts:
            rules = judged[opinion.estimand]
            if opinion.verdict != rules.verdict:
                disagreements.append(
                    Disagreement(opinion.estimand, rules.verdict, opinion.verdict, opinion.reason)
                )
                judged[opinion.estimand] = replace(rules, verdict=strictest([rules.verdict, opinion.verdict]))
        return replace(
            critique,
            verdict=strictest(each.verdict for each in judged.values()),
            estimands=judged,
            review=Review(claude.model, assessment.summary, assessment.next_steps, disagreements),
        )

    common = {
        key: replace(each, subgroups=[part for part in each.subgroups if part.rows >= COMMON])
        for key, each in findings.estimands.items()
    }
    results = replace(findings, spec=_without_paths(findings.spec), estimands=common).to_dict()
    material = {
        "results": results,
        "rules": {"estimands": plain(critique.estimands), "remedies": plain(critique.remedies)},
    }
    skills = ["writing-reports", "suggesting-remedies", "running-notebooks", "changing-notebooks"]
    return claude.ask("You are the critic. Review the results.", skills, material, Assessment, accept)


def propose(claude: Claude, spec: Spec, findings: Findings, critique: Critique) -> tuple[Spec, str]:
    """Changes beyond the rules' own. The model is shown no effect, so it cannot steer toward one."""
    spare = [
        name for name in spec.spare_covariates if spec.covariates is not None and name not in spec.covariates
    ]
    priority = spec.priority_covariates or findings.priority_covariates

    def accept(proposal: Proposal) -> tuple[Spec, str]:
        changes: dict[str, Any] = {}
        for key, names, allowed, present in (
            ("covariates", proposal.add_covariates, spare, spec.covariates or ()),
            ("priority_covariates", proposal.add_priority_covariates, findings.covariates, priority),
        ):
            if barred := [name for name in names if name not in (*allowed, *present)]:
                raise InputError(f"{barred[0]!r} may not join {key}. {did_you_mean(barred[0], allowed)}")
            if set(names) - set(present):
                changes[key] = list(dict.fromkeys([*present, *names]))
        if (threshold := proposal.ato_threshold) not in (None, spec.ato_threshold):
            if not 0 < (threshold or 0) <= HIGHEST_THRESHOLD:
                raise InputError(f"ato_threshold must lie above 0 and up to {HIGHEST_THRESHOLD}.")
            changes |= {"ato_threshold": threshold, "estimate_ato": True}
        return spec.changed(changes), proposal.reason

    material = {
        "spec": _without_paths(spec.to_dict()),
        "may_add_covariates": spare,
        "covariates": findings.covariates,
        "grades": {key: {c.name: c.grade for c in each.checks} for key, each in critique.estimands.items()},
        "diagnostics": {
            key: {"balance": plain(each.diagnostics.balance), "overlap": plain(each.diagnostics.overlap)}
            for key, each in findings.estimands.items()
        },
        "remedies_applied": plain(critique.remedies),
    }
    task = "You are the actor. The rules' remedies are already in the spec. Propose further changes, or none."
    return claude.ask(task, ["suggesting-remedies", "writing-specs"], material, Proposal, accept)


def _without_paths(spec: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in spec.items() if key not in PATHS}
