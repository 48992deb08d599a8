"""What to change after a failed check. Remedies look at grades and never at the size of an effect."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from doable.results import shown
from doable.studies.findings import MEANINGS, Findings, kind_of, listed
from doable.studies.rules import Check
from doable.studies.spec import Spec

THRESHOLD_STEP = 0.05
HIGHEST_THRESHOLD = 0.25


@dataclass(frozen=True)
class Remedy:
    check: str
    advice: str
    changes: dict[str, Any] = field(default_factory=dict)
    """New values for keys of the spec. Empty where only a person can help."""
    changes_estimand: bool = False


def remedies(spec: Spec, findings: Findings, checks: Mapping[str, list[Check]]) -> Iterator[Remedy]:
    def failing(name: str, *grades: str) -> list[str]:
        marked = (key for key in checks if any(c.name == name and c.grade in grades for c in checks[key]))
        return list(dict.fromkeys(map(kind_of, marked)))

    emptied = [key for key, estimand in findings.estimands.items() if estimand.reason]
    if set(failing("integrity", "blocks")) - set(map(kind_of, emptied)):
        yield Remedy("integrity", "Do not use these results. Remove the cause, and run the spec again.")
        return
    if failing("data", "warns"):
        yield Remedy("data", " ".join(findings.warnings))
    if failing("placebo", "warns"):
        yield (remedy := _for_placebo(spec, findings))
        if remedy.changes:
            return  # more covariates come first, and change balance and overlap too
    blocked = list(dict.fromkeys([*failing("balance", "blocks"), *failing("overlap", "blocks")]))
    if set(failing("overlap", "blocks")) - {"ato"}:
        yield Remedy(
            "overlap",
            "The covariates give the treatment away, so this data cannot tell its effect from theirs. If one "
            "of them only records the treatment, list it under post_treatment. Otherwise run an experiment.",
        )
    elif emptied:
        yield _for_empty_ato(spec, findings)
    elif blocked:
        yield _for_imbalance(spec, blocked)
    elif thin := failing("overlap", "warns"):
        yield _for_thin_overlap(spec, thin)


def _for_placebo(spec: Spec, findings: Findings) -> Remedy:
    if spec.placebo_outcome is None:
        return Remedy("placebo", "A permuted treatment shows an effect, so distrust the intervals.")
    failed = "The placebo failed, which points to confounding that is left."
    if spec.graph:
        return Remedy("placebo", f"{failed} The graph may lack a confounder, and the data may not suffice.")
    barred = {*(spec.covariates or ()), *spec.post_treatment, *spec.exclude}
    spare = [name for name in (*spec.spare_covariates, spec.placebo_outcome) if name not in barred]
    if spec.covariates is not None and spare:
        added = list(dict.fromkeys(spare))
        return Remedy(
            "placebo",
            f"{failed} Add {listed(added)} to the covariates.",
            {"covariates": [*spec.covariates, *added]},
        )
    more = (
        f"Add more covariates: those of {listed(findings.unused)} that were settled before the treatment. "
        "Failing that,"
        if findings.unused
        else "The table has no more covariates to add, so"
    )
    return Remedy(
        "placebo",
        f"{failed} {more} the data may not suffice for this question.",
    )


def _for_empty_ato(spec: Spec, findings: Findings) -> Remedy:
    rarest = min(findings.arms.values(), default=0) / max(sum(findings.arms.values()), 1)
    lower = float(f"{rarest / 3:.1g}")
    if not 0 < lower < spec.ato_threshold <= Spec.model_fields["ato_threshold"].default:
        return Remedy("overlap", "Too few rows could have had either arm. The data may not suffice.")
    return Remedy(
        "overlap",
        f"One arm is so rare that trimming leaves too few rows. Lower ato_threshold to {lower}. This changes "
        "the estimand: the ATO then covers more rows.",
        {"ato_threshold": lower},
        changes_estimand=True,
    )


def _for_imbalance(spec: Spec, blocked: list[str]) -> Remedy:
    changes: dict[str, Any] = {f"estimate_{kind}": False for kind in blocked if kind != "ato"}
    if "ato" in blocked:
        if spec.ato_threshold >= HIGHEST_THRESHOLD:
            return Remedy("balance", "Even the trimmed arms differ too much. The data may not suffice.")
        changes["ato_threshold"] = min(round(spec.ato_threshold + THRESHOLD_STEP, 6), HIGHEST_THRESHOLD)
    if not spec.estimate_ato:
        changes["estimate_ato"] = True
    return Remedy(
        "balance",
        f"Weights cannot make the arms alike for the {_named(blocked)}. Trim by propensity: set "
        f"{shown(changes)}. This changes the estimand to the ATO, {MEANINGS['ato']}.",
        changes,
        changes_estimand=True,
    )


def _for_thin_overlap(spec: Spec, thin: list[str]) -> Remedy:
    return Remedy(
        "overlap",
        f"The {_named(thin)} leans on the model where an arm has few rows. Trimming by propensity avoids "
        f"that, but changes the estimand to the ATO, {MEANINGS['ato']}."
        + ("" if spec.estimate_ato else " Set estimate_ato=true to see it."),
        {} if spec.estimate_ato else {"estimate_ato": True},
        changes_estimand=True,
    )


def _named(kinds: list[str]) -> str:
    return " and the ".join(kind.upper() for kind in kinds)


def differences(old: Spec, new: Spec) -> list[str]:
    """What a revision changed, whoever made it. A change of estimand is always called one."""
    before, after = old.model_dump(), new.model_dump()
    targets = ("treatment", "control", "outcome", "event", "data_path", "ato_threshold")
    return [
        f"{key}: {_change(before[key], after[key])}"
        + (" (this changes the estimand)" if key in targets or key.startswith("estimate_") else "")
        for key in before
        if before[key] != after[key]
    ]


def _change(old: object, new: object) -> str:
    if not (isinstance(old, tuple) and isinstance(new, tuple)):
        return f"{shown(old)} to {shown(new)}"
    moves = {"added": [name for name in new if name not in old], "removed": [n for n in old if n not in new]}
    return "; ".join(f"{verb} {shown(names)}" for verb, names in moves.items() if names) or "reordered"
