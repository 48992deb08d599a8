"""One decision. It depends on its inputs alone, so the audit trail can replay it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from doable.data.config import Config, time_zone
from doable.data.workspace import Workspace
from doable.decisions import assistants
from doable.decisions.audit import AuditTrail
from doable.decisions.context import Context
from doable.decisions.fields import contact_node, node_of, refuse_outcomes
from doable.decisions.history import History
from doable.decisions.policy import Decision, first_contacts, judge, protections, risks
from doable.decisions.request import Request, action_set_by
from doable.decisions.search import search
from doable.decisions.utility import Option, Valuer
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.models.families.base import Value
from doable.models.fit import Fit
from doable.models.versions import Version
from doable.queries import caveats
from doable.queries.statements import Untestable
from doable.queries.support import context_gaps
from doable.results import plain

FEWEST_ROWS = 20
LEEWAY = 0.5
"""How far past the data's range, as a share of it, a given value may lie. Time alone takes some a little
past."""


@dataclass(frozen=True)
class Inputs:
    """All that a decision rests on, but for the posterior."""

    request: Request
    history: History
    graph: Graph
    config: Config

    @classmethod
    def from_body(cls, body: Mapping[str, Any]) -> Self:
        return TypeAdapter(cls).validate_python(body["inputs"])

    def to_body(self) -> dict[str, Any]:
        return {
            "request": plain(self.request),
            "history": plain(self.history),
            "graph": self.graph.model_dump(mode="json", by_alias=True, exclude_defaults=True),
            "config": self.config.model_dump(include={"thresholds", "protected_actions", "timezone"}),
        }


def decide(
    workspace: Workspace, request: Request, graph: Graph, config: Config, version: Version | None
) -> Decision:
    _check_given(request, graph)
    log, history = workspace.log_in(config.timezone), History()
    if (contact := dict(request.given).get(contact_node(graph) or "")) is not None:
        history = History.of(log, request.domain, contact, request.action, request.time)
    inputs = Inputs(request, history, graph, config)
    damaged = version is not None and not _is_intact(version)
    version = None if damaged else version
    decision = weigh(inputs, version, damaged=damaged)
    body = {key: value for key, value in decision.to_dict().items() if key != "id"} | {
        "inputs": inputs.to_body(),
        "posterior": version and version.reference,
        "log_bytes": log.path.stat().st_size if log.path.exists() else 0,
    }
    return replace(decision, id=AuditTrail(workspace.audit_path).append("decision", body))


def _check_given(request: Request, graph: Graph) -> None:
    names = [name for name, _ in request.given]
    outcomes = {node_of(outcome, graph) for outcome in request.utility}
    refuse_outcomes(graph, names, outcomes, "It is not known before the action, so drop it from --given.")
    for name in names:
        if graph.nodes[name].is_group and names.count(name) > 1:
            raise InputError(f"{name!r} is given twice. Decide for one at a time.")
    if request.assistant and (knobs := assistants.given_knobs(request, graph)):
        raise InputError(f"{knobs[0]!r} is a knob. Set it in every option, and leave it out of `given`.")


def _is_intact(version: Version) -> bool:
    try:
        stat = version.path.stat()
    except OSError:
        return False
    return _was_intact(version, (stat.st_ino, stat.st_size, stat.st_ctime_ns))


@lru_cache(maxsize=16)
def _was_intact(version: Version, stamp: tuple[int, ...]) -> bool:
    """The file is hashed again only once its stamp changes."""
    return version.is_intact()


def weigh(inputs: Inputs, version: Version | None, *, damaged: bool = False) -> Decision:
    """`damaged` says why there is no version."""
    request, graph, domain = inputs.request, inputs.graph, inputs.request.domain
    contact, logged = contact_node(graph), version.fit.data.actions if version else ()
    if version is None or version.is_stale(graph):
        lack = (
            f"The graph of {domain} has changed since its fit"
            if version
            else f"The posterior of {domain} is missing or was changed"
            if damaged
            else f"There is no fitted model for {domain}"
        )
        found = _Findings([f"{lack}. Run `doable fit {domain}`."])
        found.new = [name for name, _ in request.given if name == contact]
    else:
        found = _findings(inputs, version.fit)
    strangers = [name for name in found.new if not (name == contact and inputs.history.contact)]
    named = dict.fromkeys([request.action, action_set_by(request.given, graph) or request.action])
    objections = [
        *(text for action in named for text in protections(inputs.config, action, logged)),
        *first_contacts(inputs.config, graph, domain, strangers),
        *found.objections,
    ]
    if request.assistant and version:
        objections += assistants.objections(request, graph, inputs.config, version.fit.data)
    ruling = judge(
        request, inputs.config, found.options, found.baseline, objections, found.unknowable, logged
    )
    return Decision(
        id="",
        domain=domain,
        action=request.action,
        time=request.time,
        given=dict(request.given),
        context=found.filled,
        level=request.level,
        verdict=ruling.verdict,
        reasons=tuple(ruling.reasons),
        options=tuple(ruling.options),
        chosen=ruling.chosen,
        propensity=None if ruling.chosen is None else ruling.options[ruling.chosen].propensity,
        baseline=found.baseline,
        base_rates=found.base_rates,
        notes=tuple(dict.fromkeys(found.notes)),
        warnings=tuple(dict.fromkeys(found.warnings)),
    )


@dataclass
class _Findings:
    objections: list[str]
    new: list[str] = field(default_factory=list)
    filled: dict[str, Value] = field(default_factory=dict)
    options: list[Option] = field(default_factory=list)
    baseline: Option | None = None
    base_rates: dict[str, float] = field(default_factory=dict)
    unknowable: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _findings(inputs: Inputs, fit: Fit) -> _Findings:
    request, config = inputs.request, inputs.config
    context = Context.of(request, inputs.graph, fit.data, inputs.history, time_zone(config.timezone or "UTC"))
    population, unrecorded = context.population, _unrecorded_gains(fit, inputs.graph, request.utility)
    found = _Findings(list(context_gaps(fit, population, LEEWAY)), population.new, context.filled)
    valuer = Valuer(fit, context, {t: w for t, w in request.utility.items() if t not in unrecorded})
    try:
        outcomes = [question.outcome for question in valuer.questions.values()]
    except Untestable as refusal:
        return replace(found, objections=[str(refusal)])
    found.options = (
        valuer.value(request.options)
        if request.options
        else search(valuer, lambda option: not any(risks(option, config)))
    )
    if request.baseline:
        found.baseline = next(iter(valuer.value([request.baseline])), None)
        doubts = found.baseline.doubts if found.baseline else [valuer.unknowable.pop(request.baseline)]
        found.objections += [f"The baseline is in doubt: {doubt}" for doubt in doubts]
    if (rows := min(fit.health[outcome.name].rows for outcome in outcomes)) < FEWEST_ROWS:
        found.objections.append(f"The model has seen only {rows} outcomes, and acting takes {FEWEST_ROWS}.")
    treatments = {name for option in found.options for name in option.do}
    found.unknowable = list(valuer.unknowable.values())
    found.base_rates = {text: float(np.nanmean(seen)) for text, seen in valuer.seen.items()}
    found.notes = [*context.notes, *(note for outcome in outcomes for note in caveats.notes(fit, outcome))]
    found.warnings = [
        *population.notes,
        *(
            f"{name} is given, so this is about the rows that had it. To weigh setting it, use --option."
            for name in assistants.given_knobs(request, inputs.graph)
        ),
        *context_gaps(fit, population),
        *(text for outcome in outcomes for text in caveats.about(fit, outcome)),
        *(f"{name} is not in the data, so the utility leaves it out." for name in unrecorded),
        *(text for outcome in outcomes for text in caveats.between_groups(fit, outcome, treatments)),
    ]
    return found


def _unrecorded_gains(fit: Fit, graph: Graph, utility: Mapping[str, float]) -> list[str]:
    """Leaving out a gain errs on the safe side, if another is left to weigh. A harm is never left out."""
    absent = [name for name in utility if name in graph.nodes and name not in fit.data.families]
    gains = [name for name in absent if utility[name] > 0 and graph.nodes[name].type != "continuous"]
    return gains if any(weight > 0 for name, weight in utility.items() if name not in gains) else []
