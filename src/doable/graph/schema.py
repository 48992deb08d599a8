"""The graph format. Node types and shapes are named here and given meaning in `doable.models`."""

import re
from collections.abc import Iterable
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from doable.documents import Document
from doable.errors import InputError, did_you_mean

FORMAT_VERSION = 1
MAX_NODES = 500


class Prior(Document):
    mean: float | dict[str, float] | None = None
    sd: PositiveFloat | None = None


class Node(Document):
    type: str
    parents: tuple[str, ...] = ()
    source: str | None = Field(default=None, alias="from")
    levels: tuple[str, ...] | None = None
    knob: bool = False
    cost: float | dict[str, float] = 0.0
    range: tuple[float, float] | None = None
    shapes: dict[str, str] = Field(default_factory=dict)
    interactions: tuple[tuple[str, ...], ...] = ()
    surface: Literal["flexible"] | None = None
    varying: tuple[str, ...] = ()
    priors: dict[str, Prior] = Field(default_factory=dict)
    noise: str | None = None
    censored: str | None = None
    when: str | None = None
    history: bool = False
    optional: bool = False
    first_action: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_other_spellings(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("knob"), dict):
            data = {**data, **data["knob"], "knob": True}
        if isinstance(data, dict) and isinstance(data.get("levels"), list | tuple):
            data = {**data, "levels": [str(x).lower() if isinstance(x, bool) else x for x in data["levels"]]}
        return data

    @property
    def is_group(self) -> bool:
        return self.type == "group"

    @property
    def is_hidden(self) -> bool:
        return self.type == "hidden"

    @property
    def causes(self) -> tuple[str, ...]:
        """The parents, and the node that decides whether this one exists."""
        return (*self.parents, self.when) if self.when and self.when not in self.parents else self.parents


class Graph(Document):
    version: int = FORMAT_VERSION
    nodes: dict[str, Node]
    utility: dict[str, float] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.version > FORMAT_VERSION:
            raise ValueError(f"graph format {self.version} is newer than this doable reads. Upgrade doable.")
        if not 0 < len(self.nodes) <= MAX_NODES:
            raise ValueError(f"a graph must have 1 to {MAX_NODES} nodes, got {len(self.nodes)}.")
        for name, node in self.nodes.items():
            if fault := next(iter(self._faults(node)), None):
                raise ValueError(f"node {name!r}: {fault}")
        for outcome in self.utility:
            if (
                outcome not in self.nodes
                and (name := re.split("[<=>]", outcome)[0].strip()) not in self.nodes
            ):
                raise ValueError(
                    f"`utility` weighs {name!r}, which is not a node. {did_you_mean(name, self.nodes)}"
                )
        try:
            _ = self.order
        except CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise ValueError(f"the graph has a cycle: {cycle}. Remove one of these edges.") from None
        return self

    def _faults(self, node: Node) -> Iterable[str]:
        for cause in node.causes:
            if cause not in self.nodes:
                yield f"{cause!r} is not a node. {did_you_mean(cause, self.nodes)}"
        for key, names in (
            ("parents", node.parents),
            ("levels", node.levels or ()),
            ("varying", node.varying),
        ):
            if len(set(names)) < len(names):
                yield f"`{key}` names something twice. Keep one of each."
        groups = [parent for parent in node.parents if self.nodes[parent].is_group]
        measured = [p for p in node.parents if p not in groups and not self.nodes[p].is_hidden]
        factors = [factor for product in node.interactions for factor in product]
        for key, used in (("shapes", node.shapes), ("interactions", factors), ("varying", node.varying)):
            for parent in used:
                if parent not in measured:
                    yield (
                        f"`{key}` names {parent!r}, which is not a measured parent. "
                        f"{did_you_mean(parent, measured)}"
                    )
        if any(len(set(product)) < max(2, len(product)) for product in node.interactions):
            yield "each interaction must list two or more different parents, as in [[a, b]]."
        if node.varying and not groups:
            yield "`varying` gives slopes by group, so add a group to its parents."
        if node.when and self.nodes[node.when].type != "binary":
            yield f"`when` must name a binary node, got the {self.nodes[node.when].type} {node.when!r}."
        if node.is_group and len(groups) < len(node.causes):
            yield "a group's parents can only be groups that it is nested in. Remove the others."
        if node.knob and (node.is_group or node.is_hidden):
            yield f"a {node.type} node cannot be a knob. Remove `knob`."
        if node.surface and (node.is_group or node.is_hidden):
            yield f"a {node.type} node has no surface. Remove `surface`."
        if node.range and node.range[0] > node.range[1]:
            yield f"`range` must be [low, high], got {list(node.range)}."

    @cached_property
    def order(self) -> tuple[str, ...]:
        """The nodes, each after its causes."""
        return tuple(
            TopologicalSorter({name: node.causes for name, node in self.nodes.items()}).static_order()
        )

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            readers = [other for other, node in self.nodes.items() if node.source == name]
            hint = (
                f"The node that reads that field is {readers[0]!r}."
                if readers
                else did_you_mean(name, self.nodes)
            )
            raise InputError(f"The graph has no node {name!r}. {hint}")
        return self.nodes[name]

    def children(self, name: str) -> list[str]:
        return self._children[name]

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {name: [] for name in self.nodes}
        for child in self.order:
            for cause in self.nodes[child].causes:
                children[cause].append(child)
        return children

    def descendants(self, names: Iterable[str], avoiding: Iterable[str] = ()) -> set[str]:
        """What `names` act on, by paths that never enter a node in `avoiding`."""
        sources, blocked, found = set(names), set(avoiding), set[str]()
        for name in self.order:
            if name not in blocked and any(c in sources or c in found for c in self.nodes[name].causes):
                found.add(name)
        return found

    def ancestors(self, names: Iterable[str], stopping_at: Iterable[str] = ()) -> set[str]:
        """What acts on `names`, leaving out the causes of the nodes in `stopping_at`."""
        sinks, stops, found = set(names), set(stopping_at), set[str]()
        for name in reversed(self.order):
            if (name in sinks or name in found) and name not in stops:
                found.update(self.nodes[name].causes)
        return found
