"""How much unmeasured confounding an estimate would survive, and the experiment that would settle it."""

import math

import numpy as np

from doable.queries.sensitivity import e_value, partial_r2, robustness_value
from doable.studies.findings import Experiment, Interval, Robustness
from doable.studies.sample import Sample
from doable.studies.surfaces import Surfaces
from doable.studies.weighting import Target

CRITICAL = 1.96
POWER = 0.8416
"""The normal quantile of 80%."""


def robustness(
    found: Interval, target: Target, sample: Sample, fit: Surfaces, without: tuple[str, Interval] | None
) -> Robustness | None:
    if not found.figures:
        return None
    mean, sd, lower, upper = found.figures
    used = target.rows if target.kind == "ato" else np.isin(target.arms, (0, target.arm))
    freedom = max(int(used.sum()) - sample.covariates.shape[1] - 2, 1)
    nearest = min(max(lower, 0), upper)  # the point of the interval that is closest to no effect
    baseline, spread = float(fit.expected[target.rows, 0].mean()), float(sample.outcome.std())

    def e(effect: float) -> float | None:
        if sample.outcome_type == "continuous":
            return e_value(
                math.exp(0.91 * min(abs(effect) / spread, 20))
            )  # VanderWeele and Ding's conversion
        return e_value(1 + effect / baseline) if min(baseline, baseline + effect) > 0 else None

    return Robustness(
        robustness_value(mean / sd, freedom),
        robustness_value(mean / sd, freedom, CRITICAL),
        partial_r2(mean / sd, freedom),
        freedom,
        e(mean),
        e(nearest),
        *(without or (None, None)),
    )


def experiment(found: Interval, target: Target, sample: Sample, fit: Surfaces) -> Experiment | None:
    """Sized for the estimate, or for half the interval's width where that is larger."""
    if not found.figures:
        return None
    mean, _, lower, upper = found.figures
    effect = max(abs(mean), (upper - lower) / 2)
    noise = [float(np.mean(fit.residuals[_informing(target, arm)] ** 2)) for arm in (0, target.arm)]
    explained = fit.expected[target.rows][:, [0, target.arm]].var(axis=0).sum()

    def rows(variance: float) -> int:
        return max(math.ceil((CRITICAL + POWER) ** 2 * variance / effect**2), 2)

    return Experiment(effect, rows(sum(noise) + explained), rows(sum(noise)))


def _informing(target: Target, arm: int) -> np.ndarray:
    own = target.arms == arm
    return np.asarray(own & target.rows if (own & target.rows).any() else own)
