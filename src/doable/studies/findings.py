"""What an analysis found, as results.json holds it: summaries only, never rows.

A user's own notebook may write this file, so a part may be missing. The critic then blocks.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from doable.arrays import Array
from doable.results import Estimate, Result, Table, shown

RESULTS_VERSION = 1
MEANINGS = {
    "ate": "the mean effect over all rows",
    "att": "the mean effect over the treated rows",
    "ato": "the mean effect over the rows that could have had either arm",
}


@dataclass(frozen=True, kw_only=True)
class Interval:
    """A posterior mean, its sd and the central 95% interval."""

    estimate: float | None = None
    stderr: float | None = None
    ci_lower: float | None = None
    ci_upper: float | None = None

    @classmethod
    def of(cls, draws: Array, **more: Any) -> Self:
        found = Estimate.of(draws)
        return cls(estimate=found.mean, stderr=found.sd, ci_lower=found.lower, ci_upper=found.upper, **more)

    @property
    def figures(self) -> tuple[float, float, float, float] | None:
        """All four, unless one is missing or they contradict each other."""
        mean, sd, lower, upper = self.estimate, self.stderr, self.ci_lower, self.ci_upper
        if mean is None or sd is None or lower is None or upper is None:
            return None
        finite = abs(mean) + sd + abs(lower) + abs(upper) < float("inf")
        return (mean, sd, lower, upper) if finite and sd > 0 and lower <= mean <= upper else None

    def __str__(self) -> str:
        return f"{Estimate(*self.figures, samples=None):+}" if self.figures else "no estimate"  # type: ignore[arg-type]


@dataclass(frozen=True)
class Imbalance:
    covariate: str
    before: float
    after: float
    priority: bool


@dataclass(frozen=True)
class Balance:
    max_smd: float
    """The largest weighted standardised mean difference among the priority covariates."""
    worst: str | None
    covariates: list[Imbalance] = field(default_factory=list)


@dataclass(frozen=True)
class Overlap:
    share_outside: float
    """Of the estimand's rows, those that hardly had a chance of an arm that must be imputed for them."""
    lower: float = 0.1
    upper: float = 0.9


@dataclass(frozen=True, kw_only=True)
class Placebo(Interval):
    outcome: str | None = None
    """Without one, the treatment was permuted."""


@dataclass(frozen=True)
class Robustness:
    robustness_value: float
    robustness_value_interval: float
    """To bring the interval, and not the estimate, to zero."""
    partial_r2: float
    freedom: int
    e_value: float | None
    e_value_interval: float | None
    strongest_predictor: str | None
    without_strongest: Interval | None


@dataclass(frozen=True)
class Experiment:
    """A randomised trial with 80% power at the 5% level."""

    detects: float
    rows_per_arm: int
    rows_per_arm_adjusted: int
    """If it adjusts for the same covariates."""


@dataclass(frozen=True)
class Diagnostics:
    balance: Balance | None = None
    overlap: Overlap | None = None
    placebo: Placebo | None = None
    sensitivity: Robustness | None = None
    experiment: Experiment | None = None


@dataclass(frozen=True, kw_only=True)
class Subgroup(Interval):
    column: str
    level: str
    rows: int
    share_outside: float


@dataclass(frozen=True, kw_only=True)
class Estimand(Interval):
    arm: str | None = None
    versus: str | None = None
    rows: int | None = None
    reason: str | None = None
    """Why there is no estimate."""
    naive: Interval = Interval()
    subgroups: list[Subgroup] = field(default_factory=list)
    diagnostics: Diagnostics = Diagnostics()


@dataclass(frozen=True, repr=False, kw_only=True)
class Findings(Result):
    version: int = RESULTS_VERSION
    spec: dict[str, Any] = field(default_factory=dict)
    estimands: dict[str, Estimand] = field(default_factory=dict)
    """`ate`, `att` and `ato` for the first arm, and `ate[ARM]` and so on for each further one."""
    arms: dict[str, int] = field(default_factory=dict)
    """Each arm's rows, with the control first."""
    measure: str = "the outcome"
    covariates: list[str] = field(default_factory=list)
    priority_covariates: list[str] = field(default_factory=list)
    excluded: dict[str, str] = field(default_factory=dict)
    """Each column that was kept out, and why."""
    unused: list[str] = field(default_factory=list)
    propensities: dict[str, list[int]] = field(default_factory=dict)
    """For each arm, a histogram from 0 to 1 of the chance of the first arm after the control."""
    trial: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    data_sha256: str | None = None
    seed: int | None = None
    versions: dict[str, str] = field(default_factory=dict)

    def blocks(self) -> Iterator[str | Table]:
        yield f"The effect of {self.spec.get('treatment')} on {self.measure}, with 95% intervals."
        yield self.effects()
        if (subgroups := self.subgroups()).rows:
            yield subgroups
        yield from (f"Note: {name} is kept out: {why}." for name, why in self.excluded.items())
        yield from (f"Warning: {fault}" for fault in self.faults)

    def effects(self) -> Table:
        rows = [
            (
                title(key),
                f"{e.arm} vs {e.versus}" if e.arm else None,
                e.reason or str(e),
                str(e.naive),
                e.rows,
            )
            for key, e in self.estimands.items()
        ]
        return Table(("estimand", "contrast", "effect", "naive", "rows"), rows)

    def subgroups(self) -> Table:
        rows = [
            (title(key), f"{part.column}: {part.level}", str(part), part.rows, f"{part.share_outside:.0%}")
            for key, estimand in self.estimands.items()
            for part in estimand.subgroups
        ]
        return Table(("estimand", "subgroup", "effect", "rows", "without overlap"), rows)


@dataclass(frozen=True, repr=False)
class View(Result):
    """One table of the findings, as a notebook shows it."""

    table: Table

    def blocks(self) -> Iterator[str | Table]:
        yield self.table


def kind_of(key: str) -> str:
    return key.partition("[")[0]


def title(key: str) -> str:
    return kind_of(key).upper() + key.removeprefix(kind_of(key)).replace("[", " [", 1)


def listed(names: list[str], most: int = 12) -> str:
    return shown(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
