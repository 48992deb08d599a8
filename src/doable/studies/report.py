"""oci_report.md: summary, diagnostics, next steps, the confirming experiment, and every iteration."""

import re
from collections.abc import Iterable, Iterator

from doable.results import Table, printable, shown
from doable.studies.critic import Critique
from doable.studies.findings import MEANINGS, Findings, kind_of, title
from doable.studies.history import Attempt, as_table

ADVICE = {
    "fully_satisfactory": "It passes every check.",
    "satisfactory_with_caveats": "Use it with the caveats below.",
    "not_satisfactory": "Do not rely on it.",
}
_MARKUP = re.compile(r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])")


def report(findings: Findings, critique: Critique, attempts: list[Attempt], ending: str | None = None) -> str:
    sections: dict[str, Iterable[str]] = {
        "Summary": _summary(findings, critique, ending),
        "Diagnostics": _diagnostics(findings, critique),
        "Sensitivity": _sensitivity(findings),
        "Next steps": _next_steps(critique),
        "The experiment that would confirm it": _experiment(findings),
        "Iterations": [_table(as_table(attempts))] if attempts else [],
    }
    parts = [f"# The effect of {_text(findings.spec.get('treatment'))} on {_text(findings.measure)}"]
    for heading, blocks in sections.items():
        if body := [block for block in blocks if block]:
            parts += [f"## {heading}", *body]
    return "\n\n".join(parts) + "\n"


def _summary(findings: Findings, critique: Critique, ending: str | None) -> Iterator[str]:
    if question := findings.spec.get("question"):
        yield f"Question: {_text(question)}"
    lines = []
    for key, judged in critique.estimands.items():
        found = findings.estimands.get(key)
        contrast = (
            f" ({found.arm} against {found.versus}, {shown(found.rows)} rows)" if found and found.arm else ""
        )
        naive = f" The naive difference is {found.naive}." if found and found.naive.figures else ""
        said = f"{MEANINGS[kind_of(key)]}{contrast}: {judged.effect}.{naive} {ADVICE[judged.verdict]}"
        lines.append(f"- **{_text(title(key))}, {judged.verdict}**: {_text(said)}")
    yield "\n".join(lines)
    yield _table(findings.subgroups())
    yield (
        f"Intervals are {_text(findings.trial.get('intervals', '95%'))}. Every estimate assumes that no "
        "confounder is unmeasured, which no check can prove."
    )
    if ending:
        yield _text(ending)
    if review := critique.review:
        yield f"Review by {_text(review.model)}: {_text(review.summary)}"
        yield _list(
            f"On the {title(d.estimand)} the rules say {d.rules} and the model {d.model}, so the stricter "
            f"stands. Its reason: {d.reason}"
            for d in review.disagreements
        )


def _diagnostics(findings: Findings, critique: Critique) -> Iterator[str]:
    rows = [
        (title(key), c.name, c.grade, c.detail) for key, e in critique.estimands.items() for c in e.checks
    ]
    yield _table(Table(("estimand", "check", "grade", "finding"), rows))
    yield _list([*(f"Kept out {name}: {why}." for name, why in findings.excluded.items()), *findings.notes])


def _sensitivity(findings: Findings) -> Iterator[str]:
    rows = [
        (
            title(key),
            f"{found.robustness_value:.1%} ({found.robustness_value_interval:.1%})",
            f"{shown(found.e_value)} ({shown(found.e_value_interval)})",
            found.without_strongest and f"{found.without_strongest}, without {found.strongest_predictor}",
        )
        for key, each in findings.estimands.items()
        if (found := each.diagnostics.sensitivity)
    ]
    if rows:
        yield _table(
            Table(("estimand", "robustness value", "E-value", "without the strongest predictor"), rows)
        )
        yield (
            "To erase the estimate, an unmeasured confounder must explain the robustness value of what is "
            "left of treatment and outcome, or have the E-value as its risk ratio with both. In brackets is "
            "what would bring the interval to zero."
        )


def _next_steps(critique: Critique) -> Iterator[str]:
    steps = [remedy.advice for remedy in critique.remedies]
    steps += [
        f"The model suggests: {step}" for step in (critique.review.next_steps if critique.review else ())
    ]
    yield _list(steps or ["No check calls for a change to the spec."])
    if critique.changes:
        yield f"`doable study revise` sets {_text(critique.changes)}."


def _experiment(findings: Findings) -> Iterator[str]:
    rows = [
        (title(key), trial.detects, f"{trial.rows_per_arm:,}", f"{trial.rows_per_arm_adjusted:,}")
        for key, each in findings.estimands.items()
        if (trial := each.diagnostics.experiment)
    ]
    if rows:
        yield "Randomise units like the estimand's own. For 80% power at the 5% level:"
        yield _table(
            Table(("estimand", "to detect", "units per arm", "if adjusted for the covariates"), rows)
        )


def _text(value: object) -> str:
    """Users' and models' words stay words: no markup, links, images or formulas."""
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(shown(value).split())))


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _table(table: Table) -> str:
    lines = [table.header, ["---"] * len(table.header), *table.rows]
    return "\n".join(f"| {' | '.join(map(_text, cells))} |" for cells in lines) if table.rows else ""
