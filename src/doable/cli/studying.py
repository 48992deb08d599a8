"""The commands of an observational study."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from doable.cli.shell import command, group

if TYPE_CHECKING:
    from doable.results import Result
    from doable.workbench import Workbench

SpecFile = Annotated[Path, Argument(help="A study's spec, in YAML.")]
Study = Annotated[Path, Argument(help="An iteration, or a study's folder for its last one.")]
OutputDir = Annotated[Path, Option(help="The study's folder. Each run adds an iter_NN to it.")]
SpecsDir = Annotated[Path, Option(help="Where the spec goes, as iter_NN.yaml.")]
Llm = Annotated[bool, Option("--llm", help="Let Claude assist. Needs ANTHROPIC_API_KEY. It never sees rows.")]

step = partial(command, within=group("study", "Can this observational estimate be trusted?"))


@step
def draft(
    bench: "Workbench",
    plan: Annotated[Path, Option(help="Markdown with lines such as `Data:`, `Treatment:` and `Outcome:`.")],
    specs_dir: SpecsDir,
    llm: Llm = False,
    seed: int | None = None,
) -> "Result":
    """Turn a plan into a spec.

    Example: doable study draft --plan data/coaching_plan.md --specs-dir specs
    """
    return bench.study_draft(plan, specs_dir, llm=llm, ask=_ask if _on_terminal() else None, seed=seed)


@step
def run(bench: "Workbench", spec: SpecFile, output_dir: OutputDir, seed: int | None = None) -> "Result":
    """Execute a spec's notebook in a new iteration.

    Example: doable study run specs/iter_01.yaml --output-dir study
    """
    return bench.study_run(spec, output_dir, seed=seed)


@step
def evaluate(bench: "Workbench", study: Study, llm: Llm = False) -> "Result":
    """Judge each estimand, and write the critique and the report.

    Example: doable study evaluate study
    """
    return bench.study_evaluate(study, llm=llm)


@step
def revise(bench: "Workbench", study: Study, specs_dir: SpecsDir, llm: Llm = False) -> "Result":
    """Write the next spec, with the critic's changes.

    Example: doable study revise study --specs-dir specs
    """
    return bench.study_revise(study, specs_dir, llm=llm)


@step
def loop(
    bench: "Workbench",
    spec: SpecFile,
    output_dir: OutputDir,
    iterations: Annotated[int, Option(help="The most runs.")] = 3,
    yes: Annotated[bool, Option("--yes", help="Do not ask between rounds.")] = False,
    llm: Llm = False,
    seed: int | None = None,
) -> "Result":
    """Run, evaluate and revise, until the report passes or no remedy is left.

    Example: doable study loop specs/iter_01.yaml --output-dir study --iterations 3
    """
    confirm = _confirm if _on_terminal() and not yes else None
    return bench.study_loop(spec, output_dir, iterations=iterations, llm=llm, confirm=confirm, seed=seed)


def _on_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _ask(question: str) -> str:
    from doable.results import printable

    return str(typer.prompt(printable(question), prompt_suffix="\n> ", err=True))


def _confirm(question: str) -> bool:
    from doable.results import printable

    try:
        return typer.confirm(printable(question), default=True, err=True)
    except typer.Abort:  # the final report is still due
        return False
