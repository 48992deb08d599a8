"""Which effects a failed check can touch.

An effect keeps the observed rows of all that its knob does not reach. So it rests only on which nodes lie
on the way from the knob to an outcome, and on the mechanisms of those nodes.
"""

from collections.abc import Collection

from doable.graph.schema import Graph
from doable.models.fit import Fit
from doable.reports.diagnostics import Checked

type Edge = tuple[str, str]


def touches(
    checked: Checked, graph: Graph, knob: str, outcomes: Collection[str], imputing: Collection[str]
) -> bool:
    """Whether any mend of the failed tests could change what the knob does to the outcomes. `graph` is the
    fitted one."""
    if checked.verdict == "consistent":
        return False
    if any(node.is_hidden for node in graph.nodes.values()):  # which tie the mechanisms together
        return True
    edges = {(cause, name) for name, node in graph.nodes.items() for cause in node.causes}
    way = _between(edges, knob, outcomes)
    pairs = [(test.node, *test.others) for test in checked.violations if test.kind == "independence"]
    faulty = {*checked.misfits, *(test.node for test in checked.violations), *(other for _, other in pairs)}
    possible = {edge for a, b in pairs for edge in ((a, b), (b, a)) if _may_act(graph, *edge)}
    return bool(faulty & {*way, *imputing}) or _between(edges | possible, knob, outcomes) != way


def imputing(fit: Fit) -> set[str]:
    """The nodes whose mechanisms filled in missing cells: those that lack some, and their children."""
    data, graph = fit.data, fit.graph
    needed = graph.ancestors(name for name, health in fit.health.items() if health.imputed_rows)
    lacking = [
        name
        for name in needed & data.values.keys()
        if (data.exists(name, data.values) & ~data.observed(name) | data.is_censored(name)).any()
    ]
    return {*lacking, *(child for name in lacking for child in graph.children(name))}


def _may_act(graph: Graph, cause: str, name: str) -> bool:
    """Nothing in a row acts on its group or on its past."""
    node = graph.nodes[name]
    return not (node.is_group or node.history or name in graph.ancestors([cause]))


def _between(edges: set[Edge], knob: str, outcomes: Collection[str]) -> set[str]:
    """Without the knob. The edges may form cycles, as a failed test leaves a direction open."""
    return (_reached(edges, [knob]) & _reached({(b, a) for a, b in edges if b != knob}, outcomes)) - {knob}


def _reached(edges: set[Edge], starts: Collection[str]) -> set[str]:
    found = set(starts)
    while further := {b for a, b in edges if a in found} - found:
        found |= further
    return found
