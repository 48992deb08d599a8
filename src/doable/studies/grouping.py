"""The study's group, and the categories that have too many levels to be covariates."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

MOST_LEVELS = 50
FEWEST_GROUPS = 3
"""In each arm, if no group spans two."""


@dataclass(frozen=True)
class Grouping:
    covariates: pd.DataFrame
    group: pd.Series | None
    notes: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, covariates: pd.DataFrame, group: pd.Series | None, arms: pd.Series) -> Self:
        """A category with very many levels is pooled as the group. Only one can be."""
        notes, warnings = [], []
        levels = covariates.select_dtypes("category").nunique()
        for name, count in levels[levels > MOST_LEVELS].sort_values(ascending=False).items():
            if group is None:
                covariates, group = covariates.drop(columns=name), covariates[str(name)]
                notes.append(f"{name} has {count:,} levels, so it is pooled as the group.")
            else:
                covariates = covariates.assign(**{str(name): _merged(covariates[str(name)])})
                notes.append(f"{name} has {count:,} levels. All but {MOST_LEVELS - 1} are merged.")
        if group is not None and arms.groupby(group).nunique().max() == 1:
            warnings.append(
                f"No level of {group.name} holds two arms, so whatever differs between its levels cannot be "
                "adjusted for. That is sound only if whole groups were assigned as if at random."
            )
            if group.groupby(arms).nunique().min() < FEWEST_GROUPS:
                # Too few to pool. As a covariate it shows the critic that the arms have nothing in common.
                covariates, group = covariates.assign(**{str(group.name): _merged(group)}), None
        return cls(covariates, group, notes, warnings)


def _merged(values: pd.Series) -> pd.Series:
    """The rare levels become one, named by a blank, which no level of a table is."""
    common = values.isin(values.value_counts().index[: MOST_LEVELS - 1]) | values.isna()
    return values.astype("str").where(common, "").astype("category")
