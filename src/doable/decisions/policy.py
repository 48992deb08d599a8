"""From valued options to a verdict. It fails closed: whatever is in doubt goes to a person."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import get_close_matches
from typing import Literal

import numpy as np

from doable.arrays import Array
from doable.data.config import Config, bare_name
from doable.decisions.history import CONTACT
from doable.decisions.request import Request
from doable.decisions.utility import Option
from doable.graph.schema import Graph
from doable.models.families.base import Value
from doable.results import Estimate, Result, Table, shown

NEAR_MISS = 0.85
RIVALS_NAMED = 3
OPTIONS_SHOWN = 12
FIRST_MESSAGE = "send_to_new_contact"

type Verdict = Literal["act", "escalate", "refuse"]


@dataclass(frozen=True, repr=False)
class Decision(Result):
    id: str
    """Of its entry in the audit trail."""
    domain: str
    action: str
    time: datetime
    given: dict[str, Value]
    context: dict[str, Value]
    """What the log filled in."""
    level: float
    verdict: Verdict
    reasons: tuple[str, ...]
    options: tuple[Option, ...]
    """The safe ones by expected utility, then the others."""
    chosen: int | None
    """The place in `options` of the one to take."""
    propensity: float | None
    """The chance with which that one was drawn, when exploring."""
    baseline: Option | None
    base_rates: dict[str, float]
    """Each outcome's plain average in the fitted rows: what the predictions have to beat."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def exit_code(self) -> int:
        return {"act": 0, "escalate": 10, "refuse": 11}[self.verdict]

    def estimates(self) -> Mapping[str, Estimate]:
        return {option.name: option.utility for option in self.options}

    def blocks(self) -> Iterator[str | Table]:
        yield (
            f"{self.verdict.upper()}: {self.action}, for "
            f"{shown(self.given) or 'everybody'} (decision {self.id})"
        )
        yield from (f"  {reason}" for reason in self.reasons)
        if self.context:
            yield f"From the log: {shown(self.context)}."
        if self.options:
            names = list(dict.fromkeys(name for option in self.options for name in option.outcomes))
            rows = [
                (
                    option.name,
                    option.utility,
                    *(option.outcomes.get(name) for name in names),
                    f"{option.expected_harm:.2g}",
                    f"{option.probability_best:.0%}",
                    "chosen" if place == self.chosen else "in doubt" * bool(option.doubts),
                )
                for place, option in enumerate(self.options)
                if place < OPTIONS_SHOWN or place == self.chosen
            ]
            yield Table(("option", f"expected utility ({self.level:.0%})", *names, "harm", "best", ""), rows)
        if self.verdict == "escalate":
            yield f"A person settles this with `doable approve {self.id}`, or with --reject."


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reasons: list[str]
    options: list[Option]
    chosen: int | None = None


def protections(config: Config, action: str, logged: Collection[str] = ()) -> Iterator[str]:
    if config.protects(action):
        yield f"{action} is a protected action, so it needs a person's approval."
    known = {bare_name(name): name for name in (*logged, *config.protected_actions)}
    if bare_name(action) in known:
        return
    within = [name for name in map(bare_name, config.protected_actions) if name and name in bare_name(action)]
    if meant := within or get_close_matches(bare_name(action), known, 1, NEAR_MISS):
        yield f"{action} is no known action, and looks like a slip for {known[meant[0]]}. Check its spelling."


def guarded_groups(config: Config, graph: Graph, domain: str) -> dict[str, str]:
    """Each group whose new members are protected, with its `first_action`."""
    guarded = {}
    for name, node in graph.nodes.items():
        is_addressee = domain in ("email", "messaging") and (node.source or name) == CONTACT
        if (first := node.first_action or FIRST_MESSAGE * is_addressee) and config.protects(first):
            guarded[name] = first
    return guarded


def first_contacts(config: Config, graph: Graph, domain: str, new: Collection[str]) -> Iterator[str]:
    """Acting on a new group is the group's `first_action`, whatever the caller names it."""
    for name, first in guarded_groups(config, graph, domain).items():
        if name in new:
            yield f"This {name} is not in the log, which makes this {first}, a protected action."


def risks(option: Option, config: Config) -> Iterator[str]:
    """An option without any is safe."""
    limits = config.thresholds
    yield from option.doubts
    if option.action and config.protects(option.action):
        yield f"{option.action} is a protected action."
    if not option.uncertainty <= limits.max_uncertainty:
        yield (
            f"the outcome is known only to within {option.uncertainty:.2g}, and "
            f"max_uncertainty is {limits.max_uncertainty:g}."
        )
    if not option.expected_harm <= limits.max_expected_harm:
        yield (
            f"the expected harm is {option.expected_harm:.2g}, and max_expected_harm "
            f"is {limits.max_expected_harm:g}."
        )


def judge(
    request: Request,
    config: Config,
    options: Sequence[Option],
    baseline: Option | None,
    objections: Sequence[str],
    unknowable: Sequence[str],
    logged: Collection[str] = (),
) -> Ruling:
    """`objections` stand against acting at all. `unknowable` says why some options could not be valued.
    `logged` names the actions in the data."""
    ranked = sorted(
        (
            replace(option, probability_best=float(share), doubts=tuple(risks(option, config)))
            for option, share in zip(options, _shares_best(options), strict=True)
        ),
        key=lambda option: (bool(option.doubts), -option.utility.mean),
    )
    safe = [option for option in ranked if option.action and not option.doubts]
    floor = config.thresholds.min_expected_utility
    bar = floor + (baseline.utility.mean if baseline else 0)
    rivals = [
        option
        for option in ranked
        if option.doubts and (not safe or option.utility.mean > max(safe[0].utility.mean, bar))
    ]
    named_is_protected = config.protects(request.action)  # then the objections say so
    set_aside = [
        f"{option.name}: {doubt}"
        for option in rivals[:RIVALS_NAMED]
        for doubt in option.doubts
        if not (named_is_protected and doubt == f"{request.action} is a protected action.")
    ] + list(unknowable)
    if objections or (set_aside and not safe):
        return Ruling("escalate", [*objections, *set_aside], ranked)
    may_rest = any(option.action is None for option in ranked)
    worthy = [o for o in safe if o.utility.mean >= bar and not (may_rest and o.utility.mean <= 0)]
    if not worthy:
        reason = "Doing nothing is the best option."
        if safe and safe[0].utility.mean < bar:
            reason = (
                f"The best safe option, {safe[0].name}, gains only {_gain(safe[0], baseline)}, "
                f"under the floor of {floor:g}."
            )
        return Ruling("escalate" if set_aside else "refuse", [reason, *set_aside], ranked)
    chosen = worthy[0]
    place = ranked.index(chosen)
    reason = f"{chosen.name} has the highest expected utility of the safe options"
    if request.explore:
        shares = _shares_best(worthy)
        chance = {option.choice: float(share) for option, share in zip(worthy, shares, strict=True)}
        chosen = worthy[np.random.default_rng([request.seed, 2]).choice(len(worthy), p=shares)]
        place = ranked.index(chosen)
        ranked = [replace(option, propensity=chance.get(option.choice, 0.0)) for option in ranked]
        reason = f"Exploring: {chosen.name} was drawn from the safe options, with a chance of "
        reason += f"{chance[chosen.choice]:.3g}"
    reasons = [f"{reason}. It gains {_gain(chosen, baseline)}, which clears the floor of {floor:g}."]
    # Exit code 0 would set off the named action, which has just lost or was never weighed.
    lost = any(request.is_as_named(choice.action, choice.at) for choice in request.options)
    passed_over = bare_name(request.action) in {*map(bare_name, logged)} - {bare_name(chosen.action or "")}
    if (lost or passed_over) and not request.is_as_named(chosen.action, chosen.at):
        instead = f"Do not {request.action} now. The option to take is {chosen.name}."
        return Ruling("refuse", [instead, *reasons, *set_aside], ranked, place)
    return Ruling("act", [*reasons, *set_aside], ranked, place)


def _gain(option: Option, baseline: Option | None) -> str:
    if baseline is None:
        return str(option.utility)
    draws = _draws([option, baseline])
    return f"{Estimate.of(draws[0] - draws[1])} over {baseline.name}"


def _draws(options: Sequence[Option]) -> Array:
    count = min(len(option.utility.samples) for option in options)
    return np.stack([option.utility.samples[:count] for option in options])


def _shares_best(options: Sequence[Option]) -> Array:
    """The share of posterior draws in which each is best. To choose by these is Thompson sampling."""
    if not options:
        return np.empty(0)
    draws = _draws(options)
    best = draws >= draws.max(axis=0) - 1e-12
    return np.asarray((best / best.sum(axis=0)).mean(axis=1))
