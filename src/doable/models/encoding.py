"""From a graph and a pandas table to a `Dataset`, naming all that is absent, constant or missing."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from doable.arrays import Array
from doable.data.events import MARKS
from doable.errors import InputError, did_you_mean
from doable.graph.reduce import without
from doable.graph.schema import Graph, Node
from doable.models.dataset import UNLABELLED, Dataset, Values
from doable.models.families import family_of
from doable.models.families.base import Family
from doable.models.families.levelled import Levelled
from doable.models.reading import Reading

MAX_GROUPS = 200_000


class TooLittle(InputError):
    """The rows are too few or too alike to fit."""


def sources(graph: Graph) -> list[str]:
    """The columns that the graph reads."""
    measured = [node.source or name for name, node in graph.nodes.items() if not node.is_hidden]
    return [*measured, *(node.censored for node in graph.nodes.values() if node.censored)]


def encode(graph: Graph, table: pd.DataFrame, timezone: str, *, is_log: bool = False) -> Dataset:
    """In a log any field may be absent. In a table only an `optional` node's column may be."""
    if table.empty:
        raise InputError("The table has no rows, so there is nothing to fit. Check the file.")
    families: dict[str, Family] = {}
    groups: dict[str, tuple[str, ...]] = {}
    values: Values = {}
    censored: Values = {}
    absent, notes = [], list[str]()
    hidden = [name for name, node in graph.nodes.items() if node.is_hidden]
    for name in graph.order:
        node = graph.nodes[name]
        if node.is_hidden:
            continue
        kind = None if node.is_group else _checked_type(name, node)
        reading = Reading(name, node, table, timezone, values)
        held, exists = reading.cells, reading.exists
        if held is None or pd.isna(held[exists]).all():
            if not (node.optional or is_log or not exists.any()):
                raise _no_column(name, node, table, empty=held is not None)
            absent.append(name)
        elif kind is None:
            groups[name], values[name] = _group(
                name, held, [(groups[p], values[p]) for p in node.parents if p in groups]
            )
        else:
            sure = exists & ~np.isnan(values[node.when]) if node.when in values else exists
            seen = held[(sure if pd.notna(held[sure]).any() else exists) & pd.notna(held)]
            families[name] = kind.learn(name, node, seen)
            values[name], flags = reading.encoded(families[name])
            censored |= flags
            notes += _ignored(name, node, held[~exists])
    constants = {
        name: only for name in values if (only := _constant(graph, name, values, families)) is not None
    }
    reduced = (
        _with_gates(without(graph, [*absent, *hidden], constants), families)
        if len(values) > len(constants)
        else None
    )
    if reduced is None or all(name in constants for name in families):
        raise TooLittle(
            f"Nothing varies in the data (rows: {len(table):,}), so no effect is "
            "testable. Add more varied data."
        )
    for name, node in reduced.nodes.items():
        if node.when in values and name in values:
            _open_gate(values[node.when], values[name], families[name])
    kept = {name: array for name, array in values.items() if name not in constants}
    actions = table["action"].groupby(table["action"]).indices if is_log else {}
    return Dataset(
        declared=graph,
        graph=reduced,
        families=families,
        groups=groups,
        constants=constants,
        length=len(table),
        values=kept,
        censored={name: flags for name, flags in censored.items() if name in kept},
        actions={str(action): np.asarray(rows, dtype=float) for action, rows in actions.items()},
        marks={name: mark for name in kept if (mark := _mark(graph.nodes[name].source or name, table))},
        notes=(*_left_out(absent, constants), *notes, *_thin(reduced, kept, families)),
    )


def recode(data: Dataset, table: pd.DataFrame, timezone: str) -> tuple[Values, Values, Values]:
    """Other rows in a dataset's terms: their groups' labels, their values, and which of those are
    censored."""
    labels: Values = {}
    values: Values = {}
    censored: Values = {}
    for name in data.values:
        node = data.declared.nodes[name]
        reading = Reading(name, node, table, timezone, values)
        if name in data.groups:
            labels[name] = pd.Series(reading.cells, table.index, object).fillna(UNLABELLED).to_numpy()
            for outer in (outer for outer in node.parents if outer in labels):
                in_full = labels[outer] + "/" + labels[name]
                labels[name] = np.where(pd.Series(in_full).isin(data.groups[name]), in_full, labels[name])
        else:
            values[name], flags = reading.encoded(data.families[name])
            censored |= flags
    return labels, values, censored


def _checked_type(name: str, node: Node) -> type[Family]:
    kind = family_of(name, node.type)
    for key in ("levels", "noise", "censored"):
        if getattr(node, key) is not None and key not in kind.keys:
            raise InputError(
                f"Node {name!r} is a {node.type}, which takes no `{key}`. Remove the key, or change the type."
            )
    return kind


def _mark(source: str, table: pd.DataFrame) -> str | None:
    marks: dict[str, str] = table.attrs.get(MARKS, {})
    return marks.get(source) or marks.get(source.rpartition(".")[0])


def _no_column(name: str, node: Node, table: pd.DataFrame, *, empty: bool) -> InputError:
    source = node.source or name
    problem = (
        "is empty." if empty else f"is not in the table. {did_you_mean(source, map(str, table.columns))}"
    )
    return InputError(
        f"Node {name!r} reads the column {source!r}, which {problem} "
        "Name its column with `from:`, or mark the node `optional: true`."
    )


def _group(
    name: str, labels: Array, outer: list[tuple[tuple[str, ...], Array]]
) -> tuple[tuple[str, ...], Array]:
    named = pd.Series(labels, dtype="str").fillna(UNLABELLED)
    for outer_labels, codes in outer:
        # Class 1 of one school is not class 1 of another.
        if (pd.Series(codes).groupby(named).nunique() > 1).any():
            named = pd.Series(np.take(outer_labels, codes.astype(int)), dtype="str") + "/" + named
    codes, distinct = pd.factorize(named, sort=True)
    if len(distinct) > MAX_GROUPS:
        raise InputError(
            f"{name!r} has {len(distinct):,} groups, and the limit is {MAX_GROUPS:,}. Use a coarser grouping."
        )
    return tuple(distinct), codes.astype(float)


def _ignored(name: str, node: Node, elsewhere: Array) -> Iterator[str]:
    held = pd.Series(elsewhere[pd.notna(elsewhere)], name=name)
    if count := (~held.astype(str).str.casefold().isin(["0", "0.0", "false", "no"])).sum():
        yield f"{name} has a value in {count:,} rows where {node.when} is false. Those values are ignored."


def _constant(graph: Graph, name: str, values: Values, families: dict[str, Family]) -> float | None:
    gate = graph.nodes[name].when
    seen = np.unique(values[name][values[gate] != 0] if gate in values else values[name])
    seen = seen[~np.isnan(seen)]
    if len(seen) == 0 and isinstance(families.get(name), Levelled):
        raise InputError(f"No value of {name!r} is one of its levels. Check `levels` against the data.")
    varies_with_gate = gate in values and (values[gate] == 0).any() and seen.any()
    return float(seen[0]) if len(seen) == 1 and not varies_with_gate else None


def _open_gate(gate: Array, values: Array, family: Family) -> None:
    """A value that could not be there otherwise shows that its missing `when` node was true."""
    gate[np.isnan(gate) & ~np.isnan(values) & ((values != 0) | (not family.amount))] = 1


def _with_gates(graph: Graph, families: dict[str, Family]) -> Graph:
    """A duration or a level that does not exist is not 0, so its children must also see whether it exists."""
    nodes = {}
    for name, node in graph.nodes.items():
        gated = [p for p in node.parents if p in families and not families[p].amount]
        gates = [gate for p in gated if (gate := graph.nodes[p].when)]
        nodes[name] = node.model_copy(update={"parents": tuple(dict.fromkeys([*node.parents, *gates]))})
    return Graph(nodes=nodes)


def _left_out(absent: list[str], constants: dict[str, float]) -> Iterator[str]:
    if absent:
        yield f"Not in the data, so their parents are wired to their children: {', '.join(absent)}."
    if constants:
        yield f"The same in every row, so left out: {', '.join(constants)}."


def _thin(graph: Graph, values: Values, families: dict[str, Family]) -> Iterator[str]:
    """Parents that say almost nothing, or nothing that another does not."""
    parents = dict.fromkeys(p for node in graph.nodes.values() for p in node.parents if p in families)
    for name in parents:
        counts = np.unique(values[name][~np.isnan(values[name])], return_counts=True)[1]
        if (others := counts.sum() - counts.max()) < min(5, counts.sum() / 20):
            yield (
                f"{name} has the same value in all but {others} rows, so its own effect can hardly be known."
            )
    ordered = {name: values[name][:5000] for name in parents if families[name].ordered}
    alike = pd.DataFrame(ordered).corr(min_periods=20).abs() > 0.9999
    for a, b in zip(*np.nonzero(np.triu(alike, 1)), strict=True):
        yield (
            f"{alike.index[a]} and {alike.index[b]} are copies of each other, so "
            "their effects cannot be told apart."
        )
