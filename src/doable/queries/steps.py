"""Which nodes a question must recompute, in which order, and what each of them sees."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from doable.graph.identify import NotIdentified, Plan
from doable.models.dataset import Values
from doable.models.fit import Fit
from doable.models.mechanism import Mechanism
from doable.queries.population import Population
from doable.queries.statements import Condition, Do


@dataclass(frozen=True)
class Step:
    name: str
    mechanism: Mechanism
    changes: Do
    """Applied to the step's inputs. The values that are passed along stay the natural ones."""
    gates: Mapping[str, str | None]
    """Each node's `when` node."""
    evidence: float | None = None
    limits: tuple[Condition, ...] = ()

    @property
    def gate(self) -> str | None:
        return self.gates[self.name]

    @property
    def reads(self) -> set[str]:
        """The natural values that the step needs."""
        inputs = {
            *self.mechanism.inputs,
            self.gate,
            *self.changes,
            *(self.gates[name] for name in self.changes),
        }
        return {name for name in inputs if name and (name not in self.changes or self.changes[name].times)}

    def sees(self, values: Values) -> Values:
        seen = dict(values)
        for name, change in self.changes.items():
            gate = self.gates[name]
            seen[name] = change.apply(values.get(name)) * (seen[gate] if gate else 1)
        return seen


def step_for(fit: Fit, plan: Plan, name: str, do: Do, evidence: float | None = None) -> Step:
    gates = {other: node.when for other, node in fit.graph.nodes.items()}
    inputs = plan.inputs[name] if evidence is None else fit.data.inputs(name)
    mechanism = fit.regression(name, inputs)
    if mechanism is None:
        raise NotIdentified(
            f"This question needs {name} regressed on {', '.join(inputs)}, and the "
            "fit holds no such regression. "
            "Ask with fewer --do and --given values, or mark the treatments as knobs and fit again."
        )
    return Step(name, mechanism, _changes_seen(fit, plan, name, do), gates, evidence)


def steps_to(
    fit: Fit, plan: Plan, outcome: str, do: Do, population: Population, instead: Mapping[str, Do]
) -> list[Step]:
    """The outcome's step comes last. A node in `instead` sees those changes rather than `do`.

    A node is recomputed if a change or a given value reaches it. All others keep their observed rows.
    """
    graph, limited = fit.graph, {condition.family.name for condition in population.limits}
    # Whether the outcome exists is part of the outcome, unless the rows themselves have to say.
    always, gate = {outcome, *limited}, graph.nodes[outcome].when
    while gate and fit.data.inputs(gate) and not population.fixed & {gate, *graph.descendants([gate])}:
        always, gate = always | {gate}, graph.nodes[gate].when
    moved: list[str] = []
    for name in (name for name in plan.inputs if name in fit.data.families):
        changes = _changes_seen(fit, plan, name, instead.get(name, do))
        stirred = bool(changes) or bool(set(moved) & set(plan.inputs[name]))
        if name in always or name in population.evidence or (stirred and name not in population.fixed):
            moved.append(name)
    steps: list[Step] = []
    needed = {outcome, *population.evidence, *limited}
    for name in [outcome, *(name for name in reversed(moved) if name != outcome)]:
        if name in needed:
            step = step_for(fit, plan, name, instead.get(name, do), population.evidence.get(name))
            steps.append(replace(step, limits=tuple(c for c in population.limits if c.family.name == name)))
            needed |= steps[-1].reads
    return steps[::-1]


def _changes_seen(fit: Fit, plan: Plan, name: str, do: Do) -> Do:
    inputs = set(plan.inputs[name]) - plan.natural[name]
    while gates := {gate for other in inputs & do.keys() if (gate := fit.graph.nodes[other].when)} - inputs:
        inputs |= gates
    return {other: do[other] for other in fit.graph.order if other in do and other in inputs}
