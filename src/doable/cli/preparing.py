"""The commands that lead up to a checked fit."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from doable.cli.interrupts import stopping_at_once
from doable.cli.options import Data, Domain, FittedDomain, Level, domains
from doable.cli.shell import command

if TYPE_CHECKING:
    from doable.results import Result
    from doable.workbench import Workbench


@command
def demo(
    bench: "Workbench",
    mails: Annotated[int, Option(min=200, help="How many mails were sent.")] = 2000,
    seed: int = 0,
) -> "Result":
    """Run the whole path on a simulated mailbox. It uses a scratch workspace.

    Example: doable demo --mails 1000
    """
    return bench.demo(mails=mails, seed=seed)


@command
def init(bench: "Workbench") -> "Result":
    """Make the workspace. What it already holds stays.

    Example: doable init --workspace memory/causal
    """
    return bench.init()


@command
def status(bench: "Workbench") -> "Result":
    """Show each domain's data and fit, and what to run next.

    Example: doable status
    """
    return bench.status()


@command
def backfill(
    bench: "Workbench",
    paths: Annotated[list[Path], Argument(help="Exports: files, folders or archives.")],
    me: Annotated[list[str] | None, Option(help="One of your own addresses or names. Repeatable.")] = None,
    timezone: Annotated[str | None, Option(help="Your time zone, such as Europe/Berlin.")] = None,
    format: Annotated[str | None, Option(help="The format, if it is not recognised.")] = None,
    until: Annotated[
        str | None, Option(help="When the export was taken. By default, its last record.")
    ] = None,
    date_order: Annotated[
        str | None, Option(help="day-first or month-first, for dates that do not say.")
    ] = None,
    recipe: Annotated[
        str | None, Option(help="Read CSV or JSON records by a recipe: a built-in name or a YAML file.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what was found, and write nothing.")] = False,
) -> "Result":
    """Rebuild past actions and their outcomes from exports.

    Example: doable backfill mail.mbox --me ada@example.org
    """
    return bench.backfill(
        paths,
        me=me or (),
        timezone=timezone,
        format=format,
        until=until,
        date_order=date_order,
        recipe=recipe,
        dry_run=dry_run,
    )


@command
def simulate(
    bench: "Workbench",
    domain: Domain,
    output: Annotated[
        Path | None, Option(help="A new .csv, .tsv, .jsonl or .parquet file, or .mbox for email.")
    ] = None,
    rows: Annotated[int, Option(help="How many mails, meetings, tasks or rows.")] = 2000,
    seed: int | None = None,
) -> "Result":
    """Write data with known effects, and print those effects.

    Example: doable simulate email --output mail.mbox --rows 5000
    """
    return bench.simulate(domain, output=output, rows=rows, seed=seed)


@command
def fit(
    bench: "Workbench",
    domain: Annotated[
        str | None,
        Argument(help="The name of a graph. By default, the only one with data.", autocompletion=domains),
    ] = None,
    data: Data = None,
    draws: Annotated[int, Option(min=1, max=100_000, help="Posterior draws to keep.")] = 2000,
    workers: Annotated[int | None, Option(min=1, help="Processes. By default, one for each core.")] = None,
    seed: int | None = None,
) -> "Result":
    """Fit a graph on the log or on a table. Exits 3 if the fit fails its checks.

    Example: doable fit sales --data sales.csv
    """
    with stopping_at_once():
        return bench.fit(domain, data, draws=draws, seed=seed, workers=workers)


@command
def check(
    bench: "Workbench",
    domain: FittedDomain = None,
    prior: Annotated[bool, Option("--prior", help="Test the priors instead. This needs no fit.")] = False,
    data: Data = None,
    level: Level = 0.95,
    seed: int = 0,
) -> "Result":
    """Test the graph and the fit on the data. That is each implied independence, and each mechanism.

    Example: doable check email
    """
    return bench.check(domain, data, prior=prior, level=level, seed=seed)


@command
def graph(
    bench: "Workbench",
    domain: FittedDomain = None,
    format: Annotated[str, Option(help="dot or mermaid.")] = "dot",
) -> str:
    """Print a graph as DOT or Mermaid.

    Example: doable graph email | dot -Tsvg > email.svg
    """
    return bench.graph(domain, format)
