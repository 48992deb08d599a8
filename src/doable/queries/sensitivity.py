"""How strong an unmeasured confounder would have to be to erase an effect."""

import math
from dataclasses import dataclass
from typing import Self

from doable.arrays import Array


@dataclass(frozen=True)
class Sensitivity:
    robustness_value: float
    """The share of the unexplained variance of both treatment and outcome that the confounder must explain
    (Cinelli and Hazlett 2020). Exact for a linear outcome, and a guide otherwise."""
    e_value: float | None
    """The risk ratio that it must have with both (VanderWeele and Ding 2017). For chances and rates only."""

    @classmethod
    def of(cls, treated: Array, control: Array, freedom: int, *, is_rate: bool) -> Self:
        difference = treated - control
        t = float(abs(difference.mean()) / difference.std()) if difference.std() > 0 else 0.0
        has_ratio = is_rate and min(treated.mean(), control.mean()) > 0
        return cls(
            robustness_value(t, freedom),
            e_value(float(treated.mean() / control.mean())) if has_ratio else None,
        )

    def __str__(self) -> str:
        odds = f", or have a risk ratio of {self.e_value:.2f} with both" if self.e_value else ""
        return f"explain {self.robustness_value:.1%} of what is left of both treatment and outcome{odds}"


def robustness_value(t: float, freedom: int, critical: float = 0.0) -> float:
    """The strength that brings the t statistic down to `critical`: by default, the estimate to zero."""
    f2 = max(abs(t) - critical, 0) ** 2 / max(freedom, 1)
    return 2 * f2 / (math.sqrt(f2 * f2 + 4 * f2) + f2) if f2 else 0.0


def partial_r2(t: float, freedom: int) -> float:
    """The share of the outcome's unexplained variance that the treatment explains."""
    return t * t / (t * t + max(freedom, 1))


def confounding_bias(stderr: float, freedom: int, of_treatment: float, of_outcome: float) -> float:
    """The most that a confounder shifts the estimate, if it explains these shares of what is left."""
    return stderr * math.sqrt(freedom * of_treatment * of_outcome / (1 - of_treatment))


def e_value(ratio: float) -> float:
    ratio = max(ratio, 1 / ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))
