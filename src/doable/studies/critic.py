"""The critic: a verdict on each estimand, and the changes that might improve it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from doable.errors import InputError
from doable.results import Result, Table
from doable.studies.findings import Estimand, Findings, kind_of, listed, title
from doable.studies.remedies import Remedy, remedies
from doable.studies.rules import Check, checks
from doable.studies.spec import Spec

CRITIQUE_VERSION = 1

type Verdict = Literal["fully_satisfactory", "satisfactory_with_caveats", "not_satisfactory"]
VERDICTS: dict[str, Verdict] = {
    "pass": "fully_satisfactory",
    "warns": "satisfactory_with_caveats",
    "blocks": "not_satisfactory",
}
"""By grade, from mild to strict."""


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    effect: str
    checks: list[Check]


@dataclass(frozen=True)
class Disagreement:
    estimand: str
    rules: Verdict
    model: Verdict
    reason: str


@dataclass(frozen=True)
class Review:
    """What a language model added to the rules."""

    model: str
    summary: str
    next_steps: list[str]
    disagreements: list[Disagreement]


@dataclass(frozen=True, repr=False, kw_only=True)
class Critique(Result):
    version: int = CRITIQUE_VERSION
    verdict: Verdict
    """The strictest of the estimands' verdicts."""
    estimands: dict[str, Judgement]
    remedies: list[Remedy]
    changes: dict[str, Any] = field(default_factory=dict)
    """Those of all remedies, which `revise` applies."""
    review: Review | None = None
    report: str | None = None

    @property
    def passes(self) -> bool:
        return self.verdict == "fully_satisfactory"

    def blocks(self) -> Iterator[str | Table]:
        rows = [(title(key), each.effect, each.verdict) for key, each in self.estimands.items()]
        yield Table(("estimand", "effect", "verdict"), rows)
        for key, each in self.estimands.items():
            yield from (
                f"{title(key)}, {c.name} {c.grade}: {c.detail}" for c in each.checks if c.grade != "pass"
            )
        if self.review:
            yield f"{self.review.model}: {self.review.summary}"
        yield from (f"Next: {remedy.advice}" for remedy in self.remedies)
        if self.report:
            yield f"The report is {self.report}"


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(VERDICTS.values()).index)


def judge(findings: Findings, spec: Spec) -> Critique:
    """By rule. `spec` is what was asked for, which the findings must match."""
    mismatches = list(_mismatches(findings, spec))
    further = [f"{kind}[{arm}]" for arm in list(findings.arms)[2:] for kind in spec.estimands]
    extra = [key for key in findings.estimands if kind_of(key) in spec.estimands]
    estimands = {key: findings.estimands.get(key, Estimand()) for key in (*spec.estimands, *further, *extra)}
    graded = {key: list(checks(estimand, findings, mismatches)) for key, estimand in estimands.items()}
    judgements = {
        key: Judgement(strictest(VERDICTS[check.grade] for check in own), str(estimands[key]), own)
        for key, own in graded.items()
    }
    advice = list(remedies(spec, findings, graded))
    return Critique(
        verdict=strictest(each.verdict for each in judgements.values()),
        estimands=judgements,
        remedies=advice,
        changes={key: value for remedy in advice for key, value in remedy.changes.items()},
    )


def _mismatches(findings: Findings, spec: Spec) -> Iterator[str]:
    asked = spec.to_dict()
    try:
        answered = Spec.parse(findings.spec, "").to_dict()  # a template need not spell out the defaults
    except InputError:
        answered = findings.spec
    if differing := [key for key in asked | answered if asked.get(key) != answered.get(key)]:
        yield f"The results are for another spec, which differs in {', '.join(differing)}."
        return
    barred = {spec.treatment, spec.outcome, *spec.post_treatment, *spec.exclude}
    if used := [name for name in findings.covariates if name in barred]:
        yield f"The results adjust for {listed(used)}, which the spec keeps out."
    placebos = [each.diagnostics.placebo for each in findings.estimands.values()]
    if spec.placebo_outcome and any(placebo and placebo.outcome is None for placebo in placebos):
        yield f"The results have no placebo test of {spec.placebo_outcome}."
