"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Domain = Annotated[str, Argument(help="The name of a graph in the workspace, such as email.")]
AnyDomain = Annotated[str | None, Argument(help="The name of a graph. By default, all of them.")]
Event = Annotated[str | None, Argument(help="An event's id in the log, or its first characters.")]
Data = Annotated[
    Path | None, Option(help="A table to use instead of the log: CSV, TSV, Excel, Parquet or JSON Lines.")
]
Outcome = Annotated[str, Option(help="A node, or a condition on one: Y, Y=V, Y<=V, Y>V.")]
Want = Annotated[str, Option(help="What counts as success: Y=V, Y>V or Y<V.")]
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
