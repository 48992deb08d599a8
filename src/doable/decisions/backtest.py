"""A log replayed in time order: each stretch is predicted by a fit that knows only what was known before."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

import numpy as np

from doable.arrays import Array
from doable.data.events import Event, event_frame, ripe, unresolved
from doable.decisions.fields import weighed
from doable.decisions.forecasts import against, encoded, measured
from doable.decisions.scoring import Forecasts
from doable.errors import DoableError, InputError
from doable.graph.schema import Graph
from doable.models.dataset import Dataset, Values
from doable.models.encoding import encode
from doable.models.families.base import TINY
from doable.models.families.levelled import position
from doable.models.fit import Fit
from doable.models.mechanism import Window
from doable.queries.statements import Outcome

FEWEST_EVENTS = 100
MOST_FOLDS = 50
FIRST_SHARE = 0.4
"""Of the log, which is only learnt from."""
FEW_MARKED = 0.05
DRAWS, ROWS_AT_ONCE = 400, 2000


@dataclass(frozen=True)
class Backtest:
    graph: Graph
    zone: str
    window: timedelta
    """How long an outcome took to be known, if its event does not say."""
    fitter: Callable[[Dataset], Fit]
    seed: int
    notes: list[str] = field(default_factory=list)

    def run(self, log: Sequence[Event], folds: int) -> list[Forecasts]:
        if not 1 <= folds <= MOST_FOLDS:
            raise InputError(f"A replay takes 1 to {MOST_FOLDS} folds, got {folds}.")
        if not self.graph.utility:
            raise InputError("The graph has no `utility`, so there is no outcome to score. Add one.")
        events = self._as_they_were([event for event in ripe(log) if event.settled])
        if len(events) < FEWEST_EVENTS:
            raise InputError(
                f"A replay takes {FEWEST_EVENTS} settled events, and there are {len(events)}. Backfill more."
            )
        cuts = [
            events[int(len(events) * share)].time for share in np.linspace(FIRST_SHARE, 1, folds + 1)[:-1]
        ]
        parts = defaultdict(list)
        for start, end in pairwise([*dict.fromkeys(cuts), events[-1].time + timedelta(1)]):
            try:
                fit = self.fitter(self._known_at(start, events))
                for part in self._forecasts(fit, [event for event in events if start <= event.time < end]):
                    parts[part.outcome].append(part)
            except DoableError as error:
                self.notes.append(f"The stretch from {start:%Y-%m-%d} is left out. {error}")
        arrays = ("predicted", "base", "observed", "clusters")
        return [
            Forecasts(name, own[0].is_chance, *(np.concatenate([getattr(p, a) for p in own]) for a in arrays))
            for name, own in parts.items()
        ]

    def _as_they_were(self, events: list[Event]) -> list[Event]:
        """A field that shows the state at export may know the outcome. Drop it or, if few have it, them."""
        marked = Counter(name for event in events for name in event.at_export if name in event.before)
        late = {name for name, count in marked.items() if count > FEW_MARKED * len(events)}
        if late:
            self.notes.append(f"Left out, as they show the state at export: {', '.join(sorted(late))}.")

        def without_late(event: Event) -> Event:
            parts = {"context": event.context, "pre_state": event.pre_state}
            kept = {part: {k: v for k, v in own.items() if k not in late} for part, own in parts.items()}
            return event.model_copy(update=kept | {"check_at": None})

        return [without_late(event) for event in events if not (marked.keys() - late) & set(event.at_export)]

    def _known_at(self, time: datetime, events: Sequence[Event]) -> Dataset:
        """Only outcomes that were known by then, and none so young that the slower kinds are still out."""

        def lag(event: Event) -> timedelta:
            return event.outcome_observed_at - event.time if event.outcome_observed_at else self.window

        earlier, lags = [event for event in events if event.time < time], defaultdict(list)
        for event in earlier:
            if event.time + lag(event) <= time:
                successes = tuple(name for name, value in event.post_state.items() if value is True)
                lags[event.outcome, successes].append(lag(event).total_seconds())
        common = [own for own in lags.values() if len(own) >= FEW_MARKED * len(earlier)]
        embargo = timedelta(seconds=max(map(median, common), default=0))
        known = [e if e.time + max(lag(e), embargo) <= time else unresolved(e) for e in earlier]
        needed = weighed(self.graph) | self.graph.ancestors(weighed(self.graph))
        nodes = {name: node for name, node in self.graph.nodes.items() if name in needed}
        return encode(
            Graph(nodes=nodes, utility=self.graph.utility), event_frame(known), self.zone, is_log=True
        )

    def _forecasts(self, fit: Fit, events: Sequence[Event]) -> Iterator[Forecasts]:
        data, rng = fit.data, np.random.default_rng(self.seed)
        labels, before, _ = encoded(data, event_frame([unresolved(event) for event in events]), self.zone)
        for name, own in labels.items():
            codes = {label: position(label, data.groups[name]) for label in set(own)}
            before[name] = np.array([codes[label] for label in own], dtype=float)
        for text in self.graph.utility:
            try:
                outcome = Outcome.parse(data, text)
            except InputError as error:
                self.notes.append(str(error))
                continue
            chunks = (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(events), ROWS_AT_ONCE))
            predicted = np.concatenate(
                [
                    _expected(fit, outcome, {n: cells[rows] for n, cells in before.items()}, rng)
                    for rows in chunks
                ]
            )
            seen = outcome.measure(data.values[outcome.name], data.exists(outcome.name, data.values))
            base = np.full(len(events), np.nanmean(seen))
            observed = measured(data, outcome, event_frame(events), self.zone)
            if found := against(outcome, predicted, base, observed, events):
                yield found


def _expected(fit: Fit, outcome: Outcome, before: Values, rng: np.random.Generator) -> Array:
    """The outcome's mean in each row. What was not known before the action is drawn, and a new group is a
    random one of the old."""
    data, count = fit.data, min(fit.count, DRAWS)
    draws, shape = Window(fit.draws, slice(count)), (count, len(before[outcome.name]))
    values = dict(before)
    for name in data.groups.keys() & values.keys():
        values[name] = np.where(
            np.isnan(values[name]), rng.integers(len(data.groups[name]), size=shape), values[name]
        )
    upstream = fit.graph.ancestors([outcome.name])
    for name in data.modelled:
        if name in upstream and (unknown := np.isnan(values[name])).any():
            mechanism, gate = fit.mechanisms[name], fit.graph.nodes[name].when
            noise = rng.uniform(TINY, 1 - TINY, (mechanism.family.noise_size, *shape))
            drawn = mechanism.family.draw(noise, *mechanism.predict(values, draws))
            values[name] = np.where(unknown, drawn * (values[gate] if gate else 1), values[name])
    gate = fit.graph.nodes[outcome.name].when
    exists = values[gate] if gate and not outcome.only_where_it_exists else None
    expected = outcome.expected(*fit.mechanisms[outcome.name].predict(values, draws), exists)
    return np.asarray(np.broadcast_to(expected, shape).mean(axis=0))
