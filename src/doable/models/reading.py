"""One node's column of a table, read the same way for a fit and for rows that come after it."""

import numpy as np
import pandas as pd

from doable.arrays import Array
from doable.data import cells
from doable.data.columns import column
from doable.errors import InputError, did_you_mean
from doable.graph.schema import Node
from doable.models.dataset import Values
from doable.models.families import family_of
from doable.models.families.base import Family


class Reading:
    def __init__(self, name: str, node: Node, table: pd.DataFrame, timezone: str, earlier: Values) -> None:
        """`earlier` holds the nodes before this one, among them the one that decides where it exists."""
        self._node, self._table, self._timezone = node, table, timezone
        found = column(table, node.source or name, timezone)
        read = cells.labels if node.is_group or "levels" in family_of(name, node.type).keys else cells.numbers
        self.cells: Array | None = None if found is None else read(found)
        self.exists: Array = earlier[node.when] != 0 if node.when in earlier else np.ones(len(table), bool)

    def encoded(self, family: Family) -> tuple[Array, Values]:
        """The values, and under the node's name which are censored, if it can be."""
        values = np.where(self.exists, np.nan, 0)
        if self.cells is None:
            return values, {}
        values[self.exists] = family.encode(self.cells[self.exists])
        if not self._node.censored:
            return values, {}
        flags = _censoring(family.name, self._node.censored, self._table, self._timezone, values)
        return values, {family.name: flags * self.exists}


def _censoring(name: str, source: str, table: pd.DataFrame, timezone: str, durations: Array) -> Array:
    found = column(table, source, timezone)
    if found is None:
        hint = did_you_mean(source, map(str, table.columns))
        raise InputError(
            f"Node {name!r} is censored by the column {source!r}, which is not in the table. {hint}"
        )
    flags = cells.truths(found)
    if flags is None:
        raise InputError(
            f"The column {source!r} must say yes or no: whether {name!r} was still running when last seen."
        )
    if (np.isnan(flags) & (durations > 0)).any():
        raise InputError(
            f"The column {source!r} is blank in rows where {name!r} has a value. Fill in yes or no."
        )
    durations[(flags == 1) & (durations == 0)] = np.nan  # "at least 0" says nothing
    return np.asarray((flags == 1) & (durations > 0), dtype=float)
