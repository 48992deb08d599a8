"""Which nodes of the last fit may stay, and their draws in the terms of the new data.

A kept node is the exact posterior of the rows that it was sampled on. What has changed since is carried
along with it, so small changes add up.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from doable.arrays import Array, distinct_rows
from doable.models import store
from doable.models.dataset import Dataset
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit, Lineage
from doable.models.health import Health
from doable.models.mechanism import Mechanism
from doable.models.terms.base import Basis, Term
from doable.models.versions import ONLY_FOR_DECIDING

ROW_SHARE = 0.05
"""Of all the node's rows. So many like the rest would move an estimate by about 0.2 of its sd."""
COLUMN_SHARE = 0.25
"""Of one level's rows, one group's rows, or one number's variance."""
GROUP_ROWS = 10
PULL = 1.0
"""In standard errors."""
OVERSHOOT = 0.1
"""How far past the knots a value may lie, as a share of their range."""
MOST_WAITS = 7
CELLS_TRIED = 4_000_000
MISSING = -np.inf
"""Unlike NaN, it equals itself."""


@dataclass(frozen=True)
class Kept:
    mechanism: Mechanism
    draws: dict[str, Array]
    health: Health
    lineage: Lineage


def fresh_lineage(mechanism: Mechanism, data: Dataset) -> Lineage:
    """Of a node, as built from the graph, that is about to be sampled on this data."""
    name = mechanism.family.name
    declared = data.graph.nodes[name].model_dump(mode="json", exclude=ONLY_FOR_DECIDING)
    spec = (
        declared,
        tuple(mechanism.family.intercepts),
        tuple((term.name, term.labels) for term in mechanism.terms),
        {n: getattr(data.families.get(n), "levels", ()) for n in _read(mechanism, data)},
        tuple(sorted(n for n in data.graph.ancestors([name]) if data.graph.nodes[n].history)),
    )
    return Lineage(store.digest(spec))


def keep(
    last: Fit, built: Mapping[str, Mechanism], data: Dataset, rng: np.random.Generator
) -> tuple[dict[str, Kept], dict[str, str]]:
    """The nodes that stay, and for each of the others why it cannot."""
    lineages, reasons = {}, {}
    for key, mechanism in built.items():
        before = last.lineage.get(key)
        if before is None or before.spec != fresh_lineage(mechanism, data).spec:
            reasons[key] = "it is new" if before is None else "its declaration, terms or levels changed"
            continue
        names = _read(mechanism, data)
        rows = _rows(names, data)
        lineages[key] = _advanced(before, _rows(names, last.data), rows)
        if reason := _too_changed(lineages[key], last.mechanisms[key], names, rows, data):
            reasons[key] = reason
    ties = _ties(last, built, data)
    while tied := {
        key: f"it shares {what} with {min(keys & reasons.keys())}"
        for what, keys in ties
        if keys & reasons.keys()
        for key in keys - reasons.keys()
    }:
        reasons |= tied
    kept = {
        key: Kept(*_regrouped(last, built[key], data, rng), last.health[key], lineages[key])
        for key in built
        if key not in reasons
    }
    return kept, reasons


def _read(mechanism: Mechanism, data: Dataset) -> tuple[str, ...]:
    """The node, then all that its terms read or that the sampler may add terms on."""
    name = mechanism.family.name
    return (name, *sorted({*mechanism.inputs, *(data.inputs(name) if mechanism.key == name else ())}))


def _marks(labels: tuple[str, ...]) -> Array:
    """A number for each label that, unlike its code, stays the same when other labels come and go."""
    digests = (hashlib.sha256(label.encode(errors="backslashreplace")).digest() for label in labels)
    return np.array([int.from_bytes(digest[:6]) for digest in digests], dtype=float)


def _rows(names: tuple[str, ...], data: Dataset) -> Array:
    """The rows that inform a node, so not the pending ones: a column for each name, then its censoring."""
    columns = [
        _marks(data.groups[name])[data.values[name].astype(int)] if name in data.groups else data.values[name]
        for name in names
    ]
    table = np.column_stack([*columns, data.is_censored(names[0])])[data.informative[names[0]]]
    return np.where(np.isnan(table), MISSING, table)


def _advanced(lineage: Lineage, then: Array, now: Array) -> Lineage:
    if np.array_equal(then, now):
        return replace(lineage, waits=lineage.waits + bool(lineage.unseen.size))
    rows = np.vstack([lineage.unseen.reshape(-1, now.shape[1]), then, now])
    counts = np.concatenate([lineage.counts, np.full(len(then), -1), np.ones(len(now))])
    first, place = distinct_rows(list(rows.T), len(rows))
    net = np.bincount(place, counts)
    return Lineage(lineage.spec, rows[first[net != 0]], net[net != 0], (lineage.waits + 1) * bool(net.any()))


def _too_changed(
    lineage: Lineage, mechanism: Mechanism, names: tuple[str, ...], rows: Array, data: Dataset
) -> str | None:
    if not (changed := lineage.changed):
        return None
    if changed > ROW_SHARE * len(rows):
        return f"{changed:,} rows changed"
    if lineage.waits > MOST_WAITS:
        return f"{changed:,} changed rows have waited for {MOST_WAITS} refits"
    for place, name in enumerate(names):
        unseen = lineage.unseen[:, place]
        if name in data.groups and _reshapes_a_group(unseen, abs(lineage.counts), rows[:, place]):
            return f"many rows of one {name} changed"
        knots = [b.knots for t in mechanism.terms for b in t.bases if b.node == name and b.knots is not None]
        if knots and _overshoots(unseen[(lineage.counts > 0) & (unseen != MISSING)], np.concatenate(knots)):
            return f"{name} left its range"
    return _influence(lineage, names, rows, data)


def _reshapes_a_group(unseen: Array, counts: Array, now: Array) -> bool:
    marks, place = np.unique(np.concatenate([unseen, now]), return_inverse=True)
    changed = np.bincount(place[: len(unseen)], counts, len(marks))
    sizes = np.bincount(place[len(unseen) :], minlength=len(marks))
    return bool(((changed >= GROUP_ROWS) & (changed > COLUMN_SHARE * sizes)).any())


def _overshoots(values: Array, knots: Array) -> bool:
    slack = OVERSHOOT * np.ptp(knots)
    return bool(((values < knots.min() - slack) | (values > knots.max() + slack)).any())


def _influence(lineage: Lineage, names: tuple[str, ...], rows: Array, data: Dataset) -> str | None:
    """Few rows may still matter. Least squares of the node on its inputs stands in for the model."""
    width = sum(len(getattr(data.families.get(name), "levels", "1")) for name in names)
    stride = 1 + len(rows) * width // CELLS_TRIED
    both, counts = np.vstack([lineage.unseen, rows[::stride]]), lineage.counts
    new, old = slice(len(counts)), slice(len(counts), None)
    blocks = []
    for name, values in zip(names, both.T, strict=False):
        if name in data.groups:
            continue
        family, known = data.families[name], values != MISSING
        columns = values[:, None]
        if isinstance(family, Levelled):
            columns = columns == np.arange(len(family.levels))
        centre = columns[old][known[old]].sum(axis=0) / max(known[old].sum(), 1)
        columns = np.where(known[:, None], columns - centre, 0)
        total = stride * (columns[old] ** 2).sum(axis=0)
        if (abs(counts) @ columns[new] ** 2 > COLUMN_SHARE * total).any():
            return f"the changed rows hold rare values of {name}"
        blocks.append(columns / np.sqrt(np.where(total, total, 1) / len(rows)))
    y, x = blocks[0], np.hstack([np.ones((len(both), 1)), *blocks[1:]])
    inverse = np.linalg.pinv(stride * x[old].T @ x[old], 1e-10, hermitian=True)
    residuals, leverage = y - x @ inverse @ (stride * x[old].T @ y[old]), x @ inverse
    pull = (counts[:, None] * leverage[new]).T @ residuals[new]
    variance = stride * (leverage[old] ** 2).T @ residuals[old] ** 2
    return "the changed rows are unlike the rest" if (pull**2 > PULL**2 * variance + 1e-20).any() else None


def _ties(last: Fit, built: Mapping[str, Mechanism], data: Dataset) -> list[tuple[str, set[str]]]:
    """Nodes that are only right together."""
    parents = [name for name in data.modelled if data.graph.children(name)]
    imputing = {key for key, m in built.items() if data.lacking(m.family.name, m.inputs, parents).any()}
    imputing |= {key for key, health in last.health.items() if health.imputed_rows and key in built}
    laws = [{key for key, m in built.items() if m.family.name == name} for name in data.modelled]
    return [("imputed values", imputing), *(("a noise law", keys) for keys in laws)]


def _regrouped(
    last: Fit, built: Mechanism, data: Dataset, rng: np.random.Generator
) -> tuple[Mechanism, dict[str, Array]]:
    """Each group takes its effects to its new code. A new group's are drawn from the population."""
    mechanism = last.mechanisms[built.key]
    draws = {name: last.draws[name] for name, _ in mechanism.parameters(last.data.groups)}
    places = {}
    for group in data.groups.keys() & set(mechanism.inputs):
        codes = {label: code for code, label in enumerate(last.data.groups[group])}
        places[group] = np.array([codes.get(label, -1) for label in data.groups[group]])
    tables = {(term.name, basis.node): basis.table for term in built.terms for basis in term.bases}

    def moved(term: Term, basis: Basis) -> Basis:
        if (place := places.get(basis.node)) is None:
            return basis
        table = np.where(place[:, None] < 0, tables[term.name, basis.node], basis.table[place])
        return replace(basis, table=table)

    for term in mechanism.terms:
        if term.group:
            name, new = mechanism.coefficients_name(term), places[term.group] < 0
            draws[name] = np.take(draws[name], places[term.group], axis=1)
            sd = term.sd[:, None] * draws[mechanism.scale_name(term)][:, None, None]
            draws[name][:, new] = sd * rng.standard_normal(draws[name][:, new].shape)
    terms = tuple(replace(t, bases=tuple(moved(t, basis) for basis in t.bases)) for t in mechanism.terms)
    return replace(mechanism, terms=terms), draws
