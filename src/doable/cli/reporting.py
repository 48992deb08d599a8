"""The commands that write pages."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from doable.cli.options import FittedDomain
from doable.cli.shell import command
from doable.errors import InputError

if TYPE_CHECKING:
    from doable.results import Result
    from doable.workbench import Workbench


@command
def report(
    bench: "Workbench",
    domain: FittedDomain = None,
    output: Annotated[
        Path | None,
        Option(metavar="FILE", help="By default the workspace's reports/, or the study's folder."),
    ] = None,
    mask: Annotated[bool, Option("--mask", help="Replace contacts by letters, for sharing.")] = False,
    replay: Annotated[
        bool, Option("--replay", help="Score the model on the log's past, which fits it again.")
    ] = False,
    trace: Annotated[
        str | None, Option(metavar="ID", help="The page of a trace: its id, its event's, or `latest`.")
    ] = None,
    study: Annotated[Path | None, Option(metavar="DIR", help="The page of a study.")] = None,
    index: Annotated[bool, Option("--index", help="Every fitted domain's page, and their index.")] = False,
    seed: int = 0,
) -> "Result":
    """Write one self-contained HTML page that leads with what to do differently.

    Example: doable report email --output email.html
    """
    if not index:
        return bench.report(domain, output, trace=trace, study=study, mask=mask, replay=replay, seed=seed)
    if any((domain, output, mask, replay, trace, study)):
        raise InputError(
            "--index writes the workspace's own pages, unmasked. Drop it, or the other arguments."
        )
    return bench.report_index()
