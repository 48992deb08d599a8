"""What each knob does to each outcome, or why that cannot be said."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from doable.arrays import Array
from doable.decisions.fields import node_of
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.models.families.base import Value
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.queries import caveats
from doable.queries.curves import Curve, curve, usual_doses
from doable.queries.effects import Comparison, Effect, effect, usual_values
from doable.queries.ends import ends, outcomes
from doable.queries.population import Population
from doable.queries.question import Question
from doable.queries.statements import Change, Outcome, family_for
from doable.queries.support import gaps
from doable.results import LEVEL

MOST_LEVELS = 8
MOST_PAIRS = 36


@dataclass(frozen=True)
class Setting:
    value: Value
    outcome: Array
    """Its draws, but for a term that all settings share."""
    cost: float
    share: float
    """Of the rows, those at or nearest this value."""
    usable: bool
    """The data supports it, and it lies in the knob's range."""


@dataclass(frozen=True)
class Influence:
    knob: str
    outcome: str
    """As the utility writes it."""
    obstacle: str = ""
    """Why nothing may be advised from it."""
    effect: Effect | None = None
    curve: Curve | None = None
    seen: Array | None = None
    settings: tuple[Setting, ...] = ()
    cautions: tuple[str, ...] = ()
    """Those that go with any answer about the outcome."""


def influences(fit: Fit, graph: Graph, seed: int) -> list[Influence]:
    found: list[Influence] = []
    for knob, outcome in _pairs(fit, graph):
        try:
            if len(found) >= MOST_PAIRS:
                raise InputError(f"A page holds {MOST_PAIRS} effects. Ask `doable effect` for this one.")
            found.append(_influence(fit, graph, knob, outcome, seed))
        except InputError as error:
            found.append(Influence(knob, outcome, str(error)))
    return found


def _pairs(fit: Fit, graph: Graph) -> Iterator[tuple[str, str]]:
    """A knob that reaches none of the outcomes is shown on the last nodes that it does reach."""
    for knob in (name for name, node in graph.nodes.items() if node.knob):
        reached = graph.descendants([knob])
        own = [text for text in outcomes(graph, fit.data) if node_of(text, graph) in reached]
        varying = [text for text in own if node_of(text, graph) in fit.data.modelled]
        shown = varying or [name for name in ends(fit.data) if name in reached] or own or [""]
        yield from ((knob, text) for text in (shown if knob in fit.data.modelled else shown[:1]))


def _influence(fit: Fit, graph: Graph, knob: str, text: str, seed: int) -> Influence:
    data, node = fit.data, graph.nodes[knob]
    family = family_for(data, knob, "a treatment")
    if not text:
        raise InputError("It acts on no outcome that the data holds.")
    question = Question(fit, Outcome.parse(data, text), Population.of(data), seed)
    if question.outcome.name not in fit.graph.descendants([knob]):
        raise InputError(f"Its paths to {question.outcome.name} run through nodes that never vary.")
    seen, values = data.values[knob][data.observed(knob)], usual_values(data, knob)
    if isinstance(family, Levelled):
        counts = {value: int((seen == family.parse(value)).sum()) for value in values}
        commonest = sorted(values, key=lambda value: -counts[value])[:MOST_LEVELS]
        values = [value for value in values if counts[value] and value in commonest]
        if len(values) < 2:
            raise InputError("It has one value wherever it exists. Gather rows where it varies.")
    changes = [Change.parse(data, knob, value) for value in values]
    found = effect(question, Comparison([{knob: change} for change in changes], {}, False, (), None, LEVEL))
    if isinstance(family, Levelled):
        doses, draws = None, [each.estimate.samples for each in found.effects]
        draws.append(np.zeros_like(draws[0]))
        supported = [not any(gaps(fit, question.population, {knob: change})) for change in changes]
        shares = [float((seen == change.plus).mean()) for change in changes]
    else:
        changes = [Change(family, dose) for dose in _doses(fit, knob, seen)]
        doses = curve(question, changes, {}, quantile=None, level=LEVEL)
        draws = [point.estimate.samples for point in doses.points]
        low, high = node.range or family.bounds
        supported = [
            p.supported and low <= c.plus <= high for p, c in zip(doses.points, changes, strict=True)
        ]
        nearest = abs(seen[:, None] - [change.plus for change in changes]).argmin(axis=1)
        shares = list(np.bincount(nearest, minlength=len(changes)) / len(seen))
    settings = tuple(
        Setting(change.value, own, change.cost(node, seen), share, usable)
        for change, own, share, usable in zip(changes, draws, shares, supported, strict=True)
    )
    obstacles = [*found.identification.doubts, *caveats.between_groups(fit, question.outcome, [knob])]
    if question.outcome.only_where_it_exists and (gate := graph.nodes[question.outcome.name].when):
        obstacles.append(f"{text} exists only where {gate} is true, so this is descriptive, not causal.")
    cautions = tuple(caveats.about(fit, question.outcome))
    return Influence(knob, text, " ".join(obstacles), found, doses, seen, settings, cautions)


def _doses(fit: Fit, knob: str, seen: Array) -> list[float]:
    """Even steps, and the quartiles, between which most of a skewed number lies. Rounded, to be read."""
    exact = np.unique([*usual_doses(fit.data, knob), *np.quantile(seen, [0.25, 0.5, 0.75], method="nearest")])
    decimals = 2 - int(np.floor(np.log10(np.ptp(exact) or 1)))
    by_range, by_size = exact.round(decimals), np.array([float(f"{dose:.2g}") for dose in exact])
    rounded = np.where(abs(by_range - exact) < abs(by_size - exact), by_range, by_size)
    return [float(dose) for dose in np.unique(np.clip(rounded, seen.min(), seen.max()))]
