"""Where a domain's graph and rows come from: the workspace's files, its log, or a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from doable.data.events import event_frame
from doable.data.workspace import Workspace
from doable.errors import InputError, did_you_mean
from doable.graph.schema import Graph
from doable.models.dataset import Dataset
from doable.models.fit import Fit
from doable.queries.hindsight.units import Unit
from doable.queries.statements import Outcome, Settings
from doable.workbench.bench import load_graph

if TYPE_CHECKING:
    import pandas as pd

    from doable.queries.hindsight.periods import Rows

type Table = Path | str | pd.DataFrame

graph = load_graph


def dataset(workspace: Workspace, domain: str, declared: Graph, table: "Table | None") -> Dataset:
    from doable.models.encoding import encode

    rows = logged(workspace, domain) if table is None else read(declared, table)
    return encode(declared, rows, zone(workspace), is_log=table is None)


def unit(
    workspace: Workspace,
    domain: str,
    data: Dataset,
    event: str | None,
    observed: Settings,
    failing: Outcome | None = None,
) -> tuple[str | None, Unit]:
    """The event's id and its unit. With neither an event nor observations, the latest that failed."""
    if event is None and observed:
        return None, Unit(data).observing(observed)
    if event is None and not (failing and data.actions):
        raise InputError("Say which unit: give an event's id, or its values as --observed NAME=VALUE.")
    if event is None:
        assert failing
        event = _latest_failure(workspace, domain, data, failing)
    found = workspace.log.find(domain, event)
    own = Unit.from_row(data, event_frame([found]), zone(workspace)).observing(observed)
    if failing and failing.name not in own.values:
        raise InputError(
            f"Event {found.id} has no {failing.name}: its outcome is {found.outcome}, which "
            "is not a failure. Choose a settled one."
        )
    return found.id, own


def described(
    data: Dataset, row: "pd.Series | pd.DataFrame | Unit | None", observed: Settings, timezone: str
) -> Unit:
    """A table's row as a unit, with the observations laid over it."""
    if isinstance(row, Unit):
        return row.observing(observed) if observed else row
    if row is None and observed:
        return Unit(data).observing(observed)
    import pandas as pd

    table = row.to_frame().T.infer_objects() if isinstance(row, pd.Series) else row
    if not isinstance(table, pd.DataFrame) or len(table) != 1:
        raise InputError("Say which unit: give one row, such as table.loc[7], or observed={NAME: VALUE}.")
    return Unit.from_row(data, read(data.declared, table), timezone).observing(observed)


def periods(
    fit: Fit, want: Outcome, table: Table, time: str, spans: Sequence[str], zone: str
) -> "list[Rows]":
    from doable.models.encoding import recode
    from doable.queries.hindsight.periods import Rows

    rows = read(fit.data.declared, table, time)
    return [Rows.of(fit, want, *recode(fit.data, _during(rows, time, span, zone), zone)) for span in spans]


def read(declared: Graph, table: Table, *also: str) -> "pd.DataFrame":
    import pandas as pd

    from doable.data.tables import read_table
    from doable.models.encoding import sources

    if not isinstance(table, pd.DataFrame | Path | str):
        raise InputError(
            f"The data must be a pandas DataFrame or a table's path, got {type(table).__name__}."
        )
    return read_table(table, [*sources(declared), *also])


def logged(workspace: Workspace, domain: str) -> "pd.DataFrame":
    if not (events := workspace.log.events(domain)):
        raise InputError(
            f"The log has no {domain} events. Run `doable backfill PATH`, or give a table with --data."
        )
    return event_frame(events)


def zone(workspace: Workspace) -> str:
    return workspace.config().timezone or "UTC"


def _latest_failure(workspace: Workspace, domain: str, data: Dataset, want: Outcome) -> str:
    from doable.models.encoding import recode

    rows = logged(workspace, domain)
    values = recode(data, rows, zone(workspace))[1]
    gate = data.graph.nodes[want.name].when
    failed = np.flatnonzero(want.measure(values[want.name], values[gate] != 0 if gate else np.ones(1)) == 0)
    if not len(failed):
        raise InputError(
            f"No {domain} event in the log missed {want.condition or want.name}, "
            "so there is nothing to trace."
        )
    return str(rows["id"].iloc[failed[-1]])


def _during(rows: "pd.DataFrame", time: str, span: str, zone: str) -> "pd.DataFrame":
    import pandas as pd

    from doable.data import cells
    from doable.data.columns import column

    start, dots, end = (part.strip() for part in span.partition(".."))
    if not dots:
        raise InputError(
            f"Cannot read the period {span!r}. Write it as START..END, such as 2026-01-01..2026-04-01."
        )
    if not start and not end:
        return rows
    if (found := column(rows, time, zone)) is None:
        raise InputError(
            f"The rows have no column {time!r} to place them in time. "
            f"{did_you_mean(time, rows.columns)} Name it with --time."
        )
    times, limits = (
        cells.times(found, zone),
        cells.times(pd.Series([start or None, end or None], name="the period"), zone),
    )
    inside: pd.Series[bool] = times.notna() & ~(times < limits[0]) & ~(times >= limits[1])
    return rows[inside].reset_index(drop=True)
