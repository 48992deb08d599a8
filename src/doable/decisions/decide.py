"""One decision, from the question to its entry in the audit trail."""

from collections.abc import Sequence
from dataclasses import replace

from doable.data.workspace import Workspace
from doable.decisions.audit import AuditTrail
from doable.decisions.policy import FEWEST_ROWS, Decision, judge, protections
from doable.decisions.utility import Option, value_options
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.models.versions import Version
from doable.queries.population import Population
from doable.queries.statements import Outcome, Settings, Untestable, pairs
from doable.queries.support import context_gaps


def decide(
    workspace: Workspace,
    domain: str,
    graph: Graph,
    version: Version | None,
    action: str,
    given: Settings,
    options: Sequence[Settings],
    *,
    level: float,
    seed: int,
) -> Decision:
    if not action.strip():
        raise InputError("The action has no name. Give one, as in --action send_followup.")
    config, stated = workspace.config(), list(pairs(given))
    for name, _ in stated:
        graph.node(name)
    valued: list[Option] = []
    new, objections, unknowable, warnings = list[str](), list[str](), list[str](), list[str]()
    if version is None:
        objections.append(f"There is no fitted model for {domain}. Run `doable fit {domain}`.")
    elif version.is_stale(graph):
        objections.append(f"The graph of {domain} has changed since its fit. Run `doable fit {domain}`.")
    else:
        fit = version.fit
        population = Population.of(fit.data, stated, action)
        new, warnings = population.new, [*population.notes, *context_gaps(fit, population)]
        try:
            valued, unknowable = value_options(fit, graph, population, options, level=level, seed=seed)
            rows = min(fit.health[Outcome.parse(fit.data, text).name].rows for text in graph.utility)
            if rows < FEWEST_ROWS:
                objections.append(f"The model has seen only {rows} outcomes, and acting takes {FEWEST_ROWS}.")
        except Untestable as refusal:
            objections.append(str(refusal))
    verdict, reasons, ranked = judge(
        valued, [*protections(config, graph, action, new), *objections], unknowable, config.thresholds
    )
    decision = Decision(
        "", domain, action, dict(stated), level, verdict, tuple(reasons), tuple(ranked), tuple(warnings)
    )
    entry = {key: value for key, value in decision.to_dict().items() if key != "id"}
    entry |= {
        "seed": seed,
        "utility": graph.utility,
        "thresholds": config.thresholds.model_dump(),
        "posterior": version and version.reference,
    }
    return replace(decision, id=AuditTrail(workspace.audit_path).append("decision", entry))
