"""A whole analysis in this process: `analyse(table, treatment=..., outcome=...)`."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from doable.arrays import Array
from doable.errors import InputError
from doable.results import UNLISTED, Estimate, Table
from doable.studies.cohort import FEWEST_ROWS, Cohort, rows_of
from doable.studies.critic import Critique, judge
from doable.studies.findings import (
    MEANINGS,
    Diagnostics,
    Estimand,
    Findings,
    Interval,
    Placebo,
    Subgroup,
    View,
    listed,
    title,
)
from doable.studies.iterations import DRAWS, PROPENSITY, RESULTS
from doable.studies.robustness import CRITICAL, experiment, robustness
from doable.studies.spec import Spec
from doable.studies.surfaces import Surfaces, fit_surfaces
from doable.studies.weighting import Features, Target, main_confounders, recalibrated

BINS = 40


@dataclass(frozen=True, repr=False, kw_only=True)
class Analysis(Findings):
    """The findings, and what is too large for results.json."""

    propensity: Array = field(metadata=UNLISTED)
    """Each row's chance of the first arm after the control, in the table's order. NaN if it was left out."""
    rows: dict[str, Array] = field(metadata=UNLISTED)
    """For each estimand, the rows of the table that it averages over."""
    samples: dict[str, Array] = field(metadata=UNLISTED)

    def estimates(self) -> Mapping[str, Estimate]:
        return {key: Estimate.of(draws) for key, draws in self.samples.items()}

    def judge(self) -> Critique:
        return judge(self, Spec.parse(self.spec, "The spec"))

    def target_trial(self) -> View:
        return View(Table(("the trial that is emulated", ""), list(self.trial.items())))

    def save(self, folder: Path | str) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"propensity": self.propensity}).to_csv(folder / PROPENSITY, index=False)
        (folder / DRAWS).write_text(json.dumps({key: each.tolist() for key, each in self.samples.items()}))
        (folder / RESULTS).write_text(json.dumps(self.to_dict(), indent=2, allow_nan=False))


def analyse(
    table: pd.DataFrame | Path | str | None = None, spec: Spec | Mapping[str, Any] | None = None, **keys: Any
) -> Analysis:
    """Estimates and diagnoses. The spec's keys may be keywords, and the table defaults to its `data_path`."""
    asked = Spec.parse({**(spec.to_dict() if isinstance(spec, Spec) else spec or {}), **keys}, "The spec")
    source = asked.data_path if table is None else table
    if source is None:
        raise InputError("There is no data. Pass a table, or name one with `data_path`.")
    cohort = Cohort.of(source, asked)
    # One limit around both fits, since each would restore the other's when it ends.
    with threadpool_limits(1), ThreadPoolExecutor(1) as beside:
        placebo = beside.submit(_fit_placebo, cohort)
        study = _Study(cohort, fit_surfaces(cohort.sample, seed=asked.seed), placebo.result())
    targets = dict(study.targets())
    draws = {key: study.draws(study.fit, target) for key, target in targets.items()}
    levels = study.levels
    return Analysis(
        spec=asked.to_dict(),
        estimands={key: study.estimand(target, draws[key]) for key, target in targets.items()},
        arms={level: int((study.arms == arm).sum()) for arm, level in enumerate(levels)},
        measure=cohort.measure,
        covariates=study.features.names,
        priority_covariates=study.priority,
        excluded=cohort.excluded,
        unused=cohort.unused,
        propensities={
            level: np.histogram(study.propensity[study.arms == arm, 1], BINS, (0, 1))[0].tolist()
            for arm, level in enumerate(levels)
        },
        trial=_trial(cohort, levels),
        faults=list(study.fit.faults),
        warnings=cohort.warnings,
        notes=cohort.notes,
        seed=asked.seed,
        propensity=_in_table(study.propensity[:, 1], cohort.kept, np.nan),
        rows={key: _in_table(target.rows, cohort.kept, False) for key, target in targets.items()},
        samples={key: each for key, each in draws.items() if each is not None},
    )


type PlaceboFit = tuple[Surfaces, Array, Array]
"""The fit, its arms, and the rows of the sample that it has."""


def _fit_placebo(cohort: Cohort) -> PlaceboFit:
    sample, seed = cohort.placebo, cohort.spec.seed
    if sample is None:
        treatment = cohort.sample.treatment
        order = np.random.default_rng([seed, 1]).permutation(len(treatment))
        sample = replace(cohort.sample, treatment=treatment.iloc[order].reset_index(drop=True))
    seen = sample.outcome.notna().to_numpy()
    fit = fit_surfaces(sample if seen.all() else rows_of(sample, seen), seed=seed, quick=True)
    return fit, sample.treatment.cat.codes.to_numpy()[seen], seen


class _Study:
    """One cohort's fits. The placebo and the fit without the strongest predictor serve every estimand."""

    def __init__(self, cohort: Cohort, fit: Surfaces, placebo: PlaceboFit) -> None:
        self._placebo_fit = placebo
        self.cohort, self.spec, self.sample, self.fit = cohort, cohort.spec, cohort.sample, fit
        self.arms = self.sample.treatment.cat.codes.to_numpy()
        self.levels = list(map(str, self.sample.treatment.cat.categories))
        self.features = Features.of(self.sample.covariates)
        named = [name for name in self.spec.priority_covariates if name in self.features.names]
        confounders = main_confounders(self.features, self.arms, fit.importance)
        self.priority = named or confounders
        watched = list(dict.fromkeys([*named, *confounders]))
        self.propensity = recalibrated(fit.propensity, self.arms, self.features.of_only(watched))

    def targets(self) -> Iterator[tuple[str, Target]]:
        for arm in range(1, len(self.levels)):
            for kind in self.spec.estimands:
                key = kind if arm == 1 else f"{kind}[{self.levels[arm]}]"
                yield key, Target(kind, arm, self.arms, self.propensity, self.spec.ato_threshold)

    def draws(self, fit: Surfaces, target: Target, among: Array | bool = True) -> Array | None:
        if target.fewest(among) < FEWEST_ROWS:
            return None
        return fit.effect(target.arm, target.rows & among, population=self.spec.population_intervals)

    def estimand(self, target: Target, draws: Array | None) -> Estimand:
        about: dict[str, Any] = {
            "arm": self.levels[target.arm],
            "versus": self.levels[0],
            "rows": int(target.rows.sum()),
            "naive": self._naive(target.arm),
        }
        if draws is None:
            reason = "not testable: too few rows could have had either arm"
            return Estimand(**about, reason=reason, diagnostics=Diagnostics(overlap=target.overlap()))
        found = Interval.of(draws)
        diagnostics = Diagnostics(
            target.balance(self.features, self.priority),
            target.overlap(),
            self._placebo(target),
            robustness(found, target, self.sample, self.fit, self._without_strongest(target)),
            experiment(found, target, self.sample, self.fit),
        )
        return Estimand.of(draws, **about, subgroups=list(self._subgroups(target)), diagnostics=diagnostics)

    def _naive(self, arm: int) -> Interval:
        treated, control = (self.sample.outcome[self.arms == each] for each in (arm, 0))
        gap = float(treated.mean() - control.mean())
        sd = float(np.hypot(treated.sem(), control.sem()))
        return Interval(estimate=gap, stderr=sd, ci_lower=gap - CRITICAL * sd, ci_upper=gap + CRITICAL * sd)

    def _subgroups(self, target: Target) -> Iterator[Subgroup]:
        for name, values in self.cohort.subgroups.items():
            for level in values.cat.categories:
                among = (values == level).to_numpy()
                about: dict[str, Any] = {
                    "column": name,
                    "level": str(level),
                    "rows": int((among & target.rows).sum()),
                    "share_outside": target.overlap(among).share_outside,
                }
                draws = self.draws(self.fit, target, among)
                yield Subgroup(**about) if draws is None else Subgroup.of(draws, **about)

    def _placebo(self, target: Target) -> Placebo:
        fit, arms, seen = self._placebo_fit
        name = self.spec.placebo_outcome
        # A placebo outcome is asked of the estimand's own rows. A permuted treatment has other propensities.
        own = replace(target, arms=arms, propensity=target.propensity[seen] if name else fit.propensity)
        draws = self.draws(fit, own if name or own.fewest() >= FEWEST_ROWS else replace(own, kind="ate"))
        return Placebo(outcome=name) if draws is None else Placebo.of(draws, outcome=name)

    @cached_property
    def _reduced_fit(self) -> tuple[str, Surfaces]:
        name = max(self.features.names, key=lambda name: self.fit.importance.get(name, 0.0))
        sample = replace(self.sample, covariates=self.sample.covariates.drop(columns=name))
        return name, fit_surfaces(sample, seed=self.spec.seed, quick=True)

    def _without_strongest(self, target: Target) -> tuple[str, Interval] | None:
        if not self.features.names:
            return None
        name, fit = self._reduced_fit
        draws = self.draws(fit, target)
        return None if draws is None else (name, Interval.of(draws))


def _in_table(values: Array, kept: Array, gap: float) -> Array:
    whole = np.full(len(kept), gap)
    whole[kept] = values
    return whole


def _trial(cohort: Cohort, levels: list[str]) -> dict[str, str]:
    spec, sample = cohort.spec, cohort.sample
    given = [
        *map(str, sample.covariates),
        *([] if sample.group is None else [f"the group {sample.group.name}"]),
    ]
    return {
        "eligible": f"{cohort.kept.sum():,} of the table's {len(cohort.kept):,} rows",
        "arms": f"{spec.treatment} set to {listed(levels[1:])}, against the control {levels[0]}",
        "assignment": f"assumed as good as random{f' given {listed(given)}' if given else ''}",
        "time zero": "when the treatment was assigned; every covariate is assumed to be settled by then",
        "outcome": f"{cohort.measure} ({sample.outcome_type})",
        **{title(kind): MEANINGS[kind] for kind in spec.estimands},
        "intervals": "95% credible, for "
        + ("the population that the rows came from" if spec.population_intervals else "these very rows"),
    }
