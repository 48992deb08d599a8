"""Each parent's own effect. A shape is one function in `SHAPES`."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from doable.arrays import Array
from doable.errors import InputError, did_you_mean
from doable.models.families.levelled import Levelled
from doable.models.terms.base import Basis, Term
from doable.models.terms.setting import Setting

SMOOTH_KNOTS = 33
SMOOTH_COLUMNS = 10
RANK_WEIGHT = 0.3
SMOOTH_SD = 0.5
MONOTONE_PIECES = 6


def terms(setting: Setting) -> Iterator[Term]:
    for parent in setting.parents:
        family = setting.data.families[parent]
        shape = setting.node.shapes.get(parent, "linear" if isinstance(family, Levelled) else "smooth")
        if shape not in SHAPES:
            raise InputError(
                f"Node {setting.name!r} gives {parent!r} the unknown shape {shape!r}. "
                f"{did_you_mean(shape, SHAPES)}"
            )
        if parent in setting.node.shapes and not family.ordered:
            raise InputError(
                f"Node {setting.name!r}: {parent!r} is unordered, so it has no shape. "
                "Declare it ordinal, or remove the shape."
            )
        yield from SHAPES[shape](setting, parent)


def linear(setting: Setting, parent: str) -> Iterator[Term]:
    yield setting.fixed(parent, [parent])


def smooth(setting: Setting, parent: str) -> Iterator[Term]:
    """A line, plus a penalised spline whose size is learned, so that a straight truth stays straight."""
    yield from linear(setting, parent)
    seen = setting.seen(parent)
    knots, place = _knots(seen, SMOOTH_KNOTS)
    if len(knots) < 3:
        return
    # A curve may be gentle in the parent itself, as a square is, or in its rank, as a logarithm is.
    table = np.hstack(
        [
            _bends((knots - knots[0]) / np.ptp(knots)),
            RANK_WEIGHT * _bends(place),
            RANK_WEIGHT * place[:, None],
        ]
    )
    # Take out what the line already does, and rotate so that the columns are uncorrelated in the data.
    line = np.column_stack([np.ones(len(knots)), (knots - seen.mean()) / seen.std()])
    sample = np.sort(seen)[:: 1 + len(seen) // 5000]
    at_rows = Basis(parent, (), np.eye(len(knots)), knots).columns(sample)
    table -= line @ np.linalg.lstsq(at_rows @ line, at_rows @ table)[0]
    _, sizes, directions = np.linalg.svd(at_rows @ table, full_matrices=False)
    keep = min(SMOOTH_COLUMNS, int((sizes > 1e-6 * np.sqrt(len(sample))).sum()))
    if keep:
        basis = _basis(parent, table @ directions[:keep].T * np.sqrt(len(sample)) / sizes[0], knots)
        yield Term(
            f"{parent} curve",
            (basis,),
            np.ones(keep),
            scale="positive",
            scale_sd=SMOOTH_SD * setting.family.unit,
        )


def increasing(setting: Setting, parent: str, sign: int = 1) -> Iterator[Term]:
    """A sum of ramps, one for each stretch of the parent, none of which may fall."""
    knots, _ = _knots(setting.seen(parent), MONOTONE_PIECES + 1)
    yield _one_sided(setting, parent, sign * np.tri(len(knots), len(knots) - 1, -1), knots, "positive")


def decreasing(setting: Setting, parent: str) -> Iterator[Term]:
    yield from increasing(setting, parent, -1)


def diminishing(setting: Setting, parent: str) -> Iterator[Term]:
    """Lines that each level off at a knot, all rising or all falling: no step outdoes the one before."""
    knots, _ = _knots(setting.seen(parent), MONOTONE_PIECES + 1)
    table = (np.minimum(knots[:, None], knots[1:]) - knots[0]) / (knots[1:] - knots[0])
    yield _one_sided(setting, parent, table, knots, "signed")


SHAPES: dict[str, Callable[[Setting, str], Iterator[Term]]] = {
    shape.__name__: shape for shape in (linear, smooth, increasing, decreasing, diminishing)
}


def _bends(x: Array) -> Array:
    """Integrated Brownian motion on [0, 1]: the prior behind the cubic smoothing spline."""
    return np.asarray(4 * np.maximum(x[:, None] - x[:-1], 0) * np.sqrt(np.gradient(x)[:-1]))


def _one_sided(
    setting: Setting, parent: str, table: Array, knots: Array, scale: Literal["positive", "signed"]
) -> Term:
    prior = setting.prior(parent)
    if not setting.family.ordered or prior.mean is not None:
        remedy = (
            "give its prior only an `sd`"
            if setting.family.ordered
            else "an unordered node has none; use `smooth`"
        )
        raise InputError(f"Node {setting.name!r}: the shape of {parent!r} sets a direction, and {remedy}.")
    centred = table - _basis(parent, table, knots).columns(setting.seen(parent)).mean(axis=0)
    count = table.shape[1]
    total = prior.sd or 3 * setting.family.unit  # the change over the parent's whole range
    return Term(
        parent,
        (_basis(parent, centred, knots),),
        np.full(count, 1 / count),
        scale=scale,
        scale_sd=total,
        one_sided=True,
    )


def _basis(parent: str, table: Array, knots: Array) -> Basis:
    return Basis(parent, tuple(str(i + 1) for i in range(table.shape[1])), table, knots)


def _knots(seen: Array, most: int) -> tuple[Array, Array]:
    """Seen values spread evenly on a scale halfway between rank and size, and their places on it.

    Ranks alone would neglect a long tail, and sizes alone the bulk.
    """
    distinct, counts = np.unique(seen, return_counts=True)
    ranks = counts.cumsum() - counts / 2
    place = ((ranks - ranks[0]) / np.ptp(ranks) + (distinct - distinct[0]) / np.ptp(distinct)) / 2
    if len(distinct) > most:
        chosen = np.unique(
            np.interp(np.linspace(0, 1, most), place, np.arange(len(place))).round().astype(int)
        )
        return distinct[chosen], place[chosen]
    return distinct, place
