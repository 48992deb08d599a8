"""One node's posterior as plain arrays: a flat vector of parameters, their priors and the likelihood.

The vector holds the log spreads, then each term's coefficients. Its entries are departures from
the prior means, so every one has a prior centred on 0.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from doable.arrays import Array, distinct_rows
from doable.errors import InputError
from doable.models.dataset import Dataset, Values
from doable.models.mechanism import Mechanism
from doable.models.sampling import kernels
from doable.models.sampling.likelihood import likelihood_of

MAX_DENSE_PARAMETERS = 4000
STEP = 1e-5


@dataclass(frozen=True)
class Priors:
    sd: Array
    scale: Array
    """Each parameter's place among the learned scales, or -1."""
    one_sided: Array
    scale_sd: Array
    signed: Array

    @classmethod
    def of(cls, mechanism: Mechanism, shapes: list[tuple[int, int, int]]) -> Self:
        spread_sd = mechanism.spread_prior[1]
        sd, scale, one_sided = (
            [spread_sd],
            [np.full(len(spread_sd), -1)],
            [np.zeros(len(spread_sd), dtype=bool)],
        )
        scale_sd, signed = list[float](), list[bool]()
        for term, shape in zip(mechanism.terms, shapes, strict=True):
            count = 0 if term.scale == "fixed" else mechanism.scale_count()
            sd.append(np.broadcast_to(term.sd[:, None], shape).ravel())
            scale.append(np.broadcast_to(len(scale_sd) + np.arange(count) if count else -1, shape).ravel())
            one_sided.append(np.full(np.prod(shape), term.one_sided))
            scale_sd += [term.scale_sd] * count
            signed += [term.scale == "signed"] * count
        return cls(
            np.concatenate(sd),
            np.concatenate(scale),
            np.concatenate(one_sided),
            np.array(scale_sd),
            np.array(signed, dtype=bool),
        )

    def sizes(self, scales: Array) -> Array:
        """What each parameter's standard normal is multiplied by."""
        return np.asarray(self.sd * np.append(scales, 1.0)[self.scale])


@dataclass(frozen=True)
class Problem:
    mechanism: Mechanism
    shapes: list[tuple[int, int, int]]
    priors: Priors
    design: kernels.Design
    rows: Array
    y: Array
    censored: Array
    weights: Array

    @classmethod
    def of(cls, mechanism: Mechanism, data: Dataset, values: Values, *, merge: bool = True) -> Self:
        """On the rows that inform the node, with equal rows merged into weights."""
        name = mechanism.family.name
        used = (
            data.informative[name]
            & data.exists(name, values)
            & ~np.isnan(sum(values[n] for n in (name, *mechanism.inputs)))
        )
        censored = data.is_censored(name) & (values[name] == data.values[name])  # unless its end was imputed
        inputs = sorted(mechanism.inputs, key=lambda n: n not in data.groups)  # a group's rows lie together
        keys = (
            [*(values[n][used] for n in (*inputs, name)), censored[used]] if merge else [np.flatnonzero(used)]
        )
        first, place = distinct_rows(keys, int(used.sum()))
        rows = np.flatnonzero(used)[first]
        predictors = len(mechanism.family.intercepts)
        shapes = [
            (len(data.groups[t.group]) if t.group else 1, len(t.sd), predictors) for t in mechanism.terms
        ]
        if (
            size := sum(columns * predictors for count, columns, _ in shapes if count == 1)
        ) > MAX_DENSE_PARAMETERS:
            raise InputError(
                f"Node {name!r} would have {size:,} coefficients outside groups, and the limit is "
                f"{MAX_DENSE_PARAMETERS:,}. Merge rare levels, or declare a many-levelled parent a group."
            )
        design = _design(mechanism, shapes, {n: values[n][rows] for n in inputs}, len(rows))
        weights = np.bincount(place).astype(float)
        return cls(
            mechanism,
            shapes,
            Priors.of(mechanism, shapes),
            design,
            rows,
            values[name][rows],
            censored[rows].astype(float),
            weights,
        )

    @property
    def spread_count(self) -> int:
        return len(self.design.spread_median)

    @property
    def ungrouped_count(self) -> int:
        """The spreads and the coefficients outside groups, which lead the vector."""
        return self.spread_count + len(self.design.dense) * len(self.design.offset)

    def evaluate(self, theta: Array) -> tuple[float, Array]:
        """The log-likelihood and its gradient."""
        total, by_eta, by_spread = self.likelihood(*kernels.predict(self.design, theta))
        return float(total), kernels.pull_back(self.design, theta, by_eta, by_spread)

    def likelihood(self, eta: Array, spread: Array) -> tuple[Array, Array, Array]:
        return likelihood_of(self.mechanism.family)(eta, spread, self.y, self.censored, self.weights)

    def curvature(self, theta: Array) -> sparse.csc_array:
        """Minus the Hessian. Rows are independent, so one nudge of each predictor gives it for all of
        them."""
        eta, spread = kernels.predict(self.design, theta)
        count, length = eta.shape
        slope, step = self.likelihood(eta, spread)[1], STEP * self.mechanism.family.unit
        by_row = (
            np.stack(
                [slope - self.likelihood(eta + step * unit[:, None], spread)[1] for unit in np.eye(count)]
            )
            / step
        )
        by_row[np.diag_indices(count)] = np.maximum(by_row[np.diag_indices(count)], 0)

        dense, grouped = self.design.dense, self._grouped()
        weighted = ((dense.T[:, :, None] * by_row[k].T[:, None, :]).reshape(length, -1) for k in range(count))
        sides = np.stack([np.vstack([dense @ block, grouped.T @ block]) for block in weighted], axis=1)
        sides = sides.reshape(-1, len(dense) * count)
        spread_out = sparse.kron(grouped, sparse.eye_array(count), format="csr")
        blocks = sparse.bsr_array(
            (by_row.transpose(2, 0, 1), np.arange(length), np.arange(length + 1))
        ).tocsr()

        gradient, spreads = self.evaluate(theta)[1], self.spread_count
        border = np.zeros((len(theta), spreads + sides.shape[1]))
        for i in range(spreads):
            border[:, i] = (gradient - self.evaluate(theta + STEP * (np.arange(len(theta)) == i))[1]) / STEP
        border[spreads:, spreads:] = sides
        width = border.shape[1]
        border[:spreads, spreads:] = border[spreads:width, :spreads].T
        top, side = sparse.csc_array(border[:width]), sparse.csc_array(border[width:])
        return sparse.block_array([[top, side.T], [side, spread_out.T @ blocks @ spread_out]], format="csc")

    def _grouped(self) -> sparse.csr_array:
        length, slots = self.design.slots.shape
        shape = (
            length,
            (len(self.priors.sd) - self.spread_count) // self.shapes[0][2] - len(self.design.dense),
        )
        return sparse.csr_array(
            (self.design.loads.ravel(), self.design.slots.ravel(), slots * np.arange(length + 1)), shape
        )

    def named(self, theta: Array, scales: Array) -> dict[str, Array]:
        """Draws of the flat vector and of the scales, as the mechanism's parameters."""
        mechanism, start, scales_start = self.mechanism, self.spread_count, 0
        named = {mechanism.spread_name: self.design.spread_median * np.exp(theta[:, :start])} if start else {}
        for term, shape in zip(mechanism.terms, self.shapes, strict=True):
            stop = start + int(np.prod(shape))
            coefficients, start = theta[:, start:stop].reshape(-1, *shape), stop
            if term.scale != "fixed":
                own = named[mechanism.scale_name(term)] = scales[
                    :, scales_start : scales_start + mechanism.scale_count()
                ]
                scales_start += mechanism.scale_count()
                coefficients = (
                    coefficients / (term.sd[:, None] * own[:, None, None]) if term.one_sided else coefficients
                )
            coefficients = coefficients if term.mean is None else coefficients + term.mean
            named[mechanism.coefficients_name(term)] = (
                coefficients.astype(np.float32) if term.group else coefficients
            )
        return named


def _design(
    mechanism: Mechanism, shapes: list[tuple[int, int, int]], values: Values, length: int
) -> kernels.Design:
    dense, slots, loads = [], [np.empty((length, 0), dtype=int)], [np.empty((length, 0))]
    offset, start = np.zeros((length, shapes[0][2])), 0
    for term, (count, width, _) in zip(mechanism.terms, shapes, strict=True):
        columns = np.broadcast_to(term.columns(values), (length, width))
        if term.group:
            one_hot = ((columns != 0).sum(axis=1) <= 1).all()
            which = (
                np.abs(columns).argmax(axis=1)[:, None]
                if one_hot
                else np.broadcast_to(np.arange(width), columns.shape)
            )
            slots.append(start + values[term.group].astype(int)[:, None] * width + which)
            loads.append(np.take_along_axis(columns, which, axis=1))
            start += count * width
        else:
            dense.append(columns.T)
        if term.mean is not None:
            offset += columns @ term.mean
    arrays = (np.vstack(dense), np.hstack(slots), np.hstack(loads), offset.T, mechanism.spread_prior[0])
    return kernels.Design(*map(np.ascontiguousarray, arrays))
