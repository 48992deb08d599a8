"""A trace's page: the graph with its broken links, and the fixes."""

from doable.graph.schema import Graph
from doable.queries.hindsight.tracing import Trace
from doable.reports import answers, diagram, pages
from doable.reports.masking import Mask, private_nodes


def trace_groups(trace: Trace) -> set[str]:
    """Only a group has a label and no expected value. The graph may have changed since."""
    return {each.node for each in trace.nodes if each.expected is None and isinstance(each.value, str)}


def masked(trace: Trace, graph: Graph | None) -> Trace:
    private = trace_groups(trace) | (private_nodes(graph) if graph else set())
    return Mask(private, [each.node for each in trace.nodes]).over(trace)


def html(trace: Trace, domain: str | None, graph: Graph | None, *, is_masked: bool) -> str:
    knobs = [name for name, node in graph.nodes.items() if node.knob] if graph else []
    return pages.render(
        "trace.html",
        trace=trace,
        domain=domain,
        masked=is_masked,
        graph=diagram.of_trace(trace, knobs).svg(),
        node_count=len(trace.nodes),
        blame=answers.blame(trace).svg(),
        fixes=answers.fixes(trace).svg() if trace.fixes else None,
    )
