"""Finding what a node's `from` names in a table: a column, or a field derived from one."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from doable.data.cells import labels, times
from doable.data.clock import PART_BY_HOUR, WEEKDAYS
from doable.data.spelling import MISSING, folded
from doable.errors import InputError, did_you_mean

_TIME_FIELDS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "part_of_day": lambda moments: moments.dt.hour.map(dict(enumerate(PART_BY_HOUR))),
    "hour": lambda moments: moments.dt.hour,
    "weekday": lambda moments: moments.dt.day_of_week.map(dict(enumerate(WEEKDAYS))),
    "weekend": lambda moments: (moments.dt.day_of_week >= 5).astype("boolean"),
    "month": lambda moments: moments.dt.month,
}
_CLOCK_FIELDS = ("part_of_day", "hour")


def column(table: pd.DataFrame, source: str, timezone: str) -> pd.Series | None:
    """The cells that `source` names, or None if the table has nothing of that name."""
    if (found := _named(table, source)) is not None:
        return found
    head, _, name = source.partition(".")
    if head == "action" and name != "present" and (actions := _named(table, head)) is not None:
        return _equals(actions, name).rename(source)
    head, _, field = source.rpartition(".")
    if not head or (found := _named(table, head)) is None:
        return None
    if field == "present":
        return _present(found).rename(source)
    if field not in _TIME_FIELDS:
        hint = did_you_mean(field, [*_TIME_FIELDS, "present"])
        raise InputError(f"{source!r}: the column {found.name!r} has no field {field!r}. {hint}")
    return _time_field(found, field, timezone).rename(source)


def _named(table: pd.DataFrame, name: str) -> pd.Series | None:
    if name in table.columns:
        return table[name]
    alike = [heading for heading in table.columns if folded(str(heading)) == folded(name)]
    if len(alike) > 1:
        raise InputError(f"{name!r} could be the column {alike[0]!r} or {alike[1]!r}. Spell it exactly.")
    return table[alike[0]] if alike else None


def _equals(cells: pd.Series, name: str) -> pd.Series:
    names = pd.Series(labels(cells), index=cells.index)
    return (names == name).astype("boolean").mask(names.isna())


def _present(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "biufM":
        return cells.notna()
    names = pd.Series(labels(cells), index=cells.index, dtype="str")
    return names.notna() & ~names.str.lower().isin(MISSING)


def _time_field(cells: pd.Series, field: str, timezone: str) -> pd.Series:
    moments = times(cells, timezone)
    known = moments.notna().to_numpy()
    if field in _CLOCK_FIELDS and known.any() and _are_dates(cells[known], moments[known]):
        raise InputError(
            f"Column {cells.name!r} holds dates without a time of day, so it has no {field!r}. "
            "Export the times too, or leave out the node that needs them."
        )
    return _TIME_FIELDS[field](moments).where(known)


def _are_dates(cells: pd.Series, moments: pd.Series) -> bool:
    at_midnight = np.all((moments.dt.hour == 0) & (moments.dt.minute == 0))
    return bool(at_midnight) and not any(":" in text for text in labels(cells))
