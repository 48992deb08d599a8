"""One decision, from the question to its entry in the audit trail."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from doable.data.workspace import Workspace
from doable.decisions.audit import AuditTrail
from doable.decisions.policy import Decision, judge, protections
from doable.decisions.utility import Option, value_options
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.models.fit import Fit
from doable.models.versions import Version
from doable.queries import caveats
from doable.queries.population import Population
from doable.queries.statements import Outcome, Settings, Untestable, pairs
from doable.queries.support import context_gaps

FEWEST_ROWS = 20
LEEWAY = 0.5
"""How far past the data's range, as a share of it, a given value may lie. Time alone takes some a little
past."""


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
    objections = list(protections(config, graph, action, (), ()))
    if version is None:
        findings = _Findings([f"There is no fitted model for {domain}. Run `doable fit {domain}`."])
    elif version.is_stale(graph):
        findings = _Findings([f"The graph of {domain} has changed since its fit. Run `doable fit {domain}`."])
    else:
        population = Population.of(version.fit.data, stated, action)
        objections = list(protections(config, graph, action, population.new, version.fit.data.actions))
        findings = _findings(version.fit, graph, population, options, level, seed)
    verdict, reasons, ranked = judge(
        findings.options, [*objections, *findings.objections], findings.unknowable, config.thresholds
    )
    decision = Decision(
        "",
        domain,
        action,
        dict(stated),
        level,
        verdict,
        tuple(reasons),
        tuple(ranked),
        tuple(findings.notes),
        tuple(findings.warnings),
    )
    entry = {key: value for key, value in decision.to_dict().items() if key != "id"}
    entry |= {
        "seed": seed,
        "utility": graph.utility,
        "thresholds": config.thresholds.model_dump(),
        "posterior": version and version.reference,
    }
    return replace(decision, id=AuditTrail(workspace.audit_path).append("decision", entry))


@dataclass
class _Findings:
    objections: list[str]
    options: list[Option] = field(default_factory=list)
    unknowable: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _findings(
    fit: Fit, graph: Graph, population: Population, asked: Sequence[Settings], level: float, seed: int
) -> _Findings:
    unrecorded = _unrecorded_gains(fit, graph)
    graph = graph.model_copy(
        update={"utility": {t: w for t, w in graph.utility.items() if t not in unrecorded}}
    )
    try:
        options, unknowable = value_options(fit, graph, population, asked, level=level, seed=seed)
    except Untestable as refusal:
        return _Findings([str(refusal)])
    outcomes, objections = (
        [Outcome.parse(fit.data, text) for text in graph.utility],
        list(context_gaps(fit, population, LEEWAY)),
    )
    if (rows := min(fit.health[outcome.name].rows for outcome in outcomes)) < FEWEST_ROWS:
        objections.append(f"The model has seen only {rows} outcomes, and acting takes {FEWEST_ROWS}.")
    notes = [note for outcome in outcomes for note in caveats.notes(fit, outcome)]
    warnings = [
        *population.notes,
        *context_gaps(fit, population),
        *(text for o in outcomes for text in caveats.about(fit, o)),
    ]
    warnings += [f"{name} is not in the data, so the utility leaves it out." for name in unrecorded]
    warnings += [
        text
        for o in outcomes
        for text in caveats.between_groups(fit, o, {name for option in options for name in option.do})
    ]
    return _Findings(
        objections, options, unknowable, list(dict.fromkeys(notes)), list(dict.fromkeys(warnings))
    )


def _unrecorded_gains(fit: Fit, graph: Graph) -> list[str]:
    """Leaving out a gain errs on the safe side, if another is left to weigh. A harm is never left out."""
    absent = [name for name in graph.utility if name in graph.nodes and name not in fit.data.families]
    gains = [name for name in absent if graph.utility[name] > 0 and graph.nodes[name].type != "continuous"]
    return gains if any(weight > 0 for name, weight in graph.utility.items() if name not in gains) else []
