"""From what a person says of a graph's nodes to an event's fields. A wrong value would stop the next fit,
so each is checked here, by the graph alone."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from doable.data.merging import NAMING_FIELDS
from doable.data.spelling import label, truth
from doable.decisions.history import CONTACT
from doable.errors import InputError, did_you_mean
from doable.graph.schema import Graph, Node
from doable.results import plain

type Stated = Mapping[str, Any] | Iterable[str] | str | None
"""`{"x": 1}`, or as the command line writes it, `["x=1"]`."""

_BOUNDS = {
    "count": (0, math.inf, "a whole number from 0"),
    "proportion": (0, 1, "a number from 0 to 1"),
    "positive": (0, math.inf, "a number from 0"),
    "duration": (0, math.inf, "a number from 0"),
    "continuous": (-math.inf, math.inf, "a number"),
}


def source(graph: Graph, name: str) -> str:
    return graph.nodes[name].source or name


def is_derived(field: str) -> bool:
    """Whether it is read off the event's time, its action or another field, and so is never stored."""
    return field == "action" or field.startswith(("time.", "action.")) or field.endswith(".present")


def contact_node(graph: Graph) -> str | None:
    return next((n for n, node in graph.nodes.items() if node.is_group and source(graph, n) == CONTACT), None)


def node_of(outcome: str, graph: Graph) -> str:
    """The node in `Y`, `Y=V` or `Y<=V`."""
    return outcome if outcome in graph.nodes else re.split("[<=>]", outcome)[0].strip()


def weighed(graph: Graph) -> set[str]:
    return {node_of(outcome, graph) for outcome in graph.utility}


def refuse_outcomes(graph: Graph, names: Iterable[str], outcomes: set[str], remedy: str) -> None:
    """Before an action, nobody can know its outcomes or what follows from them."""
    unknown = outcomes | graph.descendants(outcomes)
    for name in names:
        if name in unknown and not graph.nodes[name].knob:
            raise InputError(f"{name!r} is an outcome. {remedy}")


def stated(graph: Graph, settings: Stated) -> dict[str, Any]:
    """Typed values by node. A node may be named by its field. A censoring column, and a field that names
    what was acted on, pass under their own names."""
    measured = {name: node for name, node in graph.nodes.items() if not node.is_hidden}
    others = {name: Node(type="group") for name in NAMING_FIELDS}
    others |= {node.censored: Node(type="binary") for node in measured.values() if node.censored}
    by_field = {source(graph, name): name for name in measured}
    values = {}
    for key, value in _pairs(settings):
        name = key if key in measured else by_field.get(key, key)
        if (node := measured.get(name) or others.get(name)) is None:
            raise InputError(f"The graph has no measured node {key!r}. {did_you_mean(key, measured)}")
        if name in values:
            raise InputError(f"{name!r} is set twice. Keep one value.")
        values[name] = typed(name, node, value)
    return values


def as_fields(graph: Graph, values: Mapping[str, Any]) -> dict[str, Any]:
    fields = {source(graph, name) if name in graph.nodes else name: value for name, value in values.items()}
    return {field: value for field, value in fields.items() if not is_derived(field)}


def typed(name: str, node: Node, value: Any) -> Any:
    text = label(str(plain(value)))
    if value is None or not text:
        raise InputError(f"{name!r} has no value. Give one, or leave it out.")
    if node.type in _BOUNDS:
        low, high, expected = _BOUNDS[node.type]
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not (math.isfinite(number) and low <= number <= high) or (node.type == "count" and number % 1):
            raise InputError(f"{name!r} must be {expected}, got {text!r}.")
        return int(number) if number.is_integer() and abs(number) < 1e15 else number
    if (
        node.type == "binary"
        and truth(text) is not None
        and (not node.levels or truth(node.levels[0]) is not None)
    ):
        return truth(text)
    levels = node.levels or (("true", "false") if node.type == "binary" else (text,))
    if alike := [level for level in levels if label(level).casefold() == text.casefold()]:
        return text if text in levels else alike[0]
    raise InputError(f"{name!r} has no level {text!r}. {did_you_mean(text, levels)}")


def _pairs(settings: Stated) -> Iterator[tuple[str, Any]]:
    if isinstance(settings, Mapping):
        yield from settings.items()
        return
    for text in [settings] if isinstance(settings, str) else settings or ():
        name, sign, value = text.partition("=")
        if not sign:
            raise InputError(f"Cannot read {text!r}. Write it as NAME=VALUE.")
        yield name.strip(), value
