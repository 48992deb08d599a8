"""The graph that is left when the data lacks some nodes."""

from collections.abc import Collection

from doable.graph.schema import Graph, Node


def without(graph: Graph, absent: Collection[str], constant: Collection[str]) -> Graph:
    """A constant node just goes. An absent one hands its parents to its children, and stays as a
    hidden node if it has two of them, since it then confounds them. An absent group leaves no such
    trace: without its labels every row is a unit of its own."""
    nodes = dict(graph.nodes)
    for name in reversed(graph.order):
        if name not in absent and name not in constant:
            continue
        gone = nodes[name]
        children = [child for child, node in nodes.items() if name in node.causes]
        confounds = name in absent and len(children) > 1 and not gone.is_group
        inherited = () if name in constant else (*gone.causes, name) if confounds else gone.causes
        for child in children:
            nodes[child] = _replace_cause(nodes[child], name, inherited)
        if confounds:
            nodes[name] = Node(type="hidden")
        else:
            del nodes[name]
    for name, node in nodes.items():
        if not any(nodes[parent].is_group for parent in node.parents):
            nodes[name] = node.model_copy(update={"varying": ()})
    return Graph(nodes=nodes)


def _replace_cause(node: Node, old: str, new: tuple[str, ...]) -> Node:
    return node.model_copy(
        update={
            "parents": tuple(dict.fromkeys([*(p for p in node.parents if p != old), *new])),
            "when": None if node.when == old else node.when,
            "shapes": {parent: shape for parent, shape in node.shapes.items() if parent != old},
            "interactions": tuple(product for product in node.interactions if old not in product),
            "varying": tuple(parent for parent in node.varying if parent != old),
        }
    )
