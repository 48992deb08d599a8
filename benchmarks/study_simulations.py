"""Do a study's 95% intervals cover on data that is unlike ACIC: dense, weak, noisy, discrete or small?

python -m benchmarks.study_simulations [--count 200] [--only NAME ...]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from benchmarks.harness import each
from doable.arrays import Array, sigmoid
from doable.studies.sample import Sample
from doable.studies.surfaces import fit_surfaces

type World = Callable[[np.random.Generator], "Case"]


@dataclass(frozen=True)
class Case:
    sample: Sample
    effects: Array
    """Each row's true expected effect of the last arm."""


def covariates(rng: np.random.Generator, rows: int, count: int) -> Array:
    """Mildly correlated. Every fourth is binary."""
    x = 0.95 * rng.normal(size=(rows, count)) + 0.3 * rng.normal(size=(rows, 1))
    x[:, 3::4] = np.sign(x[:, 3::4])
    return x


def case(x: Array, arm: Array, y: Array, effects: Array | float, kind: str = "continuous") -> Case:
    table = pd.DataFrame(x).add_prefix("x")
    sample = Sample(table, pd.Series(arm.astype(int)).astype("category"), pd.Series(y.astype(float)), kind)
    return Case(sample, np.broadcast_to(effects, len(y)))


def coin(rng: np.random.Generator, log_odds: Array) -> Array:
    return rng.random(len(log_odds)) < sigmoid(log_odds)


def curved(rng: np.random.Generator, rows: int = 1000) -> tuple[Array, Array, Array, Array]:
    """Covariates, arms, the untreated surface and the effects: curves that the dictionary does not hold."""
    x = covariates(rng, rows, 10)
    arm = coin(rng, 0.6 * x[:, 0] - 0.4 * x[:, 1] + 0.4 * np.abs(x[:, 2]) + 0.3 * x[:, 3] - 0.6)
    base = np.sin(1.5 * x[:, 0]) - 0.4 * x[:, 1] + 0.4 * np.log1p(x[:, 2] ** 2) + 0.3 * x[:, 3] * x[:, 4]
    return x, arm, base + 0.1 * x[:, 3:8].sum(axis=1), 0.5 + 0.3 * np.tanh(x[:, 0]) + 0.15 * x[:, 3]


def dense(strength: float, variation: float = 0.0) -> World:
    """Fifty confounders that all push the same way, none of which is detectable alone."""

    def world(rng: np.random.Generator) -> Case:
        x = rng.normal(size=(1000, 50))
        weights = rng.normal(size=50) / np.sqrt(50)
        arm, effects = coin(rng, x @ weights - 0.5), 0.5 + variation * x @ weights
        return case(x, arm, strength * x @ weights + arm * effects + rng.normal(size=len(x)), effects)

    return world


def noisy(
    noise: Callable[[np.random.Generator, Array, Array], Array], rows: int = 1000, size: float = 1
) -> World:
    def world(rng: np.random.Generator) -> Case:
        x, arm, base, effects = curved(rng, rows)
        return case(x, arm, base + arm * size * effects + noise(rng, x, arm), size * effects)

    return world


def normal(rng: np.random.Generator, x: Array, arm: Array) -> Array:
    return rng.normal(size=len(x))


def binary(rng: np.random.Generator) -> Case:
    x, arm, base, effects = curved(rng)
    truth = sigmoid(base - 1 + effects) - sigmoid(base - 1)
    return case(x, arm, coin(rng, base - 1 + arm * effects), truth, "binary")


def count(rng: np.random.Generator) -> Case:
    x, arm, base, effects = curved(rng)
    y = rng.poisson(np.exp(0.6 * (base + arm * effects)) * rng.gamma(2, 0.5, len(x)))
    return case(x, arm, y, np.exp(0.6 * (base + effects)) - np.exp(0.6 * base), "count")


def groups(rng: np.random.Generator) -> Case:
    """What a group shares drives a covariate, the treatment and the outcome."""
    x, group = covariates(rng, 1000, 5), rng.integers(150, size=1000)
    hidden = rng.normal(size=150)[group]
    x[:, 0] += hidden
    arm = coin(rng, 0.5 * x[:, 0] + 0.5 * hidden)
    found = case(x, arm, 0.5 * x[:, 0] + hidden + 0.5 * arm + rng.normal(size=len(x)), 0.5)
    return replace(found, sample=replace(found.sample, group=pd.Series(group)))


def treated_groups(rng: np.random.Generator) -> Case:
    """Twenty groups, each wholly in one arm."""
    x, group = covariates(rng, 600, 5), rng.integers(20, size=600)
    y = 0.5 * x[:, 0] + 0.5 * rng.normal(size=20)[group] + 0.5 * (group % 2) + rng.normal(size=len(x))
    found = case(x, group % 2, y, 0.5)
    return replace(found, sample=replace(found.sample, group=pd.Series(group)))


def gaps(rng: np.random.Generator) -> Case:
    """A confounder that is often unrecorded, and that sways the treatment only where it is recorded."""
    x = covariates(rng, 1000, 10)
    unseen = coin(rng, x[:, 1] - 1)
    arm = coin(rng, np.where(unseen, 0.7, x[:, 0]) - 0.4 * x[:, 1])
    y = x[:, 0] + 0.5 * unseen + 0.4 * x[:, 1] + 0.5 * arm + rng.normal(size=len(x))
    x[unseen, 0] = np.nan
    return case(x, arm, y, 0.5)


def three_arms(rng: np.random.Generator) -> Case:
    x, _, base, effects = curved(rng)
    arm = (0.5 * np.column_stack([x[:, 1], x[:, 3], x[:, 0]]) + rng.gumbel(size=(len(x), 3))).argmax(axis=1)
    return case(x, arm, base - (arm == 1) + (arm == 2) * effects + rng.normal(size=len(x)), effects)


WORLDS: dict[str, World] = {
    "dense": dense(0.5),
    "dense-faint": dense(0.15),
    "dense-varying": dense(0.5, 0.3),
    "heavy-tails": noisy(lambda rng, x, arm: rng.standard_t(2.5, len(x))),
    "skewed": noisy(lambda rng, x, arm: rng.lognormal(size=len(x)) - np.exp(0.5)),
    "uneven": noisy(lambda rng, x, arm: rng.normal(size=len(x)) * np.exp(0.5 * x[:, 0]) * (0.7 + arm)),
    "no-effect": noisy(normal, size=0),
    "300-rows": noisy(normal, rows=300),
    "binary": binary,
    "count": count,
    "groups": groups,
    "treated-groups": treated_groups,
    "gaps": gaps,
    "three-arms": three_arms,
}


def run(job: tuple[str, int]) -> list[dict[str, object]]:
    name, seed = job
    found = WORLDS[name](np.random.default_rng([seed, *name.encode()]))
    fit = fit_surfaces(found.sample, seed=seed)
    arms = found.sample.treatment.cat.codes.to_numpy()
    last, chance = arms.max(), fit.propensity[:, -1] / fit.propensity[:, [0, -1]].sum(axis=1)
    results = []
    for estimand, rows in {"ATE": arms >= 0, "ATT": arms == last, "ATO": abs(chance - 0.5) < 0.4}.items():
        misses = fit.effect(last, rows) - found.effects[rows].mean()
        low, high = np.quantile(misses, [0.025, 0.975])
        about = {"error": misses.mean(), "sd": misses.std(), "covered": low <= 0 <= high}
        results.append({"world": name, "estimand": estimand, "faulty": bool(fit.faults), **about})
    return results


def summary(runs: list[list[dict[str, object]]]) -> pd.DataFrame:
    grouped = pd.DataFrame([row for rows in runs for row in rows]).groupby(["world", "estimand"], sort=False)
    table = grouped.agg(
        covered=("covered", "mean"),
        bias=("error", "mean"),
        rmse=("error", lambda errors: np.sqrt((errors**2).mean())),
        sd=("sd", "mean"),
        faulty=("faulty", "sum"),
    )
    return table.round(3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=WORLDS, default=list(WORLDS))
    arguments = parser.parse_args()
    for name in arguments.only:
        jobs = [(name, arguments.first_seed + number) for number in range(arguments.count)]
        print(summary(each(run, jobs, echo=False)).to_string(), flush=True)
