"""The shorthands that the command line and `Workbench` share."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from doable.errors import InputError
from doable.graph.schema import Graph
from doable.models.dataset import Dataset
from doable.models.families.base import Value
from doable.queries.ends import outcomes
from doable.queries.statements import Change, Do, pairs

type Values = str | Iterable[Value | tuple[Value, ...]] | None


def listed(one_or_many: Any) -> list[Any]:
    return [one_or_many] if isinstance(one_or_many, str | PurePath) else list(one_or_many)


def split(values: Values) -> list[Any]:
    """`a,b`. A value with a comma of its own goes in double quotes."""
    if isinstance(values, str):
        return next(csv.reader([values.replace("\n", " ")], skipinitialspace=True))
    return [] if values is None else list(values) if isinstance(values, Iterable) else [values]


def arms(data: Dataset, treatments: list[str], values: Values) -> list[Do]:
    """With several treatments, each arm is a tuple, or its values joined by `&`."""
    from doable.queries.effects import usual_values

    if len(set(treatments)) < max(len(treatments), 1):
        raise InputError("Name each treatment once, as in --treatment send_time.")
    each = split(values)
    if len(treatments) == 1:
        return [
            {treatments[0]: Change.parse(data, treatments[0], value)}
            for value in each or usual_values(data, treatments[0])
        ]
    tuples = [value.split("&") if isinstance(value, str) else value for value in each]
    if not tuples or any(not isinstance(arm, list | tuple) or len(arm) != len(treatments) for arm in tuples):
        raise InputError(
            f"Each arm needs a value for each of {', '.join(treatments)}, as in --values 'a1&b1,a0&b0'."
        )
    return [
        {name: Change.parse(data, name, value) for name, value in zip(treatments, arm, strict=True)}
        for arm in tuples
    ]


def only_outcome(graph: Graph, data: Dataset) -> str:
    known = outcomes(graph, data)
    if len(known) != 1:
        choices = f"The graph has several outcomes: {', '.join(known)}." if known else "No node has a cause."
        raise InputError(f"{choices} Name one with --outcome.")
    return known[0]


def wanted(want: str | Mapping[str, Value] | None, graph: Graph, data: Dataset) -> str:
    """Only a utility says which way is good, so nothing is guessed without one."""
    if want is None and len(graph.utility) == 1:
        ((outcome, weight),) = graph.utility.items()
        if outcome in graph.nodes and graph.nodes[outcome].type == "binary" and weight:
            return f"{outcome}={weight > 0}"
        if outcome not in graph.nodes and weight > 0:
            return outcome
    if want is None:
        example = next((name for name in outcomes(graph, data) if name in graph.nodes), "NODE")
        raise InputError(f"Say what counts as success, as in --want {example}=VALUE.")
    if isinstance(want, str):
        return want
    if len(want) != 1:
        raise InputError(f"Want one outcome, got {len(want)}.")
    return "{}={}".format(*next(pairs(want)))
