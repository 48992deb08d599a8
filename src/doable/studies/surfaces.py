"""The response surfaces and the propensities of a study. docs/flexible.md describes the method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from doable.arrays import Array
from doable.models.flexible.average import Average
from doable.models.flexible.dictionary import Dictionary
from doable.models.flexible.linear import Backbone, Model
from doable.models.flexible.moves import MOST_PRODUCTS
from doable.models.flexible.search import Effort, Search
from doable.models.flexible.variables import Variable, refuse_too_many
from doable.models.flexible.working import Outcome, Working, varies_within
from doable.studies.sample import Sample

FULL = Effort(chains=8, rounds=16, candidates=500, records=8)
QUICK = Effort(chains=1, rounds=6, candidates=300, records=10)
FOR_PROPENSITY = Effort(chains=1, rounds=7, candidates=250, records=5)
FOR_QUICK_PROPENSITY = Effort(chains=1, rounds=3, candidates=100, records=2)
LEAST_PROPENSITY = 1e-6
IMPORTANCE_ROWS = 2000
RULED_OUT = 0.05
"""A row is as good as barred from an arm below this multiple of the arm's mean propensity."""
MOST_RULED_OUT = 0.1
UNSEEN_SD = 0.1
"""In residual sds: how far the mean effect in such rows may stray, through shapes that no row can show."""


@dataclass(frozen=True)
class Surfaces:
    propensity: Array
    """Shaped (row, arm), with the control first."""
    expected: Array
    """The posterior mean outcome, shaped (row, arm)."""
    residuals: Array
    faults: list[str]
    """Empty when the computation is healthy."""
    importance: dict[str, float]
    """For each covariate, the sd of the terms that it is in, on the scale of the link or in outcome sds."""
    _surface: Average = field(repr=False)
    _slopes: Array = field(repr=False)
    """Of `expected`, against the predictor."""
    _unit_noise: Array = field(repr=False)

    def effect(self, arm: int, rows: Array, *, population: bool = False) -> Array:
        """Draws of that arm minus the control, averaged over those rows, or over the population that they
        came from. Under a link, it is linear in the coefficients about their mean."""
        surface, chosen = self._surface, np.flatnonzero(rows)

        def gradient(arm: int) -> Array:
            chunks = surface.dictionary.columns(surface.products, chosen, arm=arm)
            return np.asarray(sum(columns @ self._slopes[chunk, arm] for chunk, columns in chunks))

        effects = self.expected[chosen, arm] - self.expected[chosen, 0]
        draws = effects.mean() + (surface.draws - surface.mean) @ (gradient(arm) - gradient(0)) / len(chosen)
        doubt = UNSEEN_SD * self.residuals.std() * _ruled_out(self.propensity[:, [0, arm]])[chosen].mean()
        if population:
            group, departures = surface.working.group, effects - effects.mean()
            by_unit = departures if group is None else np.bincount(group[chosen], departures)
            doubt = np.hypot(doubt, np.linalg.norm(by_unit) / len(chosen))
        return np.asarray(draws + doubt * self._unit_noise)


def fit_surfaces(sample: Sample, *, seed: int, quick: bool = False) -> Surfaces:
    """`quick` searches less, for the refits of a placebo or a sensitivity check."""
    rng = np.random.default_rng(seed)
    arm, arms = sample.treatment.cat.codes.to_numpy(int), len(sample.treatment.cat.categories)
    group = None if sample.group is None else pd.factorize(sample.group, use_na_sentinel=False)[0]
    outcome = Outcome(sample.outcome_type, sample.outcome.to_numpy(float))
    covariates = [_variable(column) for _, column in sample.covariates.items()]
    refuse_too_many(covariates, arms)
    with threadpool_limits(1):  # threads only slow down matrices this small
        propensity = _propensity(
            covariates, arm, arms, FOR_QUICK_PROPENSITY if quick else FOR_PROPENSITY, rng
        )
        dictionary, backbone = _design(covariates, arm, propensity, group)
        search = Search(dictionary, backbone, Working.start(outcome, arm, group), rng)
        models = search.run(QUICK if quick else FULL)
        surface = Average.of(search, _guarded(models))
        etas = np.column_stack([surface.eta(each) for each in range(arms)])
    checks = {
        "The outcome's surface did not converge.": surface.settled,
        f"The outcome's surface needs more than the limit of {MOST_PRODUCTS} terms.": all(
            len(model.widths) < MOST_PRODUCTS for model in models
        ),
    }
    expected, half = outcome.mean(etas), rng.standard_normal(len(surface.draws) // 2)
    return Surfaces(
        propensity,
        expected,
        outcome.y - expected[np.arange(len(arm)), arm],
        [fault for fault, passed in checks.items() if not passed],
        _importance(surface, list(sample.covariates.columns)),
        surface,
        outcome.slope(etas),
        rng.permutation(np.append(half, -half)),
    )


def _variable(column: pd.Series) -> Variable:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Variable.of_levels(column.cat.codes.to_numpy(int))
    return Variable.of_numbers(column.to_numpy(float))


def _propensity(
    covariates: Sequence[Variable], arm: Array, arms: int, effort: Effort, rng: np.random.Generator
) -> Array:
    """Each arm's posterior mean chance against the rest. It never sees the outcome."""
    no_arm = np.zeros_like(arm)
    dictionary = Dictionary(covariates, no_arm)
    backbone = Backbone.of(dictionary, [], dictionary.usual_ridges(range(1, 1 + len(covariates))))

    def chance(of: int) -> Array:
        chosen = Outcome("binary", 1.0 * (arm == of))
        search = Search(dictionary, backbone, Working.start(chosen, no_arm), rng)
        return chosen.mean(Average.of(search, search.run(effort), count=2).eta())

    chances = [chance(each) for each in range(1, arms)]
    every = np.column_stack([1 - chances[0] if arms == 2 else chance(0), *chances]).clip(LEAST_PROPENSITY)
    return np.asarray(every / every.sum(axis=1, keepdims=True))


def _design(
    covariates: Sequence[Variable], arm: Array, propensity: Array, group: Array | None
) -> tuple[Dictionary, Backbone]:
    """Shrinking many weak confounders one by one would leave their sum in the effect. The propensity is that
    sum, so it gets a ridge of its own. Group means make the effect rest on comparisons within groups."""
    arms = propensity.shape[1]
    variables = list(covariates)

    def added(columns: Sequence[Array]) -> range:
        variables.extend(Variable.of_numbers(column).as_main_effect() for column in columns)
        return range(1 + len(variables) - len(columns), 1 + len(variables))

    def group_means(columns: Sequence[Array]) -> range:
        if group is None:
            return range(0)
        varying = [column for column in columns if varies_within(column, group)]
        return added([(np.bincount(group, column) / np.bincount(group))[group] for column in varying])

    chances = added(list(propensity.T[1:]))
    shared_chances = added(_within_common_range(propensity, arm))
    arm_means = group_means([1.0 * (arm == each) for each in range(1, arms)])
    covariate_means = group_means([] if group is None else [c for v in covariates for c in v.main_columns()])
    dictionary = Dictionary(variables, arm, arms)
    ridges = dictionary.usual_ridges(range(1, 1 + len(covariates))) | {
        "group means": dictionary.main_effects(covariate_means),
        "propensity": dictionary.main_effects(chances),
        "propensity by arm": dictionary.by_arm(dictionary.main_effects(shared_chances)),
    }
    return dictionary, Backbone.of(dictionary, dictionary.main_effects(arm_means), ridges)


def _ruled_out(propensity: Array) -> Array:
    return np.asarray((propensity < RULED_OUT * propensity.mean(axis=0)).any(axis=1))


def _within_common_range(propensity: Array, arm: Array) -> list[Array]:
    """The propensities that the effect may vary with, clipped to the range that every arm has. There are
    none if many rows are barred from an arm: a slope that is mostly noise would be carried to them all."""
    if _ruled_out(propensity).mean() > MOST_RULED_OUT:
        return []
    ranges = np.array(
        [np.quantile(propensity[arm == each], [0.025, 0.975], axis=0) for each in np.unique(arm)]
    )
    return list(propensity.clip(ranges[:, 0].max(axis=0), ranges[:, 1].min(axis=0)).T[1:])


def _guarded(models: Sequence[Model]) -> list[Model]:
    """Confounding too faint to detect can still bias an effect by a standard error or two. So every second
    model adjusts for the propensity in full, whatever the evidence, as a doubly robust estimator would."""
    unshrunk = dict.fromkeys(("propensity", "propensity by arm"), 1.0)
    return [replace(m, ridge_sds=m.ridge_sds | unshrunk) if k % 2 else m for k, m in enumerate(models)]


def _importance(surface: Average, names: Sequence[str]) -> dict[str, float]:
    dictionary = surface.dictionary
    owners, length = dictionary.owners[np.array(surface.products)], dictionary.codes.shape[1]
    shares = np.array([(owners == number).any(axis=1) for number in range(1, 1 + len(names))])
    weights = shares.reshape(len(names), len(surface.products)) * surface.mean
    chunks = dictionary.columns(surface.products, np.arange(0, length, 1 + length // IMPORTANCE_ROWS))
    parts = np.hstack([weights @ columns for _, columns in chunks])
    return dict(zip(names, parts.std(axis=1).tolist(), strict=True))
