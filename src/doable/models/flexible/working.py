"""The likelihood as a weighted least-squares problem, renewed after each round of the search.

It is exact for normal noise, and a Newton step for a logit or a log link.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy import sparse

from doable.arrays import Array, sigmoid
from doable.models.flexible.dictionary import Dictionary, Product

type Kind = Literal["continuous", "binary", "count"]

LEAST_VARIANCE = 1e-7
POOLED_ROWS = 10
"""An arm's noise is drawn towards that of all arms, with the weight of this many rows."""
GROUP_VARIANCES = np.geomspace(1e-7, 10, 65)
GROUPS_AT_ONCE = 2048
LARGEST_STEP = 3.0


@dataclass(frozen=True)
class Outcome:
    """The link. Its predictor is 0 at the outcome's mean, and a large change in it is about `unit`."""

    kind: Kind
    y: Array

    @cached_property
    def centre(self) -> float:
        return float(self.y.mean() if self.kind == "continuous" else (self.y.sum() + 0.5) / (len(self.y) + 1))

    @cached_property
    def spread(self) -> float:
        return float(self.y.std())

    @property
    def unit(self) -> float:
        return 2.0 if self.kind == "binary" else 1.0

    @property
    def wide_sd(self) -> float:
        """In units: a prior that shrinks nothing. Under a link it must still tame an arm without events."""
        return 30.0 if self.kind == "continuous" else 3.0

    def mean(self, eta: Array) -> Array:
        if self.kind == "binary":
            return sigmoid(eta + np.log(self.centre / (1 - self.centre)))
        if self.kind == "count":  # never far above anything seen
            return np.asarray(
                self.centre * np.exp(np.minimum(eta, np.log(2 * (self.y.max() + 1) / self.centre)))
            )
        return np.asarray(self.centre + self.spread * eta)

    def slope(self, eta: Array) -> Array:
        if self.kind == "continuous":
            return np.full(eta.shape, self.spread)
        mean = self.mean(eta)
        return mean * (1 - mean) if self.kind == "binary" else mean


@dataclass(frozen=True)
class Working:
    outcome: Outcome
    arm: Array
    group: Array | None
    eta: Array
    """Where the likelihood is expanded."""
    variance: Array
    """Of each row's `response`."""
    group_variance: float = 0.1
    group_effects: Array | float = 0.0
    """For each row."""

    @classmethod
    def start(cls, outcome: Outcome, arm: Array, group: Array | None = None) -> Self:
        zeros = np.zeros(len(arm))
        return cls(outcome, arm, group, zeros, zeros)._expanded(zeros, zeros)

    @cached_property
    def response(self) -> Array:
        return np.asarray(self.eta + (self.outcome.y - self.outcome.mean(self.eta)) / self._slope(self.eta))

    @property
    def freedom(self) -> float:
        """How well the noise is known: by the smallest arm's rows, or its groups if no group is split."""
        units = self.arm
        if self.group is not None and not varies_within(self.arm, self.group):
            units = self.arm[np.unique(self.group, return_index=True)[1]]
        elif self.outcome.kind == "binary":
            return 1e9
        return max(np.unique(units, return_counts=True)[1].min() - 1.0, 3.0)

    def _slope(self, eta: Array) -> Array:
        """Kept off 0, where a surprising row would have an endless response."""
        least = 1e-3 * self.outcome.slope(np.zeros(1))[0] or 1.0
        return np.maximum(self.outcome.slope(eta), least)

    def renewed(self, mean: Array, draws: Array) -> Self:
        """Given the predictor's mean (row) and a few draws of it (draw, row), both without group effects."""
        working, doubt = self, draws - mean
        unsure = np.zeros(len(mean))
        if self.group is not None:
            group, precision = self.group, np.bincount(self.group, 1 / self.variance)
            misses = np.array(
                [np.bincount(group, (self.response - d) / self.variance) for d in (mean, *draws)]
            )
            variance = _group_variance(((misses[1:] / precision) ** 2).mean(axis=0), precision)
            left = 1 / (precision + 1 / variance)
            effects = (misses * left)[:, group]
            working = replace(self, group_variance=variance, group_effects=effects[0])
            mean, doubt, unsure = mean + effects[0], doubt + effects[1:] - effects[0], left[group]
        if self.outcome.kind != "continuous":
            mean = self.eta + np.clip(mean - self.eta, -LARGEST_STEP, LARGEST_STEP)
        return working._expanded(mean, unsure + (doubt**2).mean(axis=0))

    def _expanded(self, eta: Array, unsure: Array) -> Self:
        """`unsure` is the posterior variance of `eta`, by which its misses understate the noise."""
        slope = self._slope(eta)
        squares = ((self.outcome.y - self.outcome.mean(eta)) / slope) ** 2 + unsure
        if self.outcome.kind == "continuous":
            by_arm = np.bincount(self.arm, squares) + POOLED_ROWS * squares.mean()
            variance = (by_arm / (np.bincount(self.arm) + POOLED_ROWS))[self.arm] + LEAST_VARIANCE
        elif self.outcome.kind == "count":  # negative binomial, by the method of moments
            variance = 1 / slope + max(np.average(squares - 1 / slope, weights=slope), 0)
        else:
            variance = 1 / slope
        return replace(self, eta=eta, variance=variance)

    def whitened(
        self,
        dictionary: Dictionary,
        products: Sequence[Product],
        rows: Array,
        *,
        offset: Array | float = 0.0,
        dtype: type = np.float64,
    ) -> Iterator[tuple[Array, Array]]:
        """Chunks of the columns (product, row) and of the response, whose noise is independent with
        variance 1: weighted, and with group effects integrated out."""
        root, response = self.variance**-0.5, self.response - offset
        if self.group is None:
            for chunk, columns in dictionary.columns(products, rows, scale=root, dtype=dtype):
                yield columns, (response[chunk] * root[chunk]).astype(dtype)
            return
        blocks, group = np.divmod(self.group, GROUPS_AT_ONCE)
        for block in np.unique(blocks[rows]):
            own = rows[blocks[rows] == block]
            precision = np.bincount(group[own], root[own] ** 2) + 1e-300
            share = (1 - (1 + self.group_variance * precision) ** -0.5) / precision
            sums = np.zeros((len(precision), len(products)))
            for chunk, columns in dictionary.columns(products, own, scale=root**2):
                present, place = np.unique(group[chunk], return_inverse=True)
                sums[present] += sparse.eye_array(len(present), format="csc")[:, place] @ columns.T
            totals = np.bincount(group[own], (response * root**2)[own])
            for chunk, columns in dictionary.columns(products, own):
                codes = group[chunk]
                yield (
                    ((columns - sums[codes].T * share[codes]) * root[chunk]).astype(dtype),
                    ((response[chunk] - (totals * share)[codes]) * root[chunk]).astype(dtype),
                )

    def gram(self, dictionary: Dictionary, products: Sequence[Product], rows: Array) -> tuple[Array, Array]:
        """The whitened columns' products with each other, and with the response."""
        gram, pull = np.zeros((len(products), len(products))), np.zeros(len(products))
        for columns, response in self.whitened(dictionary, products, rows):
            gram += columns @ columns.T
            pull += columns @ response
        return gram, pull


def varies_within(values: Array, group: Array) -> bool:
    one_of_each = np.zeros(group.max() + 1)
    one_of_each[group] = values
    return bool((one_of_each[group] != values).any())


def _group_variance(squares: Array, precision: Array) -> float:
    """The posterior mean, given each group's squared mean miss, under a flat prior on the sd."""
    heights = np.array(
        [
            np.log(v) - (np.log(v + 1 / precision) + squares / (v + 1 / precision)).sum()
            for v in GROUP_VARIANCES
        ]
    )
    return float(np.average(GROUP_VARIANCES, weights=np.exp((heights - heights.max()) / 2)))
