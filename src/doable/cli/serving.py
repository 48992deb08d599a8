"""The command that serves assistants."""

from typing import TYPE_CHECKING, NoReturn

import typer

from doable.cli.shell import command

if TYPE_CHECKING:
    from doable.workbench import Workbench


@command
def mcp(bench: "Workbench") -> NoReturn:
    """Serve assistants over the Model Context Protocol, on stdin and stdout.

    Example: doable mcp --workspace ~/memory/causal
    """
    bench.mcp()
    raise typer.Exit  # stdout is the protocol's, so there is no result to print
