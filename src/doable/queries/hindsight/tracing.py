"""Why did it fail, and what is the smallest change that would have saved it?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from doable.arrays import Array
from doable.errors import InputError
from doable.graph.identify import NotIdentified, identify
from doable.graph.schema import Graph
from doable.models.families.base import Value
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.queries import caveats
from doable.queries.hindsight.abduction import twins_of
from doable.queries.hindsight.blame import ordinary, shapley
from doable.queries.hindsight.fixes import Fix, fixes
from doable.queries.hindsight.twins import ASSUMPTION, Twins
from doable.queries.hindsight.units import Unit
from doable.queries.hindsight.worlds import Equations
from doable.queries.statements import Outcome
from doable.results import Estimate, Result, Table, shown
from doable.results.frames import Record, record

UNUSUAL = 0.05
UNUSUAL_OUTCOME = 0.01
"""Stricter, because we look at an outcome only when it is a failure."""
MATTERS = 0.1
"""The share of the blame from which an unusual value counts as a fault."""


@dataclass(frozen=True)
class Finding:
    node: str
    value: Value | None
    expected: Value | None
    """From its parents: the mean, or the likeliest level."""
    surprise: float | None
    """The chance of a value at least this unusual, given its parents."""
    as_expected: bool
    blame: float
    """Its share of the failure. Negative if it helped."""


@dataclass(frozen=True)
class Link:
    parent: str
    child: str
    held: bool


@dataclass(frozen=True, repr=False)
class Trace(Result):
    event: str | None
    want: str
    level: float
    verdict: str
    nodes: tuple[Finding, ...]
    luck: float
    links: tuple[Link, ...]
    broken_links: tuple[Link, ...]
    fixes: tuple[Fix, ...]
    assumption: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def estimates(self) -> Mapping[str, Estimate]:
        return {shown(fix.do): fix.probability for fix in self.fixes}

    def records(self) -> Iterator[Record]:
        """The nodes with their blame, then the fixes with their chances."""
        yield from ({"kind": "node"} | record(node) for node in self.nodes)
        yield {"kind": "luck", "blame": self.luck}
        for fix in self.fixes:
            yield {"kind": "fix", "do": fix.do, "estimate": fix.probability} | record(fix, "probability")

    def blocks(self) -> Iterator[str | Table]:
        yield f"Wanted {self.want}{f' from {self.event}' if self.event else ''}. {self.verdict}"
        rows = [
            (n.node, n.value, n.expected, "" if n.as_expected else "unusual", f"{n.blame:+z.0%}")
            for n in self.nodes
        ]
        yield Table(
            ("node", "was", "expected", "", "blame"),
            [*rows, ("plain bad luck", "", "", "", f"{self.luck:+.0%}")],
        )
        if not self.fixes:
            yield "No change of knobs is known to help."
            return
        costs = any(fix.cost for fix in self.fixes)
        yield Table(
            ["had it been", f"chance of success ({self.level:.0%})", "bounds", *["cost"] * costs],
            [
                [fix.do, fix.probability, "{:.2f} to {:.2f}".format(*fix.bounds), *[fix.cost] * costs]
                for fix in self.fixes
            ],
        )
        yield f"Assumes: {self.assumption}"


def trace(
    fit: Fit, declared: Graph, unit: Unit, want: Outcome, *, event: str | None, level: float, seed: int
) -> Trace:
    unit = _failed(unit, want)
    twins = twins_of(fit, unit, want, (), seed, draws=20, particles=200, exact=False)
    nodes, luck = _findings(twins)
    faulty = [n.node for n in nodes if not n.as_expected and n.blame >= MATTERS]
    links = [Link(parent, n.node, n.node not in faulty) for n in nodes for parent in fit.data.inputs(n.node)]
    found, refusals = _fixes(fit, declared, unit, want, level, seed)
    return Trace(
        event=event,
        want=str(want.condition),
        level=level,
        verdict=_verdict(fit, nodes, faulty),
        nodes=tuple(nodes),
        luck=luck,
        links=tuple(links),
        broken_links=tuple(link for link in links if not link.held),
        fixes=tuple(found),
        assumption=ASSUMPTION,
        notes=caveats.notes(fit, want),
        warnings=(*caveats.about(fit, want), *twins.warnings, *refusals),
    )


def _failed(unit: Unit, want: Outcome) -> Unit:
    family, name = want.family, want.name
    if want.condition is None:
        raise InputError(f"Say what was wanted of {name!r}, as in '{name}>VALUE' or '{name}<VALUE'.")
    if want.condition.sign == "=" and not family.discrete and want.condition.value not in family.bounds:
        raise InputError(
            f"{name!r} is never exactly one value. Want a range, as in '{name}>{want.condition.value:g}'."
        )
    if name not in unit.values:
        if not (isinstance(family, Levelled) and len(family.levels) == 2):
            raise InputError(f"The trace needs the outcome as it was. Add --observed {name}=VALUE.")
        unit = unit.observing({name: family.show(float(want.condition.holds(np.zeros(()))))})
    exists = unit.values.get(unit.data.graph.nodes[name].when or "", 1)
    if name in unit.censored and unit.values[name] < want.condition.value:
        raise InputError(
            f"{name} is still running and may yet meet {want.condition}: pending is not failure."
        )
    if want.measure(np.array(unit.values[name] + (name in unit.censored) * 1e-9), np.array(exists)):
        raise InputError(
            f"This unit already has {want.condition}, so there is no failure to trace. Try `counterfactual`."
        )
    return unit


def _findings(twins: Twins) -> tuple[list[Finding], float]:
    equations, name, rng = twins.equations, twins.outcome.name, np.random.default_rng([twins.seed, 3])
    parts, none, every = shapley(
        equations, twins.outcome, ordinary(equations, twins.particles, rng), twins.world, twins.particles, rng
    )

    def share(part: Array) -> float:
        return float((part * twins.weights).sum() / max(((1 - none) * twins.weights).sum(), 1e-12))

    luck, outcome = share(1 - every), _finding(twins, name, 0.0, UNUSUAL_OUTCOME)
    if not outcome.as_expected:
        luck, outcome = 0.0, replace(outcome, blame=luck)
    findings = [outcome, *(_finding(twins, other, share(part), UNUSUAL) for other, part in parts.items())]
    return sorted(findings, key=lambda finding: -finding.blame), luck


def _finding(twins: Twins, name: str, blame: float, unusual: float) -> Finding:
    fit, unit = twins.equations.fit, twins.unit
    if name not in unit.values or unit.values.get(fit.graph.nodes[name].when or "") == 0:
        return Finding(name, unit.show(name), None, None, True, blame)
    mechanism = twins.equations.mechanisms.get(name, fit.mechanisms[name])
    family, y = mechanism.family, np.array([unit.values[name]])
    eta, spread = mechanism.predict(twins.world.values, twins.equations.draws)
    before = twins.weights_given(fit.graph.ancestors([name]))

    def average(values: Array) -> float:
        return float((values * before).sum(axis=-1).mean())

    if isinstance(family, Levelled):
        chances = np.array([average(chance) for chance in family.probabilities(eta, spread)])
        expected, surprise = (
            family.show(int(chances.argmax())),
            float(chances[chances <= chances[int(y[0])]].sum()),
        )
    else:
        tails = [
            1 - average(family.below(y, eta, spread)),
            1 if name in unit.censored else average(family.cdf(y, eta, spread)),
        ]
        expected, surprise = average(family.mean(eta, spread)), min(2 * min(tails), 1.0)
    return Finding(name, unit.show(name), expected, surprise, surprise >= unusual, blame)


def _verdict(fit: Fit, nodes: list[Finding], faulty: list[str]) -> str:
    if not faulty:
        leading = [node.node for node in nodes if node.blame >= 2 * MATTERS]
        against = (
            f" The odds were worse than usual because of {', '.join(leading)}."
            if leading
            else " It was plain bad luck."
        )
        return "Nothing was wrong: every link that mattered held." + against
    return " ".join(
        f"{name} did not follow from {', '.join(fit.data.inputs(name))}."
        if fit.data.inputs(name)
        else f"{name} had an unusual value."
        for name in faulty
    )


def _fixes(
    fit: Fit, declared: Graph, unit: Unit, want: Outcome, level: float, seed: int
) -> tuple[list[Fix], list[str]]:
    """Knobs whose effects cannot be known are named and left out. If that is all of them, the trace is
    refused."""
    upstream = fit.graph.ancestors([want.name])
    knobs, refusals = [], []
    for name in (name for name in fit.data.modelled if name in upstream and declared.nodes[name].knob):
        try:
            Equations.of(fit, identify(fit.graph, [name], want.name), want.name, [name], fit.draws, fit.count)
            knobs.append(name)
        except NotIdentified as refusal:
            refusals.append(str(refusal))
    if refusals and not knobs:
        raise NotIdentified(refusals[0])
    try:
        return fixes(fit, declared, unit, want, knobs, level=level, seed=seed), refusals
    except NotIdentified:
        singles = [
            fix for knob in knobs for fix in fixes(fit, declared, unit, want, [knob], level=level, seed=seed)
        ]
        refusals.append("The knobs' joint effects cannot be known from this fit, so each is changed alone.")
        return sorted(singles, key=lambda fix: fix.cost - fix.probability.mean), refusals
