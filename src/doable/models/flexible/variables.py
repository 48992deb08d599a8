"""A variable as the search sees it: a small code in each row, and the curves that it may enter through."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from doable.arrays import Array
from doable.errors import InputError

CODES = 256
MOST_MAIN_EFFECTS = 3000
HINGES = 24
GROWTH_RATES = (0.25, 0.45, 0.7, 1.0, 1.4, 2.0, 3.0)
"""Of the exponential curves, for each sd of the variable."""
SCANNED = 8
"""How many places a scan tries for a step or a hinge. Later rounds move it to the best one."""
SHARES = {"line": 0.3, "square": 0.12, "cube": 0.08, "rank": 0.04, "bend": 0.02, "step": 0.25, "hinge": 0.2}
SHARES |= {"level": 0.3, "other levels": 0.1, "growth": 0.1}
"""The prior weight of each kind of curve, which the curves of that kind split evenly."""


@dataclass(frozen=True)
class Curve:
    kind: str
    heights: Array
    """At each code."""
    code: int = 0
    """Where a step or a hinge lies, or which level is meant."""
    rising: bool = True
    scanned: bool = True

    @property
    def is_main(self) -> bool:
        return self.kind in ("line", "level")


@dataclass(frozen=True)
class Variable:
    codes: Array
    values: Array
    """The number that each code stands for. A gap has the code after these."""
    curves: list[Curve]

    @classmethod
    def of_numbers(cls, x: Array) -> Self:
        """NaN is a gap. Every curve is 0 there, and the gap is a level of its own."""
        known = ~np.isnan(x)
        distinct, place, counts = np.unique(x[known], return_inverse=True, return_counts=True)
        bins = _bins(distinct, counts)
        sizes = np.bincount(bins, counts)
        values = np.bincount(bins, (distinct - distinct[:1]) * counts) / sizes + distinct[:1]
        codes = np.full(len(x), len(values), dtype=np.uint8)
        codes[known] = bins[place]
        curves = _curves(values, sizes / sizes.sum()) if len(values) > 1 else []
        if known.any() and not known.all():
            curves += _levels(np.array([len(values)]), len(values) + 1)
        return cls(codes, values, curves)

    @classmethod
    def of_levels(cls, levels: Array) -> Self:
        """Levels are whole numbers. Past the limit of codes, the rarest share one."""
        distinct, place, counts = np.unique(levels, return_inverse=True, return_counts=True)
        if len(distinct) <= 2:
            return cls.of_numbers(levels.astype(float))
        if len(distinct) > CODES:
            order = np.argsort(-counts, kind="stable")
            distinct, place = distinct[order[:CODES]], np.minimum(np.argsort(order), CODES - 1)[place]
        curves = _levels(np.arange(len(distinct)), len(distinct))
        return cls(place.astype(np.uint8), distinct.astype(float), curves)

    def as_main_effect(self) -> Self:
        """One that enters no product."""
        return replace(self, curves=[replace(curve, scanned=False) for curve in self.curves if curve.is_main])

    def main_columns(self) -> list[Array]:
        """The rows of each main effect."""
        return [np.append(curve.heights, 0)[self.codes] for curve in self.curves if curve.is_main]


def refuse_too_many(variables: Sequence[Variable], arms: int = 1) -> None:
    if (count := arms * sum(curve.is_main for v in variables for curve in v.curves)) > MOST_MAIN_EFFECTS:
        raise InputError(
            f"The flexible surface would have {count:,} main effects, counting each level in each arm, and "
            f"the limit is {MOST_MAIN_EFFECTS:,}. Use fewer covariates, or merge rare levels."
        )


def _bins(distinct: Array, counts: Array) -> Array:
    """A code for each value. Many values are cut evenly on a scale halfway between rank and size."""
    if len(distinct) < CODES:
        return np.arange(len(distinct))
    place = (counts.cumsum() / counts.sum() + (distinct - distinct[0]) / np.ptp(distinct)) / 2
    return np.unique((place * (CODES - 2)).astype(int), return_inverse=True)[1]


def _levels(codes: Array, count: int) -> list[Curve]:
    own = [Curve("level", 1.0 * (np.arange(count) == code), code) for code in codes]
    return own + [Curve("other levels", 1 - curve.heights, curve.code) for curve in own]


def _curves(values: Array, shares: Array) -> list[Curve]:
    z = (values - values[0]) / np.ptp(values)
    z = z - shares @ z
    z = z / np.sqrt(shares @ z**2)
    ranks = shares.cumsum() - shares / 2
    smooth = {"line": z, "square": z**2, "cube": z**3, "rank": ranks - 0.5}
    smooth["bend"] = (ranks - 0.5) ** 2 - shares @ (ranks - 0.5) ** 2
    curves = [Curve(kind, smooth[kind]) for kind in list(smooth)[: len(z) - 1]]
    for signed in (z, -z) if len(z) > 4 else ():
        curves += [
            Curve("growth", np.exp(rate * (signed - signed.max())), 0, signed is z, place % 2 == 1)
            for place, rate in enumerate(GROWTH_RATES)
        ]

    def spaced(codes: Array, most: int) -> list[int]:
        if len(codes) <= most:
            return list(codes)
        at = np.searchsorted(shares.cumsum()[codes], (np.arange(most) + 0.5) / most)
        return sorted(set(codes[np.minimum(at, len(codes) - 1)]))

    steps, hinges = np.arange(len(z) - 1), np.array(spaced(np.arange(1, len(z) - 1), HINGES), dtype=int)
    for kind, codes in (("step", steps), ("hinge", hinges)):
        scanned = set(spaced(codes, SCANNED * (2 if kind == "step" else 1)))
        for rising in (True, False):
            distance = z - z[codes, None]
            if kind == "step":
                heights = 1.0 * ((distance > 0) == rising)
            else:
                heights = np.maximum(distance if rising else -distance, 0)
            curves += [
                Curve(kind, row, code, rising, code in scanned)
                for code, row in zip(codes.tolist(), heights, strict=True)
            ]
    return curves
