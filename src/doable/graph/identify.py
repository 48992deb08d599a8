"""Whether a question can be answered from the measured nodes, and by which regressions.

The graph is a reduced one, in which every hidden node is a root with two or more children. Nodes that
hidden nodes link form a *district*. Tian and Pearl (2002) show that `do(t)` is identified, among the
outcome's ancestors, exactly when no child of t is in t's district. Each node is then regressed on its
earlier district-mates and their parents, and the mates of t go on seeing t's natural value. That one
formula is the back door, the front door, and their mixtures. Failing it, we look for an instrument.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Literal

from doable.errors import InputError
from doable.graph.schema import Graph

MOST_REGRESSIONS = 60


class NotIdentified(InputError):
    """The data cannot answer the question, however much of it there is."""


@dataclass(frozen=True)
class Plan:
    method: Literal["back-door", "front-door"]
    inputs: dict[str, tuple[str, ...]]
    """What each relevant node is regressed on, in causal order."""
    natural: dict[str, frozenset[str]]
    """The treatments whose natural values each node keeps seeing."""


@dataclass(frozen=True)
class Instrument:
    name: str
    treatment: str
    outcome: str
    covariates: tuple[str, ...]

    @property
    def plan(self) -> Plan:
        """How the treatment and the outcome vary with the instrument."""
        first = (*self.covariates, self.name)
        inputs = {self.treatment: first, self.outcome: (*first, self.treatment)}
        return Plan("back-door", inputs, dict.fromkeys(inputs, frozenset()))


def identify(graph: Graph, treatments: Collection[str], outcome: str, given: Collection[str] = ()) -> Plan:
    """Raises `NotIdentified`, naming an open path, if neither door is open."""
    relevant = {outcome, *given} | graph.ancestors([outcome, *given])
    acting = set(treatments) & graph.ancestors([outcome], stopping_at=treatments)
    after = acting | graph.descendants(acting)
    measured = [name for name in graph.order if name in relevant and not graph.nodes[name].is_hidden]
    order = sorted(measured, key=lambda name: name in after)
    districts = {treatment: district(graph, treatment, order) for treatment in sorted(acting)}
    for treatment, mates in districts.items():
        if confounded := [child for child in graph.children(treatment) if child in mates]:
            raise _refusal(graph, treatment, confounded[0], outcome, order)
    idle = set(treatments) - acting  # setting these changes nothing, so regressions see them as they were
    natural = {name: frozenset(idle | {t for t in acting if name in districts[t]}) for name in order}
    inputs = {name: pillow(graph, name, order[: place + 1]) for place, name in enumerate(order)}
    front = any(natural[name] & acting & set(inputs[name]) for name in after & set(order))
    return Plan("front-door" if front else "back-door", inputs, natural)


def district(graph: Graph, name: str, among: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The nodes that hidden nodes link to this one, each with the path that leads there."""
    found: dict[str, tuple[str, ...]] = {name: (name,)}
    queue = deque([name])
    while queue:
        here = queue.popleft()
        for hidden in (parent for parent in graph.nodes[here].parents if graph.nodes[parent].is_hidden):
            for mate in graph.children(hidden):
                if mate in among and mate not in found:
                    found[mate] = (*found[here], hidden, mate)
                    queue.append(mate)
    return found


def pillow(graph: Graph, name: str, so_far: Collection[str]) -> tuple[str, ...]:
    """The least set of earlier nodes that makes this one independent of the rest of them."""
    near = [n for mate in district(graph, name, so_far) for n in (*graph.nodes[mate].causes, mate)]
    return tuple(n for n in dict.fromkeys(near) if n != name and not graph.nodes[n].is_hidden)


def _refusal(graph: Graph, treatment: str, child: str, outcome: str, among: Collection[str]) -> NotIdentified:
    path = district(graph, treatment, among)[child]
    arrows = "".join(f" {'<-' if graph.nodes[b].is_hidden else '->'} {b}" for _, b in pairwise(path))
    hidden = " or ".join(path[1::2])
    return NotIdentified(
        f"The effect of {treatment} on {outcome} cannot be known from this "
        f"data: the path {treatment}{arrows} "
        f"is open, and nothing measured can block it. Measure {hidden}, or a mediator that carries its "
        f"whole effect on {child}; or randomise {treatment}. An instrument for {treatment} would serve too, "
        "but only for an average effect with nothing else set."
    )


def instruments(
    graph: Graph, treatment: str, outcome: str, given: Collection[str] = ()
) -> Iterator[Instrument]:
    """Nodes that move the treatment and, given some covariates, reach the outcome only through it."""
    import networkx as nx  # slow to load, and most questions need no instrument

    whole: nx.DiGraph[str] = nx.DiGraph()
    whole.add_nodes_from(graph.nodes)
    whole.add_edges_from((name, child) for name in graph.nodes for child in graph.children(name))
    cut = whole.copy()
    cut.remove_edges_from(whole.out_edges(treatment))
    after = {treatment} | graph.descendants([treatment])
    before = {name for name, node in graph.nodes.items() if name not in after and not node.is_hidden}
    for name in sorted(before - set(given)):
        if graph.nodes[name].is_group or graph.nodes[name].when:
            continue
        others = before - {name}
        needed = nx.find_minimal_d_separator(cut, name, outcome, included=set(given), restricted=others)
        if needed is None:
            continue
        # The outcome's other causes are not needed, but they sharpen the estimate.
        for covariates in (needed | (others & set(graph.nodes[outcome].causes)), needed):
            if nx.is_d_separator(cut, name, outcome, covariates) and not nx.is_d_separator(
                whole, name, treatment, covariates
            ):
                yield Instrument(name, treatment, outcome, tuple(sorted(covariates)))
                break


def regressions_needed(graph: Graph) -> list[tuple[str, tuple[str, ...]]]:
    """The regressions, beyond each node on its parents, that likely questions will need."""
    confounded = [
        child for name, node in graph.nodes.items() if node.is_hidden for child in graph.children(name)
    ]
    needed: dict[tuple[str, tuple[str, ...]], None] = {}
    for treatments, outcome, given in _likely_questions(graph, confounded):
        try:
            plans = [identify(graph, treatments, outcome, given)]
        except NotIdentified:
            found = instruments(graph, treatments[0], outcome) if len(treatments) == 1 and not given else ()
            plans = [instrument.plan for instrument in found]
        for plan in plans:
            for name in {outcome, *treatments, *graph.descendants(treatments)} & plan.inputs.keys():
                declared = {cause for cause in graph.nodes[name].causes if not graph.nodes[cause].is_hidden}
                if set(plan.inputs[name]) != declared:
                    needed[name, tuple(sorted(plan.inputs[name]))] = None
        if len(needed) >= MOST_REGRESSIONS:
            break
    return sorted(needed)


def _likely_questions(
    graph: Graph, confounded: list[str]
) -> Iterable[tuple[tuple[str, ...], str, tuple[str, ...]]]:
    """Each outcome under no treatment, one, or several knobs; then the same within a confounded subgroup."""
    affected = {*confounded} | graph.descendants(confounded)
    for given in [(), *((name,) for name in dict.fromkeys(confounded))]:
        for outcome in (name for name in reversed(graph.order) if name in affected):
            causes = [
                n
                for n in graph.order
                if n in graph.ancestors([outcome]) and graph.nodes[n].type not in ("group", "hidden")
            ]
            knobs = tuple(name for name in causes if graph.nodes[name].knob)
            for treatments in dict.fromkeys([(), *combinations(causes, 1), *combinations(knobs, 2), knobs]):
                if not set(given) & {outcome, *treatments, *graph.descendants([outcome, *treatments])}:
                    yield treatments, outcome, given
