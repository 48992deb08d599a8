"""The covariates that a causal graph calls for."""

from pathlib import Path
from typing import Any

import pandas as pd

from doable.data.columns import column
from doable.errors import InputError
from doable.graph.identify import identify
from doable.graph.reduce import without
from doable.graph.schema import Graph
from doable.studies.spec import COLUMNS, ONE_COLUMN, Spec


def identified(spec: Spec, table: pd.DataFrame) -> Spec:
    """The same study in terms of columns, with a back-door set for its covariates."""

    def has_column(name: str) -> bool:
        return column(table, name, "UTC") is not None

    declared = Graph.load(Path(spec.graph or ""))
    source = {name: node.source or name for name, node in declared.nodes.items()}
    for name in (spec.treatment, spec.outcome):
        declared.node(name)
    absent = [
        name
        for name, node in declared.nodes.items()
        if name not in (spec.treatment, spec.outcome)
        and (node.is_hidden or (node.optional and not has_column(source[name])))
    ]
    graph = _with_effect(without(declared, absent, ()), spec.treatment, spec.outcome)
    later = graph.descendants([spec.treatment])
    # These are adjusted for as well, and a collider among them would open a path.
    also = {*spec.subgroups, *spec.priority_covariates, spec.group}
    given = [name for name in graph.order if name in also - later - {spec.treatment}]
    plan = identify(graph, [spec.treatment], spec.outcome, given)
    if plan.method != "back-door":
        raise InputError(
            f"No covariates close the back door from {spec.treatment} to {spec.outcome}, and a study needs "
            "them. The front door is open: fit the graph, and use `doable effect`."
        )
    # What the outcome and its mediators are regressed on: enough, and free of instruments.
    inputs = {cause for name in later & plan.inputs.keys() for cause in plan.inputs[name]}
    needed = [name for name in graph.order if name in inputs - later - {spec.treatment}]
    group = spec.group or next((name for name in reversed(needed) if graph.nodes[name].is_group), None)
    levelled = [name for name in needed if graph.nodes[name].type in ("categorical", "group")]
    outcome = graph.nodes[spec.outcome]
    if outcome.censored or outcome.when:
        raise InputError(
            f"{spec.outcome} is censored or exists in some rows only, which a study does not model. "
            "Fit the graph, and use `doable effect`."
        )
    kind = outcome.type if outcome.type in ("binary", "count", "continuous") else None
    in_nodes: dict[str, Any] = spec.to_dict() | {
        "graph": None,
        "covariates": [name for name in needed if name != group],
        "group": group,
        "event": spec.event or (outcome.levels[-1] if outcome.levels and kind == "binary" else None),
        "categorical": [*spec.categorical, *levelled],
        "post_treatment": [*spec.post_treatment, *(n for n in graph.order if n in later - {spec.outcome})],
    }
    if barred := set(needed) & {*spec.post_treatment, *spec.exclude}:
        raise InputError(f"The graph needs {min(barred)!r}, which the spec keeps out. Change one of them.")
    for key in ONE_COLUMN:
        in_nodes[key] = source.get(in_nodes.get(key, ""), in_nodes.get(key))
    for key in COLUMNS:
        in_nodes[key] = [source.get(name, name) for name in in_nodes.get(key, ())]
    in_nodes["post_treatment"] = list(filter(has_column, in_nodes["post_treatment"]))
    return Spec.parse(in_nodes | {"outcome_type": spec.outcome_type or kind}, str(spec.graph))


def _with_effect(graph: Graph, treatment: str, outcome: str) -> Graph:
    """A study tests for an effect, even where the graph draws none."""
    if treatment in graph.ancestors([outcome]):
        return graph
    if outcome in graph.ancestors([treatment]):
        raise InputError(f"In the graph {outcome} causes {treatment}. Swap them, or correct the graph.")
    node = graph.nodes[outcome]
    return Graph(
        nodes=graph.nodes | {outcome: node.model_copy(update={"parents": (*node.parents, treatment)})}
    )
