"""A graph as DOT or Mermaid text. Knobs are boxes, groups are stacked, and hidden nodes are dashed."""

from collections.abc import Callable

from doable.errors import InputError, did_you_mean
from doable.graph.schema import Graph


def export(graph: Graph, format: str) -> str:
    if format not in FORMATS:
        raise InputError(f"There is no graph format {format!r}. {did_you_mean(format, FORMATS)}")
    return FORMATS[format](graph)


def dot(graph: Graph) -> str:
    ids = _ids(graph)
    lines = ["digraph {", "  rankdir=LR"]
    for name, node in graph.nodes.items():
        label = name.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        shape = "box" if node.knob else "cylinder" if node.is_group else "ellipse"
        lines.append(f'  {ids[name]} [label="{label}", shape={shape}{", style=dashed" * node.is_hidden}]')
    for name, node in graph.nodes.items():
        lines += [
            f"  {ids[cause]} -> {ids[name]}" + ' [label="when"]' * (cause == node.when)
            for cause in node.causes
        ]
    return "\n".join([*lines, "}"])


def mermaid(graph: Graph) -> str:
    ids = _ids(graph)
    lines = ["flowchart LR"]
    for name, node in graph.nodes.items():
        label = "".join(c if c.isalnum() or c in " _" else f"#{ord(c)};" for c in name)
        left, right = ("[", "]") if node.knob else ("[(", ")]") if node.is_group else ("([", "])")
        lines.append(f'  {ids[name]}{left}"{label}"{right}')
        lines += [f"  style {ids[name]} stroke-dasharray: 4 4"] * node.is_hidden
    for name, node in graph.nodes.items():
        lines += [f"  {ids[cause]} -->{'|when|' * (cause == node.when)} {ids[name]}" for cause in node.causes]
    return "\n".join(lines)


FORMATS: dict[str, Callable[[Graph], str]] = {"dot": dot, "mermaid": mermaid}


def _ids(graph: Graph) -> dict[str, str]:
    """Names appear only inside labels, where they can be escaped."""
    return {name: f"n{place}" for place, name in enumerate(graph.nodes)}
