"""Predictions held against what then happened."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import stdtrit

from doable.arrays import Array
from doable.results import Result, Table

FEWEST = 30
MOST_BINS = 10
PER_BIN = 40
SURE = 1e-6
DRIFT_LEVEL = 0.99
"""Stricter than the other intervals, since a score is looked at again and again."""


@dataclass(frozen=True)
class Forecasts:
    """Of one outcome, in order of time."""

    outcome: str
    is_chance: bool
    predicted: Array
    base: Array
    """The plain average of the outcomes that the model had seen."""
    observed: Array
    clusters: Array
    """Forecasts for one contact err together."""


@dataclass(frozen=True)
class Average:
    mean: float
    lower: float
    upper: float

    @classmethod
    def weighted(cls, values: Array, weights: Array, clusters: Array, level: float = 0.95) -> Self:
        """The weights sum to 1, or to 1 and -1 for a difference. The interval is the wider of the plain
        and the clustered one."""
        sides = weights > 0
        centred = values - np.where(
            sides, values[sides].mean(), values[~sides].mean() if (~sides).any() else 0
        )
        half = 0.0
        for groups in (np.arange(len(values)), np.unique(clusters, return_inverse=True)[1]):
            sums = np.bincount(groups, centred * weights)
            if len(sums) >= 5:
                error = np.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1))
                half = max(half, float(stdtrit(len(sums) - 1, (1 + level) / 2) * error))
        mean = float(values @ weights)
        return cls(mean, mean - half, mean + half)

    @property
    def excludes_zero(self) -> bool:
        return self.lower > 0 or self.upper < 0

    def __str__(self) -> str:
        return f"{self.mean:+.3f} ({self.lower:+.3f} to {self.upper:+.3f})"


@dataclass(frozen=True)
class Bin:
    count: int
    predicted: float
    observed: float


@dataclass(frozen=True)
class OutcomeScore:
    outcome: str
    count: int
    brier: float
    """The mean squared error, which for a chance is the Brier score."""
    base_brier: float
    log_score: float | None
    """The mean log of the chance given to what happened. Higher is better."""
    base_log_score: float | None
    gain: Average | None
    """By how much the squared error is below the base rate's."""
    bias: Average | None
    """Observed less predicted."""
    drift: Average | None
    """The bias in the latest third, less that before."""
    drifted: bool
    calibration: tuple[Bin, ...]
    verdict: Literal["better", "worse", "no clear difference", "too few"]

    @classmethod
    def of(cls, forecasts: Forecasts) -> Self:
        p, base, y = forecasts.predicted, forecasts.base, forecasts.observed
        count, gain, bias, drift = len(y), None, None, None
        if count >= FEWEST:
            even, late = np.full(count, 1 / count), np.arange(count) >= count * 2 // 3
            gain = Average.weighted((base - y) ** 2 - (p - y) ** 2, even, forecasts.clusters)
            bias = Average.weighted(y - p, even, forecasts.clusters)
            contrast = np.where(late, 1 / late.sum(), -1 / (~late).sum())
            drift = Average.weighted(y - p, contrast, forecasts.clusters, DRIFT_LEVEL)
        edges = np.quantile(p, np.linspace(0, 1, np.clip(count // PER_BIN, 1, MOST_BINS) + 1)[1:-1])
        bins = np.searchsorted(edges, p)
        return cls(
            outcome=forecasts.outcome,
            count=count,
            brier=float(((p - y) ** 2).mean()),
            base_brier=float(((base - y) ** 2).mean()),
            log_score=_log_score(p, y) if forecasts.is_chance else None,
            base_log_score=_log_score(base, y) if forecasts.is_chance else None,
            gain=gain,
            bias=bias,
            drift=drift,
            drifted=drift is not None and drift.excludes_zero,
            calibration=tuple(
                Bin(int((rows := bins == each).sum()), float(p[rows].mean()), float(y[rows].mean()))
                for each in np.unique(bins)
            ),
            verdict=(
                "too few"
                if gain is None
                else "better"
                if gain.lower > 0
                else "worse"
                if gain.upper < 0
                else "no clear difference"
            ),
        )

    def blocks(self) -> Iterator[str | Table]:
        words = {
            "better": "The model beats the base rate",
            "worse": "The model does worse than the base rate, so do not rely on it",
            "no clear difference": "The model does not clearly beat the base rate",
            "too few": f"A judgement takes {FEWEST} predictions",
        }
        yield f"{self.outcome}, {self.count:,} predictions. {words[self.verdict]}."
        error = "squared error" if self.log_score is None else "Brier score"
        rows: list[Sequence[object]] = [
            (f"{error} (lower is better)", self.brier, self.base_brier, self.gain)
        ]
        if self.log_score is not None:
            rows.append(("log score (higher is better)", self.log_score, self.base_log_score, ""))
        yield Table(("", "model", "base rate", "gain (95%)"), rows)
        yield Table(
            ("predicted", "observed", "count"), [(b.predicted, b.observed, b.count) for b in self.calibration]
        )
        if self.bias:
            yield f"Observed less predicted: {self.bias}."
        if self.drift:
            found = "The outcomes have drifted, so refit" if self.drifted else "No drift shows"
            yield f"{found}: in the latest third that gap moved by {self.drift}."


@dataclass(frozen=True)
class DomainScore:
    domain: str
    source: Literal["decisions", "replay"]
    outcomes: tuple[OutcomeScore, ...]


@dataclass(frozen=True, repr=False)
class Score(Result):
    domains: tuple[DomainScore, ...]
    notes: tuple[str, ...]

    def blocks(self) -> Iterator[str | Table]:
        for each in self.domains:
            how = "your decisions" if each.source == "decisions" else "a replay of the log in time order"
            yield f"{each.domain}, scored on {how}:"
            for outcome in each.outcomes:
                yield from outcome.blocks()
        if not self.domains:
            yield "There is nothing to score yet."


def _log_score(chances: Array, happened: Array) -> float:
    return float(np.log(np.where(happened, chances, 1 - chances).clip(SURE)).mean())
