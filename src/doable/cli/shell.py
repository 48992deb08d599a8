"""What every command shares: the workspace, `--json`, exit codes, and errors without tracebacks."""

import inspect
import io
import json
import logging
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from doable.cli.help import Sectioned, described
from doable.errors import DoableError

if TYPE_CHECKING:
    from doable.results import Result

app = typer.Typer(cls=Sectioned, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

SHARED = {
    "workspace": (
        Annotated[
            Path | None,
            typer.Option(help="The workspace. By default DOABLE_WORKSPACE, or else memory/causal."),
        ],
        None,
    ),
    "as_json": (
        Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")],
        False,
    ),
    "seed": (Annotated[int | None, typer.Option(min=0, help="Makes the run repeat.")], None),
}


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"doable {version('doable')}")
        raise typer.Exit


@app.callback()
def doable(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Know what an action will do before you take it. Start with `doable demo`."""


def group(name: str, summary: str) -> typer.Typer:
    """A command that has sub-commands. Register each with `command(function, within=...)`."""
    commands = typer.Typer(no_args_is_help=True, **described(summary), rich_markup_mode=None)
    app.add_typer(commands, name=name)
    return commands


def command[F: Callable[..., "Result | str"]](function: F, *, within: typer.Typer = app) -> F:
    """Register a function whose first argument is a `Workbench`, and that may take a `seed`."""
    own = dict(list(inspect.signature(function).parameters.items())[1:])

    @wraps(function)
    def run(workspace: Path | None, as_json: bool, seed: int | None, **arguments: Any) -> None:
        from doable.results import printable
        from doable.workbench import Workbench

        logging.basicConfig(format="Warning: %(message)s", force=True)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            result = function(
                Workbench(workspace),
                **arguments,
                **({"seed": seed} if "seed" in own and seed is not None else {}),
            )
        except DoableError as error:
            typer.echo(f"Error: {printable(str(error))}", err=True)
            raise typer.Exit(error.exit_code) from None
        _print(result, as_json=as_json)
        raise typer.Exit(getattr(result, "exit_code", 0))

    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in SHARED.items()
    ]
    parameters = [*(parameter for name, parameter in own.items() if name != "seed"), *shared]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    within.command(**described(function.__doc__))(run)
    return function


def _print(result: "Result | str", *, as_json: bool) -> None:
    if as_json:
        typer.echo(
            json.dumps(
                {"text": result} if isinstance(result, str) else result.to_dict(), indent=2, allow_nan=False
            )
        )
    elif isinstance(result, str):
        typer.echo(result)
    elif sys.stdout.isatty():
        from rich.console import Console

        result.print_to(Console())
    else:
        typer.echo(repr(result))
