"""The critic's checks of one estimand."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from doable.studies.findings import Balance, Estimand, Findings, Overlap, Placebo

MAX_SMD = 0.2
MAX_OUTSIDE = 0.1
NO_OVERLAP = 0.98
PERMUTED_SDS = 3
"""A permuted treatment tests only the estimator, so it must not fail one sound study in twenty."""

type Grade = Literal["pass", "warns", "blocks"]


@dataclass(frozen=True)
class Check:
    name: str
    grade: Grade
    detail: str


def checks(estimand: Estimand, findings: Findings, mismatches: list[str]) -> Iterator[Check]:
    found = estimand.diagnostics
    faults = [*mismatches, *findings.faults]
    parts = {"balance": found.balance, "overlap": found.overlap, "placebo": found.placebo}
    if not estimand.figures:
        faults.append(f"It is {estimand.reason or 'without a sound estimate, error and interval'}.")
    elif absent := [name for name, part in parts.items() if part is None]:
        faults.append(f"The results lack these diagnostics: {', '.join(absent)}.")
    yield Check(
        "integrity",
        "blocks" if faults else "pass",
        " ".join(faults) or "The results are complete and match the spec, and the fit is healthy.",
    )
    if found.balance:
        yield _balance(found.balance)
    if found.overlap:
        yield _overlap(found.overlap)
    if found.placebo:
        yield _placebo(found.placebo)
    if findings.warnings:
        yield Check("data", "warns", " ".join(findings.warnings))


def _balance(balance: Balance) -> Check:
    each = [(abs(c.after), c.covariate) for c in balance.covariates if c.priority]
    size, worst = max([(abs(balance.max_smd), balance.worst), *each], key=lambda pair: pair[0])
    if worst is None and size == 0:
        return Check(
            "balance", "pass", "There are no covariates, so this holds only for a randomised treatment."
        )
    return Check(
        "balance",
        "pass" if size < MAX_SMD else "blocks",
        f"After weighting the arms differ by {size:.2f} sd at most, in {worst} (limit {MAX_SMD}).",
    )


def _overlap(overlap: Overlap) -> Check:
    share = overlap.share_outside
    if share >= NO_OVERLAP:
        return Check("overlap", "blocks", "There is no overlap: these rows have no like in the other arm.")
    return Check(
        "overlap",
        "pass" if share <= MAX_OUTSIDE else "warns",
        f"{share:.1%} of its propensities lie outside {overlap.lower:.2g} to {overlap.upper:.3g} "
        f"(limit {MAX_OUTSIDE:.0%}).",
    )


def _placebo(placebo: Placebo) -> Check:
    if not placebo.figures:
        return Check("placebo", "warns", "The placebo is not testable on these rows.")
    mean, sd, lower, upper = placebo.figures
    if placebo.outcome is None:
        passes = abs(mean) < PERMUTED_SDS * sd
        detail = (
            f"No placebo outcome is named, so the treatment was permuted. Its effect is {placebo}. "
            "This tests the estimator, and not for confounding."
        )
    else:
        passes = lower <= 0 <= upper
        detail = f"The effect on {placebo.outcome}, which should be none, is {placebo}."
    return Check("placebo", "pass" if passes else "warns", detail)
