"""Arguments that several commands take, and how the shell completes them."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from doable.errors import InputError


def _graphs(ctx: Context) -> dict[str, Path]:
    from doable.data.workspace import Workspace

    return Workspace.locate(ctx.params.get("workspace")).graphs()


def domains(ctx: Context) -> list[str]:
    return list(_graphs(ctx))


def nodes(ctx: Context) -> list[str]:
    """Of the domain on the line, or else of every graph."""
    from doable.graph.schema import Graph

    graphs, names = _graphs(ctx), set[str]()
    named = graphs.keys() & {ctx.params.get("domain"), *ctx.args}
    for domain in named or graphs:
        with suppress(InputError):
            names |= Graph.load(graphs[domain]).nodes.keys()
    return sorted(names)


Domain = Annotated[
    str, Argument(help="The name of a graph in the workspace, such as email.", autocompletion=domains)
]
FittedDomain = Annotated[
    str | None, Argument(help="The name of a graph. By default, the only one fitted.", autocompletion=domains)
]
AnyDomain = Annotated[
    str | None, Argument(help="The name of a graph. By default, all of them.", autocompletion=domains)
]
Event = Annotated[str | None, Argument(help="An event's id in the log, or its first characters.")]
Data = Annotated[
    Path | None, Option(help="A table to use instead of the log: CSV, TSV, Excel, Parquet or JSON Lines.")
]
Outcome = Annotated[
    str | None,
    Option(
        help="A node, or a condition on one: Y, Y=V, Y<=V, Y>V. By default, the only outcome.",
        autocompletion=nodes,
    ),
]
Want = Annotated[
    str | None,
    Option(
        help="What counts as success: Y=V, Y>V or Y<V. By default, what the utility rewards.",
        autocompletion=nodes,
    ),
]
Do = Annotated[
    list[str] | None,
    Option(metavar="K=V", help="Set a node, or shift it with K+=V, K-=V or K*=V. Repeatable."),
]
Given = Annotated[
    list[str] | None, Option(metavar="K=V", help="Select rows, also by K>V or K<V. Repeatable.")
]
Observed = Annotated[list[str] | None, Option(metavar="K=V", help="A value that the unit had. Repeatable.")]
Quantile = Annotated[float | None, Option(help="Ask for this quantile of the outcome instead of its mean.")]
Level = Annotated[float, Option(help="The probability inside each interval.")]
