"""The predictions that decisions made, each beside the outcome of the option that was taken."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from doable.arrays import Array
from doable.data import cells
from doable.data.columns import column
from doable.data.events import Event, contact_key, event_frame, ripe
from doable.decisions.audit import AuditTrail
from doable.decisions.scoring import Forecasts
from doable.errors import InputError
from doable.models.dataset import Dataset, Values
from doable.models.encoding import recode
from doable.models.families.levelled import Levelled
from doable.queries.statements import Outcome


def from_decisions(
    trail: AuditTrail, events: Sequence[Event], data: Dataset, zone: str
) -> Iterator[Forecasts]:
    taken = [event for event in ripe(events) if event.settled and event.decision and event.option is not None]
    wanted = {event.decision for event in taken}
    made = {entry.id: entry.body for entry in trail.verified() if entry.id in wanted}
    taken = [event for event in taken if event.decision in made]
    if not taken:
        return
    bodies, frame = [made[event.decision or ""] for event in taken], event_frame(taken)
    for text in dict.fromkeys(text for body in bodies for text in body["base_rates"]):
        try:
            outcome = Outcome.parse(data, text)
        except InputError:  # the graph has lost it since
            continue
        predicted, base = np.full((2, len(taken)), np.nan)
        for row, (event, body) in enumerate(zip(taken, bodies, strict=True)):
            if text in body["base_rates"] and (place := event.option or 0) < len(body["options"]):
                # Both list the outcomes in the utility's order.
                estimates = dict(
                    zip(body["base_rates"], body["options"][place]["outcomes"].values(), strict=False)
                )
                predicted[row], base[row] = (
                    estimates.get(text, {"mean": np.nan})["mean"],
                    body["base_rates"][text],
                )
        if found := against(outcome, predicted, base, measured(data, outcome, frame, zone), taken):
            yield found


def against(
    outcome: Outcome, predicted: Array, base: Array, observed: Array, events: Sequence[Event]
) -> Forecasts | None:
    known = ~np.isnan(predicted) & ~np.isnan(observed)
    clusters = np.array([contact_key(event.before.get("contact")) or event.id for event in events])
    arrays = (array[known] for array in (predicted, base, observed, clusters))
    return Forecasts(str(outcome), outcome.condition is not None, *arrays) if known.any() else None


def encoded(data: Dataset, frame: pd.DataFrame, zone: str) -> tuple[Values, Values, Values]:
    """As `recode`, but a level that the dataset has never seen counts as missing."""
    columns = {}
    for name in data.values:
        node, family = data.declared.nodes[name], data.families.get(name)
        for source in filter(None, (node.source or name, node.censored)):
            if (found := column(frame, source, zone)) is not None:
                if isinstance(family, Levelled):
                    unseen = [x is not None and family.find(x) is None for x in cells.labels(found)]
                    found = found.mask(np.array(unseen, dtype=bool))
                columns[source] = found
    return recode(data, pd.DataFrame(columns, index=frame.index), zone)


def measured(data: Dataset, outcome: Outcome, frame: pd.DataFrame, zone: str) -> Array:
    """What each row's outcome counts for, or NaN where that is unknown."""
    needed = [outcome.name]
    while (gate := data.graph.nodes[needed[0]].when) and gate in data.values:
        needed.insert(0, gate)
    _, values, censored = encoded(replace(data, values={n: data.values[n] for n in needed}), frame, zone)
    own, condition = values[outcome.name], outcome.condition
    counted = outcome.measure(own, values[needed[-2]] != 0 if len(needed) > 1 else np.ones(1))
    if outcome.name in censored:  # still running: it can only be known to be past a limit
        settled = own > condition.value if condition else np.zeros(len(own), dtype=bool)
        counted = np.where((censored[outcome.name] > 0) & ~settled, np.nan, counted)
    return counted
