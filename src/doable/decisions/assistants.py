"""The stricter rules for assistants, which must not get round a person by how they ask or what they log."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from doable.data.config import Config, bare_name
from doable.data.events import contact_key
from doable.data.workspace import Workspace
from doable.decisions.approval import Decided
from doable.decisions.fields import contact_node, source
from doable.decisions.history import ELAPSED, WAITED, History
from doable.decisions.policy import guarded_groups
from doable.decisions.request import Request
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.models.dataset import Dataset
from doable.queries.population import Population
from doable.results import shown


def given_knobs(request: Request, graph: Graph) -> list[str]:
    """To give a knob only selects rows, so it passes by the checks on setting one. Time that has passed is a
    fact all the same."""
    knobs = [name for name, _ in request.given if graph.nodes[name].knob]
    return [name for name in knobs if source(graph, name) not in (ELAPSED, WAITED)]


def objections(request: Request, graph: Graph, config: Config, data: Dataset) -> Iterator[str]:
    given = dict(request.given)
    for name, first in guarded_groups(config, graph, request.domain).items():
        if data.groups.get(name) and name not in given:
            yield f"No {name} is given, so this may be {first}, a protected action. Give the {name}."
    if data.actions and bare_name(request.action) not in map(bare_name, data.actions):
        yield (
            f"The model has never seen {request.action}, which may be a protected action by another name. "
            f"It knows {shown([*data.actions])}."
        )
    if any(choice.cost < 0 for choice in request.options):
        yield "A negative cost is a gain that the graph's utility does not declare."


def refuse_strangers(
    workspace: Workspace,
    domain: str,
    graph: Graph,
    data: Dataset | None,
    values: dict[str, Any],
    decided: Decided | None,
) -> None:
    """To log an action for a stranger makes them known, and ends their protection. That takes an approval."""
    config, given = workspace.config(), decided.entry.body["given"] if decided else {}
    cleared = given if decided and not any(decided.objections) else {}
    groups = {
        name: value
        for name, value in (given | values).items()
        if name in graph.nodes and graph.nodes[name].is_group
    }
    fitted = [pair for pair in groups.items() if data and pair[0] in data.groups]
    known = Population.of(data, fitted).known if data else {}

    def is_logged(name: str) -> bool:
        log, now = workspace.log_in(config.timezone), datetime.now(UTC)
        return name == contact_node(graph) and bool(History.of(log, domain, groups[name], "", now).contact)

    for name, first in guarded_groups(config, graph, domain).items():
        if name not in groups or name in known or contact_key(cleared.get(name)) == contact_key(groups[name]):
            continue
        if not is_logged(name):
            raise InputError(
                f"This {name} is not in the log, which makes this {first}, a protected action. An assistant "
                "records it only for a decision that a person has approved. Otherwise `doable record` logs "
                "it, and so does the next backfill."
            )
