"""From valued options to a verdict. It fails closed: whatever is in doubt goes to a person."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from doable.data.config import Config, Thresholds, folded
from doable.decisions.utility import Option
from doable.graph.schema import Graph
from doable.models.families.base import Value
from doable.results import Estimate, Result, Table, shown

NEAR_MISS = 0.85
OPTIONS_SHOWN = 12

type Verdict = Literal["act", "escalate", "refuse"]


@dataclass(frozen=True, repr=False)
class Decision(Result):
    id: str
    """Of its entry in the audit trail."""
    domain: str
    action: str
    given: dict[str, Value]
    level: float
    verdict: Verdict
    reasons: tuple[str, ...]
    options: tuple[Option, ...]
    """The safe ones by expected utility, then the others."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def exit_code(self) -> int:
        return {"act": 0, "escalate": 10, "refuse": 11}[self.verdict]

    def estimates(self) -> Mapping[str, Estimate]:
        return {_name(option): option.utility for option in self.options}

    def blocks(self) -> Iterator[str | Table]:
        yield (
            f"{self.verdict.upper()}: {self.action}, for "
            f"{shown(self.given) or 'everybody'} (decision {self.id})"
        )
        yield from (f"  {reason}" for reason in self.reasons)
        if self.options:
            rows = [
                (_name(o), o.utility, f"{o.probability_best:.0%}", "in doubt" * bool(o.doubts))
                for o in self.options[:OPTIONS_SHOWN]
            ]
            yield Table(("option", f"expected utility ({self.level:.0%})", "best", ""), rows)


def protections(
    config: Config, graph: Graph, action: str, new_groups: Sequence[str], logged: Collection[str]
) -> Iterator[str]:
    """Acting on a new group is the group's `first_action`, whatever the caller names it."""
    if config.protects(action):
        yield f"{action} is a protected action, so it needs a person's approval."
    known = {folded(name): name for name in (*logged, *config.protected_actions)}
    if folded(action) not in known and (meant := get_close_matches(folded(action), known, 1, NEAR_MISS)):
        yield f"{action} is no known action, and looks like a slip for {known[meant[0]]}. Check its spelling."
    for name in new_groups:
        if (first := graph.nodes[name].first_action) and config.protects(first):
            yield f"This {name} is not in the log, which makes this {first}, a protected action."


def judge(
    options: Sequence[Option], objections: Sequence[str], unknowable: Sequence[str], thresholds: Thresholds
) -> tuple[Verdict, list[str], list[Option]]:
    """`objections` stand against acting at all. `unknowable` says why some options could not be valued."""
    ranked = sorted(options, key=lambda option: (any(_risks(option, thresholds)), -option.utility.mean))
    safe = [option for option in ranked if not any(_risks(option, thresholds))]
    risky = ranked[len(safe) :]
    floor = thresholds.min_expected_utility
    rivals = [
        option for option in risky if not safe or option.utility.mean > max(safe[0].utility.mean, floor)
    ]
    set_aside = [
        *(f"{_name(option)}: {risk}" for option in rivals[:3] for risk in _risks(option, thresholds)),
        *unknowable,
    ]
    if objections or not safe:
        return "escalate", [*objections, *set_aside], ranked
    best = safe[0]
    if best.utility.mean >= floor:
        reason = (
            f"{_name(best)} has the highest expected utility of the safe options, "
            f"{best.utility}, and clears the floor of {floor:g}."
        )
        return "act", [reason, *set_aside], ranked
    reason = f"The best safe option, {_name(best)}, gains only {best.utility}, under the floor of {floor:g}."
    return "escalate" if set_aside else "refuse", [reason, *set_aside], ranked


def _risks(option: Option, thresholds: Thresholds) -> Iterator[str]:
    yield from option.doubts
    if not option.uncertainty <= thresholds.max_uncertainty:
        yield (
            f"the outcome is known only to within {option.uncertainty:.2g}, and "
            f"max_uncertainty is {thresholds.max_uncertainty:g}."
        )
    if not option.expected_harm <= thresholds.max_expected_harm:
        yield (
            f"the expected harm is {option.expected_harm:.2g}, and max_expected_harm "
            f"is {thresholds.max_expected_harm:g}."
        )


def _name(option: Option) -> str:
    return shown(option.do) or "as usual"
