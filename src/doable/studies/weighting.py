"""How alike the arms are, before and after weighting by the propensity."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from doable.arrays import Array, sigmoid
from doable.studies.findings import Balance, Imbalance, Overlap
from doable.studies.variables import is_categorical

MAIN_CONFOUNDERS = 5
GROSS = 1.0
"""A difference between the arms of this many sds matters, whatever the outcome model makes of it."""
EDGE = 0.1


@dataclass(frozen=True)
class Features:
    """Each covariate as standardised numbers, or as indicators of its levels and of its gaps."""

    values: Array
    """Shaped (row, feature)."""
    owners: Array
    names: list[str]

    @classmethod
    def of(cls, covariates: pd.DataFrame) -> Self:
        columns: list[Array] = []
        owners: list[int] = []
        for place, (_, values) in enumerate(covariates.items()):
            if is_categorical(values):
                own = [values.cat.codes.to_numpy() == code for code in range(len(values.cat.categories))]
            else:
                own = [((values - values.mean()) / (values.std() or 1)).fillna(0).to_numpy()]
            own += [values.isna().to_numpy()] * values.hasnans
            columns += own
            owners += [place] * len(own)
        stacked = np.array(columns, dtype=float).reshape(len(columns), len(covariates)).T
        return cls(stacked, np.array(owners, dtype=int), list(map(str, covariates)))

    def of_only(self, names: list[str]) -> Array:
        return self.values[:, np.isin(self.owners, [self.names.index(name) for name in names])]

    def differences(self, treated: Array, control: Array) -> Array:
        """For each covariate, the largest standardised difference between two weightings of the rows.

        The unit is the arms' pooled sd before weighting, so that weights cannot shrink it.
        """
        variance = (self._variance(treated > 0) + self._variance(control > 0)) / 2
        gap = np.abs((treated / treated.sum() - control / control.sum()) @ self.values)
        # Where each arm is constant, the only spread is that between them.
        sizes = gap / np.maximum(np.sqrt(np.maximum(variance, 0)), np.maximum(gap / 10, 1e-6))
        largest = np.zeros(len(self.names))
        np.maximum.at(largest, self.owners, sizes)
        return largest

    def _variance(self, rows: Array) -> Array:
        share = rows / rows.sum()
        return np.asarray(
            np.einsum("i,ij,ij->j", share, self.values, self.values) - (share @ self.values) ** 2
        )


def main_confounders(features: Features, arms: Array, importance: dict[str, float]) -> list[str]:
    """Those whose imbalance would bias a naive comparison most."""
    each = [features.differences(arms == arm, arms == 0) for arm in range(1, arms.max() + 1)]
    raw = np.max(each, axis=0)
    bias = raw * np.array([importance.get(name, 0.0) for name in features.names])
    ranked = np.lexsort((raw, bias))[::-1]
    return [features.names[i] for rank, i in enumerate(ranked) if rank < MAIN_CONFOUNDERS or raw[i] > GROSS]


def recalibrated(propensity: Array, arms: Array, x: Array) -> Array:
    """Refitted in the sample on the priority covariates.

    A shrunken or cross-fitted propensity leaves chance imbalance in place, and would fail a small
    randomised trial. What weights still cannot balance after this is a lack of comparable rows.
    """
    logits = np.log(np.maximum(propensity, 1e-9))
    design = np.column_stack([np.ones(len(arms)), x])
    for arm in range(1, propensity.shape[1]):
        pair = (arms == arm) | (arms == 0)
        offset = (logits[:, arm] - logits[:, 0])[pair]
        logits[:, arm] += design @ _ridge_logistic(design[pair], arms[pair] == arm, offset)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(np.clip(odds / odds.sum(axis=1, keepdims=True), 1e-9, 1 - 1e-9))


def _ridge_logistic(x: Array, y: Array, offset: Array) -> Array:
    weights, ridge = np.zeros(x.shape[1]), 0.25 * np.eye(x.shape[1])
    for _ in range(100):
        p = sigmoid(offset + x @ weights)
        gradient = x.T @ (y - p) - ridge @ weights
        step = np.linalg.solve((x.T * (p * (1 - p))) @ x + ridge, gradient)
        weights += step / max(1, np.abs(step).max())
        if gradient @ step < 1e-6:
            break
    return weights


@dataclass(frozen=True)
class Target:
    """The rows over which one estimand averages the effect of one arm."""

    kind: str
    arm: int
    arms: Array
    propensity: Array
    threshold: float

    @property
    def rows(self) -> Array:
        if self.kind == "ato":
            return np.asarray((self.propensity[:, [0, self.arm]] >= self._scaled(self.threshold)).all(axis=1))
        return (
            np.asarray(self.arms == self.arm) if self.kind == "att" else np.ones(len(self.arms), dtype=bool)
        )

    def fewest(self, among: Array | bool = True) -> int:
        """The rows of the smaller arm that can inform the estimate."""
        pool = among & (self.rows if self.kind == "ato" else True)
        return min(int((pool & (self.arms == arm)).sum()) for arm in (0, self.arm))

    def balance(self, features: Features, priority: list[str]) -> Balance:
        share = self.propensity[:, self.arm] if self.kind == "att" else self.rows
        members = [self.arms == arm for arm in (self.arm, 0)]
        weights = [
            own * share / self.propensity[:, arm] for own, arm in zip(members, (self.arm, 0), strict=True)
        ]
        sizes = zip(
            features.names, features.differences(*members), features.differences(*weights), strict=True
        )
        found = [
            Imbalance(name, float(before), float(after), name in priority) for name, before, after in sizes
        ]
        worst = max((each for each in found if each.priority), key=lambda each: each.after, default=None)
        return Balance(worst.after, worst.covariate, found) if worst else Balance(0.0, None, found)

    def overlap(self, among: Array | bool = True) -> Overlap:
        own, control = (self._edge(arm) for arm in (self.arm, 0))
        own *= self.kind != "att"  # the treated need controls like them, and nothing else
        outside = (self.propensity[:, self.arm] < own) | (self.propensity[:, 0] < control)
        rows = self.rows & among
        return Overlap(float(outside[rows].mean()) if rows.any() else 1.0, float(own), float(1 - control))

    def _edge(self, arm: int) -> float:
        """A rare arm is unlikely for everybody, so its edge sinks to a third of its share."""
        edge, share = self._scaled(EDGE), float((self.arms == arm).mean())
        return min(edge, max(share - edge, share / 3))

    def _scaled(self, edge: float) -> float:
        return float(edge * 2 / self.propensity.shape[1])
