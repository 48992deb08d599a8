"""Whether the data has seen what a question asks about."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from doable.arrays import Array
from doable.models.dataset import Values
from doable.models.families.base import Family
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.models.mechanism import Window
from doable.queries.population import ENOUGH_MATCHES, Population
from doable.queries.statements import Change, Do
from doable.results import shown

FEWEST_ROWS = 5
RARE_LEVEL = 0.01
RARE_TAIL = 0.001
SHARE = 0.2
"""A value lacks support when it is that rare for more than this share of the rows asked about."""
ROWS_TRIED, DRAWS_TRIED = 500, 20


def gaps(fit: Fit, population: Population, do: Do) -> Iterator[str]:
    """Each way in which the intervention goes beyond the data."""
    values = population.table()
    for name in do:
        if gap := _unseen(fit, population, values, do[name]) or _improbable(
            fit, population, values, do, name
        ):
            yield gap
    context = population.rows(values, by_group=False)
    levels = {
        n: values[n][context] == c.plus
        for n, c in do.items()
        if isinstance(c.family, Levelled) and not c.times
    }
    for a, b in combinations(levels, 2):
        if not (levels[a] & levels[b]).any() and levels[a].mean() * levels[b].sum() >= FEWEST_ROWS:
            yield (
                f"{_label(do[a])} and {_label(do[b])} never occur together in the "
                "data, so this is extrapolation."
            )


def context_gaps(fit: Fit, population: Population, leeway: float = 0.0) -> Iterator[str]:
    """Given values that the data has not seen, by more than `leeway` times its range."""
    data = fit.data
    for name, value in population.evidence.items():
        family, seen = data.families[name], data.values[name][data.observed(name)]
        far = isinstance(family, Levelled) or max(value - seen.max(), seen.min() - value) > leeway * np.ptp(
            seen
        )
        if far and (gap := _out_of_range(Change(family, value), seen)):
            yield gap


def _label(change: Change) -> str:
    return f"{change.family.name}={shown(change.value)}"


def _near(family: Family, seen: Array, value: float) -> Array:
    return np.asarray(
        abs(seen - value) <= (0 if isinstance(family, Levelled) else 0.3 * seen.std() + 0.02 * np.ptp(seen))
    )


def _out_of_range(change: Change, seen: Array) -> str | None:
    if isinstance(change.family, Levelled):
        unseen = not change.times and not (seen == change.plus).any()
        return f"{_label(change)} never occurs in the data, so this is extrapolation." if unseen else None
    wanted = change.apply(seen)
    outside = float(((wanted < seen.min()) | (wanted > seen.max())).mean())
    if outside <= SHARE:
        return None
    rows = f" in {outside:.0%} of rows" if change.times else ""
    return (
        f"{_label(change)} lies outside the observed range, {shown(seen.min())} to "
        f"{shown(seen.max())}{rows}: this is extrapolation."
    )


def _unseen(fit: Fit, population: Population, values: Values, change: Change) -> str | None:
    name = change.family.name
    observed = fit.data.observed(name)
    if (
        not (population.rows(values) & fit.data.exists(name, values)).any()
        and fit.graph.nodes[name].when not in population.evidence
    ):
        return f"{name} does not exist in the rows asked about, so setting it changes nothing."
    if (gap := _out_of_range(change, values[name][observed])) or change.times:
        return gap
    near = _near(change.family, values[name][observed], change.plus)
    if near.sum() < min(FEWEST_ROWS, len(near) / 10):
        return f"The data has only {near.sum()} rows at or near {_label(change)}, so this is extrapolation."
    # A known group borrows from the others, so its own rows need not hold the value.
    here = near[population.rows(values, by_group=False)[observed]]
    if len(here) >= ENOUGH_MATCHES and here.sum() < min(FEWEST_ROWS, len(here) * RARE_LEVEL):
        return (
            f"Only {here.sum()} of the {len(here):,} rows in this context are at or near "
            f"{_label(change)}, so this is extrapolation."
        )
    return None


def _improbable(fit: Fit, population: Population, values: Values, do: Do, name: str) -> str | None:
    """Positivity: by the node's own mechanism, could the rows asked about have had this value?"""
    mechanism, change = fit.mechanisms[name], do[name]
    rows = np.flatnonzero(population.rows(values) & fit.data.exists(name, values))
    if not mechanism.inputs or not len(rows):
        return None
    rows = rows[:: 1 + len(rows) // ROWS_TRIED]
    inputs = {n: np.nan_to_num(values[n][rows]) for n in (*mechanism.inputs, name)}
    inputs |= {n: np.array([value]) for n, value in population.evidence.items()}
    inputs |= {n: do[n].apply(inputs[n]) for n in do if n in inputs}
    family, wanted = change.family, inputs[name]
    eta, spread = mechanism.predict(inputs, Window(fit.draws, slice(DRAWS_TRIED)))
    if isinstance(family, Levelled):
        rare = np.exp(family.log_density(wanted, eta, spread)).mean(axis=0) < RARE_LEVEL * min(
            1, 4 / len(family.levels)
        )
    else:
        rare = (
            np.minimum(family.cdf(wanted, eta, spread), 1 - family.below(wanted, eta, spread)).mean(axis=0)
            < RARE_TAIL
        )
    if rare.mean() <= SHARE:
        return None
    return (
        f"{_label(change)} hardly ever happens in {rare.mean():.0%} of the rows asked about, given their "
        f"{', '.join(mechanism.inputs)}: there is no overlap, so this is extrapolation."
    )
