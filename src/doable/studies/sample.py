"""The rows of a study, as its estimator takes them."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd


@dataclass(frozen=True)
class Sample:
    """Rows that have a treatment and an outcome, in the table's order and with a fresh index."""

    covariates: pd.DataFrame
    """Each is float or categorical, and may have gaps. There may be none."""
    treatment: pd.Series
    """Categorical, with the control as its first category."""
    outcome: pd.Series
    outcome_type: Literal["continuous", "binary", "count"]
    group: pd.Series | None = None
