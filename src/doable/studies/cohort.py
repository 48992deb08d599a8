"""From a table and a spec to the estimator's sample, naming all that is left out on the way."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from doable.arrays import Array
from doable.data.columns import column
from doable.data.tables import read_table
from doable.errors import InputError, did_you_mean
from doable.studies import screening, variables
from doable.studies.adjustment import identified
from doable.studies.grouping import Grouping
from doable.studies.sample import Sample
from doable.studies.spec import COLUMNS, ONE_COLUMN, Spec

FEWEST_ROWS = 5
"""In an arm."""
MOST_COVARIATES = 1000
MOST_MISSING = 0.1
LATER = "it follows the treatment"


@dataclass(frozen=True)
class Cohort:
    spec: Spec
    """With each name spelt as the table spells it."""
    sample: Sample
    kept: Array
    """Which rows of the table are in the sample."""
    measure: str
    placebo: Sample | None
    subgroups: dict[str, pd.Series]
    excluded: dict[str, str]
    unused: list[str]
    notes: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, source: pd.DataFrame | Path | str, asked: Spec) -> Self:
        table = read_table(source, [asked.treatment, asked.outcome, *(asked.covariates or ())])
        spec, table = _spelt(identified(asked, table) if asked.graph else asked, table)
        arms = variables.arms(table[spec.treatment], spec.control)
        outcome, kind, measure = variables.outcome(table[spec.outcome], spec.outcome_type, spec.event)
        kept = (arms.notna() & outcome.notna()).to_numpy()
        arms, outcome = arms[kept], outcome[kept]
        _check_sizes(arms)

        excluded = _declared(spec)
        names = _candidates(spec, table, excluded)
        typed = pd.DataFrame({name: _typed(table[name], spec)[kept] for name in names}, index=arms.index)
        vouched = names if asked.graph else [*spec.priority_covariates, *spec.subgroups, spec.placebo_outcome]
        excluded |= screening.screen(typed, outcome, arms, list(filter(None, vouched)), table)
        _check_earlier(spec, excluded)
        covariates = typed[[name for name in names if name not in excluded]]
        screening.refuse_untestable(covariates, outcome, arms)

        group = variables.covariate(table[spec.group], categorical=True)[kept] if spec.group else None
        grouped = Grouping.of(covariates, group, arms)
        sample = rows_of(Sample(grouped.covariates, arms, outcome, kind, grouped.group), kept[kept])
        notes = grouped.notes
        warnings = [*grouped.warnings, *screening.suspicions(typed, excluded, outcome, arms)]
        lost = f"{(~kept).sum():,} of {len(kept):,} rows lack the treatment or the outcome, and are left out."
        if (~kept).mean() > MOST_MISSING:
            warnings.append(f"{lost} If those that remain differ from them, the estimate is biased.")
        elif not kept.all():
            notes.append(lost)
        if unknown := [arm for arm in arms.cat.categories if arm.lower() in variables.GAPS]:
            notes.append(f"{unknown[0]!r} counts as an arm. If it means unknown, leave those cells empty.")
        if spec.covariates is None and names:
            notes.append("Every other column is a covariate. List any later ones under post_treatment.")
        named = {*names, *excluded, *(getattr(spec, key) for key in ONE_COLUMN)}
        return cls(
            spec,
            sample,
            kept,
            measure,
            _placebo(sample, table[spec.placebo_outcome][kept]) if spec.placebo_outcome else None,
            {name: variables.strata(typed[name]).reset_index(drop=True) for name in spec.subgroups},
            excluded,
            [name for name in table.columns if name not in named and not screening.is_named_like_id(name)],
            notes,
            warnings,
        )


def rows_of(sample: Sample, rows: Array) -> Sample:
    def part(values: pd.Series) -> pd.Series:
        chosen = values[rows].reset_index(drop=True)
        return chosen.cat.remove_unused_categories() if variables.is_categorical(chosen) else chosen

    return Sample(
        pd.DataFrame({name: part(v) for name, v in sample.covariates.items()}, index=range(int(rows.sum()))),
        part(sample.treatment),
        part(sample.outcome),
        sample.outcome_type,
        None if sample.group is None else part(sample.group),
    )


def _spelt(spec: Spec, table: pd.DataFrame) -> tuple[Spec, pd.DataFrame]:
    """The spec with the table's own spellings, and the table with the fields that the spec derives."""
    derived = {}

    def spelling(name: str, key: str) -> str:
        if (found := column(table, name, "UTC")) is None:
            hint = did_you_mean(name, map(str, table.columns))
            raise InputError(f"`{key}` names {name!r}, which is not a column of the table. {hint}")
        if found.name not in table.columns:
            derived[str(found.name)] = found
        return str(found.name)

    one = {key: spelling(name, key) for key in ONE_COLUMN if (name := getattr(spec, key))}
    many = {
        key: list(dict.fromkeys(spelling(name, key) for name in names))
        for key in COLUMNS
        if (names := getattr(spec, key))
    }
    return spec.changed(one | many), table.assign(**derived)


def _declared(spec: Spec) -> dict[str, str]:
    """What the spec itself keeps out."""
    roles = {spec.treatment: "it is the treatment", spec.outcome: "it is the outcome"}
    asked = {*(spec.covariates or ()), *spec.priority_covariates, *spec.subgroups}
    return (
        dict.fromkeys(spec.exclude, "the spec excludes it")
        | dict.fromkeys(spec.post_treatment, LATER)
        | {name: why for name, why in roles.items() if name in asked}
    )


def _check_earlier(spec: Spec, excluded: dict[str, str]) -> None:
    """Selecting or testing on what the treatment changed is as wrong as adjusting for it."""
    for name in filter(None, (*spec.subgroups, spec.group, spec.placebo_outcome)):
        barred = name in (spec.treatment, spec.outcome) or (name in spec.exclude and name in spec.subgroups)
        if barred or excluded.get(name) in (LATER, screening.COPIED):
            raise InputError(
                f"{name!r} cannot be a subgroup, group or placebo outcome: {excluded[name]}. "
                "Choose a column that was settled before the treatment."
            )


def _candidates(spec: Spec, table: pd.DataFrame, excluded: dict[str, str]) -> list[str]:
    chosen = table.columns if spec.covariates is None else spec.covariates
    barred = {*excluded, spec.treatment, spec.outcome, spec.group}
    names = [name for name in (*chosen, *spec.priority_covariates) if name not in barred]
    if len(names) > MOST_COVARIATES:
        raise InputError(
            f"There are {len(names):,} covariates, and the limit is {MOST_COVARIATES:,}. "
            "List fewer under `covariates`."
        )
    return list(dict.fromkeys([*names, *spec.subgroups]))


def _typed(cells: pd.Series, spec: Spec) -> pd.Series:
    name = str(cells.name)
    values = variables.covariate(cells, categorical=name in spec.categorical)
    if screening.is_named_like_id(name) and name.casefold().endswith("id") and values.dtype == float:
        seen = values.dropna()
        if (seen % 1 == 0).all() and seen.nunique() < screening.DISTINCT * len(seen):
            return variables.covariate(cells, categorical=True)  # store 7 is not 7 stores
    return values


def _check_sizes(arms: pd.Series) -> None:
    counts = arms.value_counts()
    if counts.min() < FEWEST_ROWS:
        raise InputError(
            f"The effect of {arms.name!r} is not testable: only {counts.min()} rows of its arm "
            f"{counts.idxmin()!r} have an outcome, and each arm needs {FEWEST_ROWS}. Correct its spelling, "
            "remove its rows, or add more."
        )


def _placebo(sample: Sample, cells: pd.Series) -> Sample:
    """The sample with the placebo for its outcome, which may have gaps, and without that column's copies."""
    values, kind, _ = variables.outcome(cells)
    values = values.reset_index(drop=True)
    swapped = replace(sample, outcome=values, outcome_type=kind)
    seen = rows_of(swapped, values.notna().to_numpy())
    names = list(map(str, sample.covariates))
    try:
        _check_sizes(sample.treatment[values.notna()])
        out = {cells.name, *screening.screen(seen.covariates, seen.outcome, seen.treatment, names)}
        rest = [name for name in names if name not in out]
        screening.refuse_untestable(seen.covariates[rest], seen.outcome, seen.treatment)
    except InputError as error:
        raise InputError(f"`placebo_outcome` cannot be {cells.name!r}. {error}") from None
    return replace(swapped, covariates=sample.covariates[rest])
