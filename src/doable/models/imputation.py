"""Multiple imputation under the graph's own mechanisms, so that nodes can still be fitted apart.

A Gibbs sampler alternates between parameters, from the pilot's approximation, and unknown cells, which
are proposed from their parents and weighted by their children. It is right for values missing at random.
"""

import math
from collections.abc import Mapping

import numpy as np

from doable.arrays import Array
from doable.graph.schema import Node
from doable.models.dataset import IMPUTATIONS, Dataset, Values
from doable.models.families.base import TINY
from doable.models.families.levelled import Levelled
from doable.models.mechanism import Draws, Mechanism, Window
from doable.models.sampling import kernels
from doable.models.sampling.pilot import Approximation, approximate, best_law
from doable.models.sampling.problem import Problem
from doable.models.sampling.whitening import whitening

PROPOSALS = 24
MOST_COMPANIONS = 25


def impute(data: Dataset, declared: Mapping[str, Mechanism], seed: np.random.SeedSequence) -> Values:
    """The unknown cells that some seen descendant depends on. The others stay as they are."""
    rng = np.random.default_rng(seed)
    cells = {name: rows for name in data.modelled if (rows := _to_impute(data, name)).any()}
    if not cells:
        return {}
    mechanisms = {name: declared[name] for name in data.modelled if cells.keys() & {name, *data.inputs(name)}}
    mechanisms |= _roots_given_roots(data, [name for name in cells if not data.inputs(name)])
    values = {name: np.array(column) for name, column in data.values.items()}
    for name, rows in cells.items():
        missing = rows & np.isnan(values[name])
        values[name][missing] = rng.choice(data.values[name][data.observed(name)], missing.sum())
    lacking = {name: data.lacking(name, m.inputs, cells) for name, m in mechanisms.items()}
    # Complete rows give a far better start than the random fill does, if there are enough of them.
    fits = {
        name: best_law(
            mechanism, data, data.values if (data.observed(name) & ~lacking[name]).sum() >= 50 else values
        )
        for name, mechanism in mechanisms.items()
    }
    # Each sweep remembers about the share of information that is missing.
    memory = max(float(rows.mean()) for rows in lacking.values())
    gap = min(max(math.ceil(math.log(0.1) / math.log(min(memory, 0.99))), 2), 12)
    kept: list[Values] = []
    for sweep in range(1, gap * (IMPUTATIONS + 2) + 1):
        mechanisms = {name: fit.problem.mechanism for name, fit in fits.items()}
        draws = {key: value for fit in fits.values() for key, value in _parameters(fit, rng).items()}
        for name in cells:
            _update(name, cells, values, data, mechanisms, draws, rng)
        fits = {
            name: approximate(Problem.of(mechanisms[name], data, values), fit.pilot, steps=1)
            for name, fit in fits.items()
        }
        if sweep % gap == 0:
            kept.append({name: values[name][data.unknown(name)] for name in cells})
    return {name: np.stack([table[name] for table in kept[-IMPUTATIONS:]]) for name in cells}


def fill_the_rest(
    data: Dataset, mechanisms: Mapping[str, Mechanism], draws: Draws, seed: np.random.SeedSequence
) -> Values:
    """Draw the cells that nothing seen depends on from the posterior, since queries may start from them."""
    rng = np.random.default_rng(seed)
    names = [name for name in data.modelled if data.unknown(name).any() and data.graph.children(name)]
    tables = []
    for imputation in range(IMPUTATIONS if names else 0):
        values = data.completed(imputation)
        for name in names:
            rows = data.unknown(name) & ~_to_impute(data, name)
            inputs = {n: np.nan_to_num(values[n][rows]) for n in data.inputs(name)}
            values[name] = np.array(values[name])
            one = Window(draws, slice(imputation, imputation + 1))
            values[name][rows] = _propose(mechanisms[name], data, rows, inputs, one, 1, rng)[0]
        tables.append(values)
    return {name: np.stack([values[name][data.unknown(name)] for values in tables]) for name in names}


def _to_impute(data: Dataset, name: str) -> Array:
    """A root is imputed in every row, since it may help to impute another."""
    children = [data.informative[child] for child in data.graph.children(name)]
    gated = [
        data.exists(child, data.values) & ~np.isnan(data.values[child])
        for child in data.graph.children(name)
        if data.graph.nodes[child].when == name
    ]
    needed = np.any([*children, *gated], axis=0) if data.inputs(name) else bool(children)
    return np.asarray(data.unknown(name) & needed)


def _roots_given_roots(data: Dataset, incomplete: list[str]) -> dict[str, Mechanism]:
    """Graphs seldom say how their roots go together, yet a missing one must be imputed as if they did."""
    roots = [name for name in data.values if not data.inputs(name) and not data.unknown(name).any()]
    mechanisms = {}
    for name in incomplete:
        near = data.graph.ancestors(data.graph.descendants([name]))
        companions = tuple(root for root in roots if root in near)[-MOST_COMPANIONS:]
        numeric = [c for c in companions if c in data.families and not isinstance(data.families[c], Levelled)]
        node = Node(
            type=data.families[name].type, parents=companions, shapes=dict.fromkeys(numeric, "linear")
        )
        mechanisms[name] = Mechanism.build(name, data, node)
        roots.append(name)
    return mechanisms


def _parameters(fit: Approximation, rng: np.random.Generator) -> Draws:
    white = rng.standard_normal(len(fit.pilot.theta) + len(fit.pilot.scales))
    theta, scales, _, _ = kernels.colour(whitening(fit), white)
    return fit.problem.named(theta[None], scales[None])


def _update(
    name: str,
    cells: Values,
    values: Values,
    data: Dataset,
    mechanisms: Mapping[str, Mechanism],
    draws: Draws,
    rng: np.random.Generator,
) -> None:
    """Choose between the current cells and fresh proposals. What exists only `when` the node is true
    moves with it."""
    rows = cells[name]
    trial = {n: column[rows] for n, column in values.items()}
    moved: list[str] = []
    score = np.zeros((PROPOSALS + 1, rows.sum()))
    for other in (name, *(n for n in data.modelled if n in mechanisms and n != name)):
        mechanism, gate = mechanisms[other], data.graph.nodes[other].when
        if other != name and not set(moved) & {*mechanism.inputs, gate}:
            continue
        inputs = {n: np.nan_to_num(trial[n]) for n in (*mechanism.inputs, *([gate] if gate else []))}
        free = np.zeros(rows.sum(), dtype=bool)
        if other == name or (gate in moved and other in cells):
            free = cells[other][rows]
            later = {n: value[1:] if value.ndim == 2 else value for n, value in inputs.items()}
            proposed = np.where(
                free, _propose(mechanism, data, rows, later, draws, PROPOSALS, rng), trial[other]
            )
            trial[other] = np.vstack([trial[other], proposed])
            moved.append(other)
        if other != name:
            score += np.where(free, 0, _log_chance(mechanism, data, rows, trial[other], inputs, draws))
    chosen = (np.nan_to_num(score, nan=-np.inf) + rng.gumbel(size=score.shape)).argmax(axis=0)
    for other in moved:
        values[other][rows] = trial[other][chosen, np.arange(len(chosen))]


def _propose(
    mechanism: Mechanism,
    data: Dataset,
    rows: Array,
    inputs: Values,
    draws: Draws,
    count: int,
    rng: np.random.Generator,
) -> Array:
    family = mechanism.family
    eta, spread = mechanism.predict(inputs, draws)
    noise = rng.uniform(TINY, 1 - TINY, (family.noise_size, count, rows.sum()))
    if (censored := data.is_censored(family.name)[rows]).any():
        reached = family.cdf(np.nan_to_num(data.values[family.name][rows]), eta, spread) * censored
        noise = np.minimum(reached + (1 - reached) * noise, 1 - TINY)
    gate = data.graph.nodes[family.name].when
    return np.asarray(family.draw(noise, eta, spread) * (inputs[gate] if gate else 1))


def _log_chance(
    mechanism: Mechanism, data: Dataset, rows: Array, value: Array, inputs: Values, draws: Draws
) -> Array:
    family, y = mechanism.family, np.nan_to_num(value)
    eta, spread = mechanism.predict(inputs, draws)
    chance = family.log_density(y, eta, spread)
    if (censored := data.is_censored(family.name)[rows] & (value == data.values[family.name][rows])).any():
        chance = np.where(censored, np.log(np.maximum(1 - family.cdf(y, eta, spread), 1e-300)), chance)
    if gate := data.graph.nodes[family.name].when:
        chance = np.where(inputs[gate], chance, np.where(y == 0, 0, -np.inf))
    return np.where(np.isnan(value), 0, chance)
