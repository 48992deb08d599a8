"""All the tests together, with one rate of false alarms, and the next step in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from doable.checks.calibration import Calibration, calibration
from doable.checks.structure import Test, structure_tests
from doable.graph.schema import Graph
from doable.models.fit import Fit
from doable.results import Result, Table, shown
from doable.results.frames import Record, record

# The chance that a true graph fails any test of each kind. They add up to 5%.
EDGE_ALARMS, FORM_ALARMS, CALIBRATION_ALARMS = 0.03, 0.01, 0.01
NOTICEABLE = 0.04
"""A smaller miscalibration is not worth acting on, however sure."""
STEPS_SHOWN = 8


@dataclass(frozen=True, repr=False)
class Check(Result):
    verdict: str
    """`consistent`, or `contradicted`."""
    next_steps: tuple[str, ...]
    violations: tuple[Test, ...]
    """The failed tests, strongest first."""
    independences: tuple[Test, ...]
    mechanisms: tuple[Calibration, ...]
    misfits: tuple[str, ...]
    """The nodes whose mechanisms are miscalibrated."""
    warnings: tuple[str, ...]

    def records(self) -> Iterator[Record]:
        for test in dict.fromkeys((*self.violations, *self.independences)):
            yield record(test) | {"violated": test in self.violations}
        yield from ({"kind": "mechanism"} | record(mechanism) for mechanism in self.mechanisms)

    def blocks(self) -> Iterator[str | Table]:
        failed = sum(test.kind == "independence" for test in self.violations)
        yield (
            f"The graph is {self.verdict} {'with' if self.verdict == 'consistent' else 'by'} the data: "
            f"{failed} of {len(self.independences)} implied independences fail"
            + (", but a mechanism does not fit." if self.verdict != "consistent" and not failed else ".")
        )
        if self.mechanisms:
            rows = [
                (
                    m.node,
                    f"{m.elpd_loo:.3f}",
                    m.influential_rows,
                    f"{m.coverage:.0%}",
                    f"{m.miscalibration:.3f}",
                )
                for m in self.mechanisms
            ]
            yield Table(
                ("mechanism", "LOO elpd a row", "influential rows", "in 90% interval", "miscalibration"), rows
            )
        yield from (f"Next: {step}" for step in self.next_steps[:STEPS_SHOWN])


def check(fit: Fit, seed: int) -> Check:
    tests, rng = list(structure_tests(fit)), np.random.default_rng(seed)
    independences = [test for test in tests if test.kind == "independence"]
    forms = [test for test in tests if test.kind != "independence"]
    violations = [*_rejected(independences, EDGE_ALARMS), *_rejected(forms, FORM_ALARMS)]
    mechanisms = [calibration(fit, name, rng) for name in fit.data.modelled if fit.mechanisms[name].inputs]
    misfits = [
        m
        for m in mechanisms
        if m.p_value * len(mechanisms) < CALIBRATION_ALARMS and m.miscalibration > NOTICEABLE
    ]
    strongest = {frozenset([test.node, *test.others]): test for test in reversed(violations)}
    steps = [_advice(fit.graph, test) for test in violations if test in strongest.values()]
    steps += [
        f"{m.node} is not distributed as its type predicts (off by up to "
        f"{m.miscalibration:.0%}). Means are less affected than "
        "tails and counterfactuals. Try another `type`, or look for a parent that it lacks."
        for m in misfits
    ]
    sound = (
        "Nothing to mend. Data cannot show a confounder of two nodes that an edge "
        "already joins: see each effect's sensitivity."
    )
    return Check(
        "contradicted" if steps else "consistent",
        tuple(steps or [sound]),
        tuple(violations),
        tuple(independences),
        tuple(mechanisms),
        tuple(m.node for m in misfits),
        fit.warnings,
    )


def _rejected(tests: list[Test], alarms: float) -> Iterator[Test]:
    """Holm's procedure."""
    for place, test in enumerate(sorted(tests, key=lambda test: test.p_value)):
        if test.p_value * (len(tests) - place) >= alarms:
            return
        yield test


def _advice(graph: Graph, test: Test) -> str:
    node, other, evidence = test.node, test.others[0], f"(p = {test.p_value:.1g})"
    if test.kind == "interaction":
        return (
            f"{' and '.join(test.others)} do not just add up in {node} {evidence}. "
            f"Consider `interactions: [[{shown(test.others)}]]`."
        )
    if test.kind == "shape":
        return (
            f"The effect of {other} on {node} is not {graph.nodes[node].shapes[other]} "
            f"{evidence}. Consider the shape `smooth`."
        )
    either_way = not graph.nodes[other].is_group and other not in graph.ancestors([node])
    given = f" given {shown(test.given)}" if test.given else ""
    rivals = f", or {node} -> {other}, or a hidden common cause" if either_way else ""
    return f"{node} depends on {other}{given} {evidence}. Consider the edge {other} -> {node}{rivals}."
