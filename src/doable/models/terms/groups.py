"""Partially pooled intercepts and slopes by group, and the correction for confounding by group."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from doable.arrays import Array
from doable.models.terms.base import Basis, Term
from doable.models.terms.setting import COEFFICIENT_SD, Setting
from doable.models.terms.shapes import terms as own_terms

INTERCEPT_SD = 1.0
SLOPE_SD = 0.5


def terms(setting: Setting) -> Iterator[Term]:
    unit = setting.family.unit
    for group in setting.groups:
        yield Term(
            group,
            (),
            np.ones(1),
            scale="positive",
            scale_sd=setting.prior(group).sd or INTERCEPT_SD * unit,
            group=group,
        )
        for parent in setting.node.varying:
            if parent in setting.parents:
                yield _slopes(setting, group, parent)
        yield from _group_means(setting, group)


def _slopes(setting: Setting, group: str, parent: str) -> Term:
    basis, name = setting.plain(parent), f"{parent}|{group}"
    if setting.is_category(parent):
        basis = replace(basis, table=np.eye(len(basis.labels)))  # a row then touches one coefficient only
    sd = setting.prior(name).sd or SLOPE_SD * setting.family.unit / setting.span(parent)
    return Term(name, (basis,), np.ones(len(basis.labels)), scale="positive", scale_sd=sd, group=group)


def _group_means(setting: Setting, group: str) -> Iterator[Term]:
    """Groups whose parents run high may differ in unseen ways. Each group's mean of each parent soaks that
    up, so that effects rest on comparisons within groups. The means belong to the group: `do` leaves them be.

    A `history` node is computed from the group's earlier outcomes, so its mean would smuggle in the
    outcome itself. It gets none, and is first taken out of the parents that follow it.
    """
    graph = setting.data.graph
    codes, count = setting.values(group).astype(int), len(setting.data.groups[group])
    labels, tables, sds = list[str](), [], []
    products = [p for p in setting.node.interactions if set(p) <= set(setting.parents)]
    for parents in [*((parent,) for parent in setting.parents), *dict.fromkeys(products)]:
        if any(graph.nodes[parent].history for parent in parents):
            continue
        term = setting.fixed("", parents, COEFFICIENT_SD)
        columns = _columns(setting, term)
        if not np.nanmax(np.abs(columns - _means(columns, codes, count)[codes]) * term.sd, initial=0) > 1e-9:
            continue  # constant within groups: its mean is itself
        history = [name for name in graph.ancestors(parents) if graph.nodes[name].history]
        columns = _without_history(setting, columns, sorted(history), codes, count)
        name = "*".join(parents)
        labels += [name] if len(term.labels) == 1 else [f"{name}={label}" for label in term.labels]
        tables.append(_means(columns, codes, count))
        sds.append(2 * term.sd)  # group means vary less than single values do
    if tables:
        yield Term(f"{group} means", (Basis(group, tuple(labels), np.hstack(tables)),), np.concatenate(sds))


def _columns(setting: Setting, term: Term) -> Array:
    """The term's columns, with NaN in the rows where an input is missing."""
    values = {name: setting.values(name) for name in term.inputs}
    columns = term.columns({name: np.nan_to_num(value) for name, value in values.items()})
    return np.where(np.isnan(sum(values.values()))[:, None], np.nan, columns)


def _means(columns: Array, codes: Array, count: int) -> Array:
    known = ~np.isnan(columns).any(axis=1)
    sizes = np.maximum(np.bincount(codes[known], minlength=count), 1)
    return np.column_stack([np.bincount(codes[known], column, count) / sizes for column in columns[known].T])


def _without_history(setting: Setting, columns: Array, history: list[str], codes: Array, count: int) -> Array:
    """What is left of the columns after a regression on the history nodes, fitted within groups."""
    on_history = replace(
        setting, node=setting.node.model_copy(update={"parents": history, "shapes": {}, "priors": {}})
    )
    regressors = [_columns(setting, term) * term.sd for term in own_terms(on_history)]
    if not regressors:
        return columns
    past = np.nan_to_num(np.hstack(regressors))
    within = np.nan_to_num(columns - _means(columns, codes, count)[codes])
    return np.asarray(
        columns - past @ np.linalg.lstsq(past - _means(past, codes, count)[codes], within, rcond=1e-2)[0]
    )
