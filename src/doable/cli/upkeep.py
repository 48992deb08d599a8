"""The commands that keep fits current."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from doable.cli.interrupts import stopping_at_once
from doable.cli.options import FittedDomain
from doable.cli.shell import command

if TYPE_CHECKING:
    from doable.results import Result
    from doable.workbench import Workbench

Workspaces = Annotated[list[Path] | None, Argument(help="Workspaces, to take instead of the usual one.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://HOST:8786.")
]


@command
def refit(
    bench: "Workbench",
    workspaces: Workspaces = None,
    domain: Annotated[list[str] | None, Option(help="Only this domain. Repeatable.")] = None,
    full: Annotated[bool, Option("--full", help="Sample every node, changed or not.")] = False,
    workers: Annotated[int | None, Option(min=1, help="Processes. By default, one for each core.")] = None,
    scheduler: Scheduler = None,
    seed: int | None = None,
) -> "Result":
    """Read the sources again, and refit what has changed. Exits 0 only if nothing failed.

    Example: doable refit teams/* --scheduler tcp://127.0.0.1:8786
    """
    with stopping_at_once():
        return bench.refit(
            *workspaces or (),
            domains=domain or (),
            full=full,
            workers=workers,
            scheduler=scheduler,
            seed=seed,
        )


@command
def rollback(bench: "Workbench", domain: FittedDomain = None) -> "Result":
    """Put the previous fit back in use.

    Example: doable rollback email
    """
    return bench.rollback(domain)


@command
def schedule(
    bench: "Workbench",
    workspaces: Workspaces = None,
    at: Annotated[str, Option(help="The time of day, by the machine's clock.")] = "03:00",
    format: Annotated[str, Option(help="cron or systemd.")] = "cron",
    scheduler: Scheduler = None,
) -> "Result":
    """Print a cron line or systemd timer for a nightly `refit`.

    Example: (crontab -l; doable schedule --at 02:30) | crontab -
    """
    return bench.schedule(*workspaces or (), at=at, format=format, scheduler=scheduler)
