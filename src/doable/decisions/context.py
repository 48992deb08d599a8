"""The moment of a decision in the model's terms: whom it is about, and what each option implies."""

from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Self

import numpy as np

from doable.data.clock import clock_fields
from doable.data.config import bare_name
from doable.decisions.history import ELAPSED, WAITED, History
from doable.decisions.request import Choice, Request, reads_action
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.models.dataset import Dataset
from doable.models.families.base import Value
from doable.models.families.levelled import Levelled
from doable.queries.population import Population
from doable.queries.statements import Change, Do, Untestable, parse_do

WELL_SEEN = 0.95
"""A silence counts as no longer than this share of the logged ones. The few beyond say too little."""


@dataclass(frozen=True)
class Context:
    request: Request
    graph: Graph
    """As it is declared now: its knobs and costs may be newer than the fit."""
    history: History
    zone: tzinfo
    population: Population
    filled: dict[str, Value]
    """What the log says of the moment, beyond what was given."""
    compares_actions: bool
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, request: Request, graph: Graph, data: Dataset, history: History, zone: tzinfo) -> Self:
        choices = [*request.options, *filter(None, [request.baseline])]
        compares = any(reads_action(graph, name) for choice in choices for name, _ in choice.settings) or any(
            choice.action and bare_name(choice.action) != bare_name(request.action) for choice in choices
        )
        filled = _from_log(request, graph, data, history) if history.contact or data.actions else {}
        # To compare actions on the rows where each was taken would confound them with their occasions.
        readers = [name for name in data.modelled if reads_action(graph, name)]
        by_knob = compares and any(graph.nodes[name].knob for name in readers)
        population = Population.of(
            data, [*request.given, *filled.items()], None if by_knob else request.action
        )
        context = cls(request, graph, history, zone, population, filled, compares)
        for name in context.elapsed_nodes:
            days = filled[name] = history.days_until(request.time) or 0.0
            if (usable := context._within_data(name, days)) != days:
                context.notes.append(
                    f"{name} is {days:.3g}, and is taken as {usable:.3g}, the nearest that is well seen."
                )
        if history.waiting and filled:
            context.notes.append(
                "The last message to this contact is pending, and counts as unanswered. If they have "
                "written since, `observe` it first."
            )
        told = {*population.given, *filled, *readers}
        untold = [name for name in data.modelled if graph.nodes[name].history and name not in told]
        if history.contact and untold:
            context.notes.append(
                f"The log cannot tell {', '.join(untold)} as of now, so earlier rows stand in. "
                "State what you know with --given."
            )
        return context

    @property
    def elapsed_nodes(self) -> list[str]:
        """Those that count the days since the last contact, if the log can tell them."""
        if self.history.last_contact is None or self.history.answering:
            return []
        stated = {name for name, _ in self.request.given}
        return [
            name
            for name in self._free_nodes()
            if (self.graph.nodes[name].source or name) == ELAPSED
            and self.population.given.get(self.graph.nodes[name].when or "", True) is not False
            and not stated & self.graph.descendants([name])
        ]

    def elapsed(self, choice: Choice) -> Do:
        """The mere passing of time is no reason to escalate, so it stops where the data thins out."""
        days = self.history.days_until(choice.at or self.request.time) or 0.0
        families = self.population.data.families
        return {name: Change(families[name], self._within_data(name, days)) for name in self.elapsed_nodes}

    def implied(self, choice: Choice) -> Do:
        """What the option's time and action set."""
        data, settings = self.population.data, dict[str, Value]()
        if choice.at:
            fields = clock_fields(choice.at, self.zone)
            sources = {name: self.graph.nodes[name].source or name for name in self._free_nodes()}
            settings = {name: fields[source] for name, source in sources.items() if source in fields}
        if self.compares_actions and choice.action:
            settings |= self._action_settings(choice.action)
        try:
            return parse_do(data, settings)
        except InputError as error:
            raise Untestable(str(error)) from None

    def _action_settings(self, action: str) -> dict[str, Value]:
        data, settings = self.population.data, dict[str, Value]()
        for name in data.modelled:
            if reads_action(self.graph, name) and self.graph.nodes[name].knob:
                family, named = data.families[name], (self.graph.nodes[name].source or "").partition(".")[2]
                levels = family.levels if isinstance(family, Levelled) else ()
                alike = (level for level in levels if bare_name(level) == bare_name(action))
                settings[name] = bare_name(named) == bare_name(action) if named else next(alike, action)
        if bare_name(action) != bare_name(self.request.action):
            logged = any(bare_name(each) == bare_name(action) for each in data.actions) or not data.actions
            if not logged:
                raise Untestable(f"the data holds no {action}.")
            if settings == self._action_settings(self.request.action):
                raise Untestable(
                    f"no knob tells {action} from {self.request.action}. Add a node with "
                    "`from: action` and `knob: true` to the graph, and fit again."
                )
        return settings

    def _free_nodes(self) -> list[str]:
        return [name for name in self.population.data.modelled if name not in self.population.given]

    def _within_data(self, name: str, value: float) -> float:
        data = self.population.data
        seen = data.values[name][data.observed(name)]
        longest = np.quantile(seen, WELL_SEEN, method="nearest")
        return float(np.clip(int(value) if data.families[name].discrete else value, seen.min(), longest))


def _from_log(request: Request, graph: Graph, data: Dataset, history: History) -> dict[str, Value]:
    fields = dict(history.fields)
    if fields:
        fields[f"{ELAPSED}.present"] = history.answering or history.last_contact is not None
        fields[f"{WAITED}.present"] = history.answering
    stated = {name for name, _ in request.given}
    stated |= {gate for name in stated if (gate := graph.nodes[name].when)}
    knobs = [name for name, node in graph.nodes.items() if node.knob]
    taken = {*stated, *knobs, *graph.descendants(knobs)}
    filled = {}
    for name in data.modelled:
        family, value = data.families[name], fields.get(graph.nodes[name].source or name)
        unseen = isinstance(family, Levelled) and family.find(str(value)) is None
        if value is not None and name not in taken and not unseen:
            filled[name] = value
    return filled
