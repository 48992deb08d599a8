"""The steps that work on a study's folder, and the loop over them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from doable.data.files import replace_text, writing
from doable.errors import InputError
from doable.results import UNLISTED, Result, Table
from doable.studies import actor
from doable.studies.actor import Revision
from doable.studies.claude import Claude
from doable.studies.critic import Critique, Judgement, Verdict, judge
from doable.studies.history import Attempt, as_table, critique_of, history
from doable.studies.iterations import CRITIQUE, REPORT, SPEC, new_spec
from doable.studies.remedies import Remedy, differences
from doable.studies.report import report
from doable.studies.runner import Run, read_findings, run, with_current_data
from doable.studies.spec import Spec

type Stop = Literal["passed", "no_remedy", "iterations_spent", "declined"]
ENDINGS: dict[Stop, str] = {
    "passed": "The loop stopped because the report passes.",
    "no_remedy": "The loop stopped because no remedy is left that changes the spec.",
    "iterations_spent": "The loop stopped because its iterations are spent, with a remedy still untried.",
    "declined": "The loop stopped because the next revision was declined.",
}


@dataclass(frozen=True, repr=False)
class Loop(Result):
    verdict: Verdict
    stopped: Stop
    estimands: dict[str, Judgement]
    remedies: list[Remedy]
    changes: list[str]
    """From the first spec to the last."""
    iterations: list[Attempt]
    report: Path
    exit_code: int = field(metadata=UNLISTED)

    def blocks(self) -> Iterator[str | Table]:
        yield as_table(self.iterations)
        yield ENDINGS[self.stopped]
        yield from (f"Changed from the spec as given: {change}." for change in self.changes)
        last = Critique(verdict=self.verdict, estimands=self.estimands, remedies=self.remedies)
        yield from replace(last, report=str(self.report)).blocks()


def evaluate(iteration: Path, claude: Claude | None) -> Critique:
    """Writes the critique and the report. The rules' own come first, so a failed review loses nothing."""
    spec = Spec.load(iteration / SPEC)
    findings = with_current_data(read_findings(iteration), spec)

    def written(critique: Critique) -> Critique:
        critique = replace(critique, report=str(iteration / REPORT))
        with writing(iteration):
            replace_text(iteration / CRITIQUE, json.dumps(critique.to_dict(), indent=2))
            replace_text(iteration / REPORT, report(findings, critique, history(iteration.parent)))
        return critique

    critique = written(judge(findings, spec))
    if not claude:
        return critique
    from doable.studies.roles import review

    try:
        return written(review(claude, findings, critique))
    except InputError as error:
        raise InputError(f"{error} The report by rule is {critique.report}") from None


def revise(iteration: Path, specs: Path | None, claude: Claude | None) -> Revision:
    """Writes the next spec into `specs`, if there is a change and a folder."""
    critique = critique_of(iteration) if (iteration / CRITIQUE).exists() else evaluate(iteration, claude)
    revision = actor.revise(Spec.load(iteration / SPEC), read_findings(iteration), critique, claude)
    if not (revision.changes and specs):
        return revision
    return replace(revision, path=new_spec(specs, Spec.parse(revision.spec, "The spec"), after=iteration))


def loop(
    spec: Spec, folder: Path, rounds: int, confirm: Callable[[str], bool] | None, claude: Claude | None
) -> Loop:
    if rounds < 1:
        raise InputError(f"The iterations must be 1 or more, got {rounds}.")
    tried: list[Spec] = []
    path = folder.resolve() / REPORT

    def conclude(done: Run, critique: Critique, why: str) -> tuple[list[Attempt], list[str]]:
        attempts, changes = history(folder), differences(tried[0], tried[-1])
        ending = " ".join([why, *(f"It changed {change}." for change in changes)])
        with writing(folder):
            replace_text(path, report(done, critique, attempts, ending))
        return attempts, changes

    stopped: Stop | None = None
    last: tuple[Run, Critique] | None = None
    try:
        while stopped is None:
            done = run(spec, folder)
            critique = evaluate(done.iteration, claude)
            last = done, critique
            tried.append(spec)
            revision = revise(done.iteration, None, claude)
            spec = Spec.parse(revision.spec, "The spec")
            if critique.passes:
                stopped = "passed"
            elif spec in tried:
                stopped = "no_remedy"
            elif len(tried) == rounds:
                stopped = "iterations_spent"
            elif confirm and not confirm(f"{critique!r}\nRun again with {'; '.join(revision.changes)}?"):
                stopped = "declined"
    except InputError as error:
        if last:  # the rounds that finished are still reported
            conclude(*last, f"This is {last[0].iteration.name}. The loop then stopped at an error: {error}")
        raise
    attempts, changes = conclude(done, critique, ENDINGS[stopped])
    return Loop(
        critique.verdict,
        stopped,
        critique.estimands,
        critique.remedies,
        changes,
        attempts,
        path,
        done.exit_code,
    )
