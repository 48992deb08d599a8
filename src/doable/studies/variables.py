"""A study has no declared types, so each column's type comes from its cells and its role."""

import re

import numpy as np
import pandas as pd

from doable.data import cells
from doable.data.spelling import MISSING, folded, label, truth
from doable.errors import InputError, did_you_mean
from doable.results import shown
from doable.studies.spec import OutcomeType

MOST_ARMS = 10
FEW_LEVELS = 12

_CONTROL = re.compile(
    r"(no|not|non|without)\b.*|control.*|untreated|placebo|baseline|none|holdout|ctrl|comparison|usual care"
)
_NUMBER = r"\W{0,3}\d[\d.,' ]*(?:[eE][+-]?\d+)?\W{0,3}"
_UNIT = r"(?:\s+|(?<=[.,]\d)|(?<=[.,]\d\d))[^\W\d][\w/²]{0,11}$"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?:\d{1,4}[./-]\d{1,2}[./-]\d{1,4}"
    rf"|(?:\w+,? )?(?:\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )\d{{4}},?)(?:[ T].*)?"
)
GAPS = MISSING - {"none"}


def is_categorical(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def covariate(column: pd.Series, *, categorical: bool = False) -> pd.Series:
    """Floats, or a categorical. A date becomes a number of days."""
    if categorical or is_categorical(column):
        return _levels(column)
    if column.dtype.kind == "M":
        return _days(column)
    try:
        values = cells.numbers(column)
    except InputError:
        if is_date(column):
            return _days(column)
        # A slip among numbers is an error, and must not turn them into a thousand levels.
        if column.dtype.kind == "f" or (_mostly(column, _NUMBER) and column.nunique() > FEW_LEVELS):
            raise
        if (flags := _flags(column)) is not None:
            return flags
        if (bare := _without_unit(column)) is None:
            return _levels(column)
        values = cells.numbers(bare)
    return pd.Series(values, column.index, name=column.name)


def is_date(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or (column.dtype.kind not in "biuf" and _mostly(column, _DATE))


def arms(column: pd.Series, control: str | None) -> pd.Series:
    """A categorical whose first category is the control."""
    found = _levels(column)
    levels = list(found.cat.categories)
    if not 2 <= len(levels) <= MOST_ARMS:
        remedy = "Bin it into a few arms." if levels[1:] else "Add rows from another arm."
        raise InputError(
            f"The effect of {column.name!r} is not testable: a study compares 2 to {MOST_ARMS} arms, "
            f"and the column has {len(levels):,}. {remedy}"
        )
    levels.sort(key=lambda level: level.lower() in GAPS)  # `NA` may be a name, but is never the main arm
    names = set(map(folded, levels))
    usual = [
        level
        for level in levels
        if truth(level) is False
        or _CONTROL.fullmatch(folded(level))
        or re.sub("^(un|non)", "", folded(level)) in names - {folded(level)}
    ]
    first = (usual or levels)[0] if control is None else _level(control, levels, "control", column)
    return found.cat.reorder_categories([first, *(level for level in levels if level != first)])


def outcome(
    column: pd.Series, declared: OutcomeType | None = None, event: str | None = None
) -> tuple[pd.Series, OutcomeType, str]:
    """The values, their type, and the name of what is measured."""
    name = str(column.name)
    if event is None and (flags := _flags(column)) is not None and declared in (None, "binary"):
        return flags, "binary", f"the chance of {name}"
    if event is not None or not _mostly(column, _NUMBER):
        found = _levels(column)
        gaps = [level for level in found.cat.categories if level.lower() in GAPS and level != event]
        if len(found.cat.categories) - len(gaps) >= 2:  # an unknown outcome is not the event's absence
            found = found.cat.remove_categories(gaps)
        if event is not None or len(found.cat.categories) == 2:
            levels = list(found.cat.categories)
            # The rarer level, so that renaming the levels does not change the event.
            chosen = (
                found.value_counts().idxmin() if event is None else _level(event, levels, "event", column)
            )
            return (
                (found == chosen).astype(float).mask(found.isna()),
                "binary",
                f"the chance of {name}={chosen}",
            )
        if len(found.cat.categories) <= FEW_LEVELS:
            raise InputError(
                f"An effect on {name!r} is not testable: it holds neither numbers nor two levels, but "
                f"{len(found.cat.categories)}. Check the column, or name the level that counts with `event`."
            )
    values = pd.Series(cells.numbers(column), column.index, name=name)
    seen = values.dropna()
    misfits = {"binary": ~seen.isin([0, 1]), "count": (seen < 0) | (seen % 1 != 0)}
    if declared in misfits and misfits[declared].any():
        raise InputError(
            f"Column {name!r} holds {shown(float(seen[misfits[declared]].iloc[0]))}, which no {declared} "
            "outcome can be. Correct it, or change `outcome_type`."
        )
    is_count = not misfits["count"].any() and seen.min() <= 1 and seen.max() <= 1000
    return values, declared or ("count" if is_count else "continuous"), name


def strata(values: pd.Series) -> pd.Series:
    """The levels of a subgroup column. A number with many values is cut into thirds."""
    if values.nunique() <= FEW_LEVELS:
        return _levels(values)
    if is_categorical(values):
        raise InputError(
            f"{values.name!r} has {values.nunique():,} levels, and subgroups take at most {FEW_LEVELS}. "
            "Merge some, or name it as `group`."
        )
    edges = np.unique(values.quantile([1 / 3, 2 / 3], interpolation="lower"))
    names = [f"up to {edges[0]:.10g}", *(f"{edges[0]:.10g} to {top:.10g}" for top in edges[1:])]
    return pd.cut(values, [-np.inf, *edges, np.inf], labels=[*names, f"over {edges[-1]:.10g}"])


def _days(column: pd.Series) -> pd.Series:
    return (cells.times(column, "UTC") - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)


def _without_unit(column: pd.Series) -> pd.Series | None:
    """Many numbers that all end in one word, as in `72.5 kg`, are amounts."""
    texts = column.astype("str").str.strip()
    texts = texts.mask(texts.str.lower().isin(MISSING))
    bare = texts.str.replace(re.compile(_UNIT), "", regex=True)
    if bare.nunique() <= FEW_LEVELS or not _mostly(bare, _NUMBER):
        return None
    units = texts.str.extract(f"({_UNIT})", expand=False).str.strip().str.lower().str.removesuffix("s")
    return bare if units.nunique() == 1 else None


def _flags(column: pd.Series) -> pd.Series | None:
    flags = cells.truths(column)
    varies = flags is not None and (flags == 0).any() and (flags == 1).any()
    return pd.Series(flags, column.index, name=column.name) if varies else None


def _levels(column: pd.Series) -> pd.Series:
    """Among numbers or truths, `NA` is a gap. Among names it is a name, and `none` always is."""
    found = pd.Series(pd.Categorical(cells.labels(column)), column.index, name=column.name)
    levels = pd.Series(found.cat.categories, dtype="str")
    gaps = levels.str.lower().isin(GAPS)
    numbers = pd.to_numeric(levels[~gaps], errors="coerce")
    if numbers.notna().all():
        return found.cat.set_categories(levels[numbers.sort_values().index])
    if {truth(level) for level in levels[~gaps]} == {True, False}:
        said = {truth(level): level for level in levels[~gaps]}  # `Yes` and `yes` are one level
        return found.map({level: said[truth(level)] for level in levels[~gaps]}).astype("category")
    return found


def _level(wanted: str, levels: list[str], key: str, column: pd.Series) -> str:
    alike = [level for level in levels if truth(wanted) is not None and truth(level) == truth(wanted)]
    if label(wanted) not in levels and not alike:
        raise InputError(
            f"`{key}` is {wanted!r}, which is no level of {column.name!r}. {did_you_mean(wanted, levels)}"
        )
    return label(wanted) if label(wanted) in levels else alike[0]


def _mostly(column: pd.Series, pattern: str) -> bool:
    texts = column.dropna().head(500).astype("str").str.strip()
    texts = texts[~texts.str.lower().isin(MISSING)]
    return bool(len(texts) and texts.str.fullmatch(pattern).mean() > 0.8)
