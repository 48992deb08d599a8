"""The causes of all failures in a period, and of a change in the rate of success between two periods."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from doable.arrays import Array
from doable.errors import InputError
from doable.graph.identify import identify
from doable.models.dataset import Values
from doable.models.families.levelled import position
from doable.models.fit import Fit
from doable.models.mechanism import Window
from doable.queries.hindsight.blame import ordinary, shapley
from doable.queries.hindsight.worlds import Equations, World, abduct
from doable.queries.statements import Outcome
from doable.results import UNLISTED, Result, Table

DRAWS, RESAMPLES = 10, 2000
MOST_ROWS = 5000
FEWEST_ROWS = 10
LUCK = "plain bad luck"


@dataclass(frozen=True)
class Rows:
    """A period's rows whose outcome is known. A running duration's end is drawn from the model."""

    values: Values
    censored: Values
    failed: Array

    @classmethod
    def of(cls, fit: Fit, want: Outcome, labels: Values, values: Values, censored: Values) -> Self:
        if want.condition is None:
            raise InputError(f"Say what was wanted of {want.name!r}, as in '{want.name}>VALUE'.")
        for name, own in labels.items():
            codes = {label: position(label, fit.data.groups[name]) for label in set(own)}
            values = values | {name: np.array([codes[label] for label in own], dtype=float)}
        known = np.flatnonzero(~np.isnan(values[want.name]))
        rows = cls(values, censored, np.zeros(len(values[want.name])))[known]
        if rows.censored.get(want.name, np.zeros(1)).any():
            # Dropping the rows that are still running would count only the early finishers.
            ends = rows.world(_equations(fit, want), np.random.default_rng(0)).values[want.name][0]
            rows = cls(
                rows.values | {want.name: ends}, rows.censored | {want.name: np.zeros(len(ends))}, rows.failed
            )
        gate = fit.graph.nodes[want.name].when
        return replace(
            rows,
            failed=want.measure(rows.values[want.name], rows.values[gate] != 0 if gate else np.ones(1)) == 0,
        )

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(
            {n: v[rows] for n, v in self.values.items()},
            {n: v[rows] for n, v in self.censored.items()},
            self.failed[rows],
        )

    def world(self, equations: Equations, rng: np.random.Generator) -> World:
        """A missing root, or a group that the fit does not know, is taken from a random row of the data."""
        units = len(self.failed)
        stand_ins = ordinary(equations, units, rng).values
        sources = {
            name: np.where(np.isnan(self.values[name]), stand_ins[name], self.values[name])
            for name in equations.sources
        }
        return abduct(equations, self.values | sources, self.censored, units, rng)


@dataclass(frozen=True)
class Cause:
    node: str
    kind: str
    """`input` for a root or a group, `mechanism` for a node given its parents, or `luck`."""
    mean: float
    lower: float
    upper: float


@dataclass(frozen=True, repr=False)
class Causes(Result):
    want: str
    rows: int
    rate: float
    versus_rows: int | None
    versus_rate: float | None
    level: float
    verdict: str
    causes: tuple[Cause, ...]
    """Shares of the blame for the period's failures or, against another period, parts of the change in
    the rate."""
    warnings: tuple[str, ...]
    resamples: Mapping[str, Array] = field(compare=False, metadata=UNLISTED)
    """How the causes would vary together, had other rows fallen in the periods. They are no posterior."""

    def _samples(self) -> Mapping[str, Array]:
        return {cause.node: self.resamples[cause.node] for cause in self.causes}

    def blocks(self) -> Iterator[str | Table]:
        before = (
            "" if self.versus_rate is None else f", against {self.versus_rate:.1%} of {self.versus_rows:,}"
        )
        yield f"{self.want} in {self.rate:.1%} of {self.rows:,} rows{before}. {self.verdict}"
        rows = [(c.node, c.kind, f"{c.mean:+.1%} ({c.lower:+.1%} to {c.upper:+.1%})") for c in self.causes]
        yield Table(
            ("node", "as", "share of the blame" if self.versus_rate is None else "part of the change"), rows
        )


def failures(fit: Fit, want: Outcome, period: Rows, *, level: float, seed: int) -> Causes:
    equations, rng = _equations(fit, want), np.random.default_rng(seed)
    if not period.failed.any():
        raise InputError(
            f"None of the {len(period.failed):,} settled rows of that period failed. Choose another period."
        )
    failed = rng.permutation(np.flatnonzero(period.failed))[:MOST_ROWS]
    picks = np.resize(failed, max(len(failed), 200))
    parts, none, every = shapley(
        equations,
        want,
        ordinary(equations, len(picks), rng),
        period[picks].world(equations, rng),
        len(picks),
        rng,
    )
    total = max(float((1 - none).mean()), 1e-12)
    shares = {name: part / total for name, part in (*parts.items(), (LUCK, 1 - every))}
    causes = [_cause(equations, name, share, [picks], level) for name, share in shares.items()]
    causes.sort(key=lambda cause: -cause.mean)
    verdict = f"Over its {period.failed.sum():,} failures, the largest share goes to {causes[0].node}."
    return Causes(
        str(want.condition),
        len(period.failed),
        1 - float(period.failed.mean()),
        None,
        None,
        level,
        verdict,
        tuple(causes),
        fit.warnings,
        _resamples(shares, [picks], rng),
    )


def change(fit: Fit, want: Outcome, period: Rows, versus: Rows, *, level: float, seed: int) -> Causes:
    """Rows of the two periods are paired at random, and each node's noise is swapped from one to the other.
    A mechanism that changed leaves its mark in that noise. What is left over belongs to the outcome's own."""
    equations, rng = _equations(fit, want), np.random.default_rng(seed)
    sizes = [len(rows.failed) for rows in (versus, period)]
    if min(sizes) < FEWEST_ROWS:
        raise InputError(f"Each period needs {FEWEST_ROWS} settled rows, and one has {min(sizes)}. Widen it.")
    units = min(max(*sizes, 1000), 4 * MOST_ROWS)
    picks = [rng.permutation(np.resize(rng.permutation(size), units)) for size in sizes]
    then, now = versus[picks[0]], period[picks[1]]
    parts, none, every = shapley(
        equations, want, then.world(equations, rng), now.world(equations, rng), units, rng
    )
    rate, versus_rate = (1 - float(rows.failed.mean()) for rows in (period, versus))
    uneven_repeats = (now.failed.mean() - then.failed.mean()) - (versus_rate - rate)
    parts[want.name] = (now.failed - every) - (then.failed - none) - uneven_repeats
    causes = sorted(
        (_cause(equations, name, -part, picks, level) for name, part in parts.items()),
        key=lambda c: c.mean * np.sign(versus_rate - rate),
    )
    strict = 1 - (1 - level) / len(
        parts
    )  # so that one false alarm among all the nodes is as rare as the level says
    changed = [
        c for c in causes if np.prod(_interval(parts[c.node], picks, strict)[1:]) > 0 and abs(c.mean) > 1e-3
    ]
    verdict = (
        " ".join(f"The {c.kind} {c.node} changed, which moved the rate by {c.mean:+.1%}." for c in changed)
        or "No input or mechanism clearly changed."
    )
    return Causes(
        str(want.condition),
        sizes[1],
        rate,
        sizes[0],
        versus_rate,
        level,
        verdict,
        tuple(causes),
        fit.warnings,
        _resamples({name: -part for name, part in parts.items()}, picks, rng),
    )


def _equations(fit: Fit, want: Outcome) -> Equations:
    return Equations.of(
        fit, identify(fit.graph, (), want.name), want.name, (), Window(fit.draws, slice(DRAWS)), DRAWS
    )


def _cause(equations: Equations, name: str, part: Array, picks: list[Array], level: float) -> Cause:
    kind = "luck" if name == LUCK else "mechanism" if name in equations.mechanisms else "input"
    return Cause(name, kind, *_interval(part, picks, level))


def _interval(part: Array, picks: list[Array], level: float) -> tuple[float, float, float]:
    mean, error = _mean_and_error(part, picks)
    margin = NormalDist().inv_cdf((1 + level) / 2) * error
    return mean, mean - margin, mean + margin


def _resamples(parts: Mapping[str, Array], picks: list[Array], rng: np.random.Generator) -> dict[str, Array]:
    """The normal law behind the intervals, with the correlations that the parts have over the units."""
    means, errors = np.transpose([_mean_and_error(part, picks) for part in parts.values()])
    covariance = np.atleast_2d(np.cov([part.mean(axis=0) for part in parts.values()]))
    noise = rng.multivariate_normal(np.zeros(len(parts)), covariance, RESAMPLES, check_valid="ignore")
    draws = means + errors * noise / np.sqrt(covariance.diagonal()).clip(1e-12)
    return dict(zip(parts, draws.T, strict=True))


def _mean_and_error(part: Array, picks: list[Array]) -> tuple[float, float]:
    """The standard error is for which rows happened to fall in the periods. Rows may repeat."""
    by_unit = part.mean(axis=0)
    centred = by_unit - by_unit.mean()
    variance = (
        sum((np.bincount(rows, centred) ** 2).sum() for rows in picks) - (len(picks) - 1) * (centred**2).sum()
    )
    return float(by_unit.mean()), float(np.sqrt(max(variance, (centred**2).sum())) / len(by_unit))
