"""What a graph is about, where a question names no outcome."""

from doable.graph.schema import Graph
from doable.models.dataset import Dataset


def outcomes(graph: Graph, data: Dataset) -> list[str]:
    """Those that the utility weighs or, without one, the ends."""
    return list(graph.utility) or ends(data)


def ends(data: Dataset) -> list[str]:
    """The nodes that have causes and cause nothing."""
    return [name for name in data.modelled if data.inputs(name) and not data.graph.children(name)]
