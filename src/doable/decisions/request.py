"""What a decision is asked, in plain values that the audit trail can hold and a replay can read back."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, Self

from doable.data.clock import moment
from doable.data.config import bare_name
from doable.data.spelling import truth
from doable.decisions.fields import node_of
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.queries.statements import Settings, pairs
from doable.results import plain

MOST_OPTIONS = 200
NOTHING = ("nothing", "donothing")

type Weights = Mapping[str, float] | Iterable[str] | str | None
"""`{"reply": 1, "delay<=24": 0.5}`, or as the command line writes it, `["reply=1", "delay<=24=0.5"]`."""


@dataclass(frozen=True)
class Choice:
    """One way to act. Without an action, it is doing nothing."""

    action: str | None
    settings: tuple[tuple[str, Any], ...] = ()
    at: datetime | None = None
    cost: float = 0.0

    @classmethod
    def parse(cls, option: Settings, graph: Graph, action: str, now: datetime, zone: tzinfo) -> Self:
        """`action`, `at` and `cost` describe the option, unless the graph has nodes of those names."""
        if isinstance(option, str):
            if bare_name(option) in NOTHING:
                return cls(None)
            option = re.split(r",(?=[^,=]+=)", option)  # a comma parts settings only before NAME=
        settings, own = list[tuple[str, Any]](), dict[str, Any]()
        for name, value in pairs(option):
            if name in own:
                raise InputError(f"{name!r} is set twice in one option. Keep one value.")
            if name in ("action", "at", "cost") and name not in graph.nodes:
                own[name] = value
            else:
                graph.node(name)
                settings.append((name, plain(value)))
        action = str(own.get("action", action_set_by(settings, graph) or action))
        if bare_name(action) in NOTHING:
            return cls(None)
        at = moment(own["at"], now, zone) if "at" in own else None
        if at and at < now:
            raise InputError(f"The option's time, {own['at']}, has passed. Give a later one, or at=now.")
        return cls(action, tuple(settings), at, _number("An option's cost", own.get("cost", 0)))


@dataclass(frozen=True)
class Request:
    domain: str
    action: str
    given: tuple[tuple[str, Any], ...]
    options: tuple[Choice, ...]
    """With none, the knobs are searched."""
    baseline: Choice | None
    utility: dict[str, float]
    time: datetime
    explore: bool
    level: float
    seed: int
    assistant: bool = False
    """Whether an assistant asks, which is held to stricter rules."""

    def __post_init__(self) -> None:
        if not bare_name(self.action):
            raise InputError("The action has no name. Give one, as in --action send_followup.")
        if bare_name(self.action) in NOTHING:
            raise InputError("Doing nothing is no action. Name one, and add --option nothing to compare.")
        if len(self.options) > MOST_OPTIONS:
            raise InputError(
                f"There are {len(self.options)} options, and the limit is {MOST_OPTIONS}. Offer fewer."
            )
        if not self.utility:
            raise InputError(
                "The graph has no `utility`, so options cannot be ranked. Add one, as in "
                "`utility: {OUTCOME: 1}`, or give --utility OUTCOME=1."
            )

    def is_as_named(self, action: str | None, at: datetime | None) -> bool:
        """Whether this is the named action with no wait: what `decide && act` would go on to do."""
        return bare_name(action or "") == bare_name(self.action) and (at is None or at <= self.time)


def reads_action(graph: Graph, name: str) -> bool:
    source = graph.nodes[name].source or name
    return source == "action" or source.startswith("action.")


def action_set_by(settings: Iterable[tuple[str, Any]], graph: Graph) -> str | None:
    """To set a node that reads the action is to choose the action, so its protection must hold."""
    for name, value in settings:
        if reads_action(graph, name):
            _, _, named = (graph.nodes[name].source or name).partition(".")
            if not named or truth(str(value)):
                return named or str(value)
    return None


def weights(utility: Weights, graph: Graph) -> dict[str, float]:
    """The call's own weights take the place of the graph's."""
    if not utility:
        return graph.utility
    if not isinstance(utility, Mapping):
        parts = [text.rpartition("=") for text in ([utility] if isinstance(utility, str) else utility)]
        if bad := [weight for outcome, _, weight in parts if not outcome.strip()]:
            raise InputError(f"Cannot read the utility {bad[0]!r}. Write it as OUTCOME=WEIGHT.")
        given: Mapping[str, Any] = {outcome.strip(): weight for outcome, _, weight in parts}
        if len(given) < len(parts):
            raise InputError("The utility weighs one outcome twice. Keep one weight.")
    else:
        given = utility
    for outcome in given:
        graph.node(node_of(outcome, graph))
    return {outcome: _number(f"The weight of {outcome}", weight) for outcome, weight in given.items()}


def _number(what: str, value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must be a number, got {value!r}.")
