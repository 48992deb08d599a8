"""From what was observed of a unit to weighted particles that stand for all that was not."""

from collections.abc import Collection

import numpy as np

from doable.arrays import Array, resample
from doable.errors import InputError
from doable.graph.identify import NotIdentified, Plan, identify
from doable.models.families.numerics import scipy
from doable.models.fit import Fit
from doable.models.mechanism import Window
from doable.queries.hindsight.twins import Twins
from doable.queries.hindsight.units import Unit
from doable.queries.hindsight.worlds import Equations, abduct
from doable.queries.newcomers import with_new_groups
from doable.queries.statements import Outcome

AIMING_ROUNDS = 5
WELL_AIMED, COLLAPSED = 0.4, 0.02
"""Shares of the particles that still count after weighting."""


def twins_of(
    fit: Fit,
    unit: Unit,
    outcome: Outcome,
    changed: Collection[str],
    seed: int,
    *,
    draws: int,
    particles: int,
    exact: bool = True,
) -> Twins:
    """With `exact`, a unit that leaves nothing open gets one particle, and every draw."""
    plan, ignored = _plan(fit, unit, outcome.name, changed)
    unseen = [name for name in plan.inputs if name not in {*unit.values, *unit.groups}]
    mediators = fit.graph.descendants(changed) & fit.graph.ancestors([outcome.name])
    if exact and not (unseen or mediators or unit.censored) and outcome.condition and outcome.family.ordered:
        draws, particles = fit.count, 1
    population, table, rng = unit.population, fit.data.completed(0), np.random.default_rng(seed)
    posterior, donors = with_new_groups(fit, population, seed)
    observed, censored = unit.arrays()
    known = {name: np.array([float(code)]) for name, code in population.known.items()}
    warnings = (
        *population.notes,
        *(f"The observed {name} is confounded, so it was not used." for name in ignored),
    )

    def sample(part: slice | Array, particles: int, aims: dict[str, tuple[float, float]]) -> Twins:
        equations = Equations.of(
            fit, plan, outcome.name, changed, Window(posterior, part), len(np.arange(fit.count)[part])
        )
        rows = rng.permutation(resample(population.weights(table, equations.sources), particles, rng))
        sources = {name: np.nan_to_num(table[name][rows]) for name in equations.sources}
        sources |= known | {name: codes[part] for name, codes in donors.items()}
        world = abduct(equations, sources | observed, censored, particles, rng, aims)
        return Twins(unit, outcome, equations, world, particles, seed, warnings)

    part: slice | Array = slice(draws)
    if donors:  # a new group differs in each draw, and the unit is all that we know of it
        evidence = sample(slice(None), 32 if unseen else 1, {}).log_evidence
        part = rng.permutation(resample(np.exp(evidence - evidence.max()), min(draws, fit.count), rng))
    twins = sample(part, particles, {})
    for _ in range(AIMING_ROUNDS):
        if _share_that_counts(twins) > WELL_AIMED:
            break
        twins = sample(part, particles, _aims(twins, unseen))
    if _share_that_counts(twins) < COLLAPSED:
        raise InputError(
            f"What was observed is too unusual, or too exact, to infer {', '.join(unseen)} from it. "
            "Give those with --observed too."
        )
    return twins


def _plan(fit: Fit, unit: Unit, outcome: str, changed: Collection[str]) -> tuple[Plan, list[str]]:
    """Observations after the outcome's ancestors matter only as witnesses of one that was not seen.
    Those that hidden nodes make unusable are returned."""
    plan, used, ignored = identify(fit.graph, changed, outcome), list[str](), []
    witnesses = fit.graph.descendants(plan.inputs.keys() - unit.values.keys() - unit.groups.keys())
    for name in fit.graph.order:
        if name in witnesses and name in unit.values and name not in plan.inputs:
            try:
                wider = identify(fit.graph, changed, outcome, [*used, name])
            except NotIdentified:
                wider = None
            if wider and all(
                fit.regression(n, wider.inputs[n])
                for n in wider.inputs
                if n in fit.data.families and wider.inputs[n] != plan.inputs.get(n)
            ):
                plan, used = wider, [*used, name]
            else:
                ignored.append(name)
    return plan, ignored


def _share_that_counts(twins: Twins) -> float:
    return float((1 / (twins.weights**2).sum(axis=1)).mean() / twins.particles)


def _aims(twins: Twins, unseen: list[str]) -> dict[str, tuple[float, float]]:
    """Where the weights say that each unseen number's noise lies, with room to spare."""
    aims = {}
    for name in unseen:
        if name in twins.equations.mechanisms and not twins.equations.mechanisms[name].family.discrete:
            scores, weights = (
                scipy.special.ndtri(twins.world.noise[name][0]),
                twins.weights / len(twins.weights),
            )
            mean = float((scores * weights).sum())
            aims[name] = mean, max(1.5 * float(np.sqrt(((scores - mean) ** 2 * weights).sum())), 0.01)
    return aims
