"""A fit that lives in memory, for a notebook."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from doable.data.config import time_zone
from doable.graph.schema import Graph
from doable.models.encoding import encode
from doable.workbench import sources
from doable.workbench.bench import DRAWS, or_random
from doable.workbench.fitted import Effort, sampled
from doable.workbench.questions import FittedGraph


def fit(
    graph: Mapping[str, Any] | Graph | Path | str,
    data: sources.Table,
    *,
    timezone: str = "UTC",
    draws: int = DRAWS,
    seed: int | None = None,
    workers: int | None = None,
) -> FittedGraph:
    """Fit a graph on a DataFrame or a table's file, with no workspace. Nothing is stored.

    The graph is a YAML file, a dict with the same keys, or a dict of its nodes alone. A fit that fails its
    checks raises `FitError`.
    """
    declared = _graph(graph)
    time_zone(timezone)
    dataset = encode(declared, sources.read(declared, data), timezone)
    effort = Effort(or_random(seed), workers)
    return FittedGraph(sampled("the graph", dataset, draws, effort), declared, timezone)


def _graph(graph: Mapping[str, Any] | Graph | Path | str) -> Graph:
    if isinstance(graph, Path | str):
        return Graph.load(Path(graph).expanduser())
    if isinstance(graph, Mapping):
        return Graph.parse(dict(graph) if "nodes" in graph else {"nodes": dict(graph)}, "The graph")
    return Graph.parse(graph, "The graph")
