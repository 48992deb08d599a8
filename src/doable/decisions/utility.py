"""What each option is expected to bring."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from doable.arrays import Array
from doable.decisions.context import Context
from doable.decisions.request import Choice
from doable.errors import InputError
from doable.graph.identify import NotIdentified
from doable.graph.schema import Node
from doable.models.dataset import Values
from doable.models.families.base import Family, Value
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.queries import instrumental
from doable.queries.question import Arm, Question
from doable.queries.statements import Change, Do, Outcome, Untestable, describe, parse_do
from doable.queries.support import gaps
from doable.results import UNLISTED, Estimate, shown

PREDICTIVE_DRAWS = 200


@dataclass(frozen=True)
class Option:
    name: str
    action: str | None
    """None is doing nothing."""
    at: datetime | None
    do: dict[str, Value]
    utility: Estimate
    cost: float = 0.0
    implied: dict[str, Value] = field(default_factory=dict)
    """What the option's time and action set besides."""
    outcomes: dict[str, Estimate] = field(default_factory=dict)
    """The chance or mean of each outcome that the utility weighs."""
    predictive: dict[str, Estimate] = field(default_factory=dict)
    """The distribution of one such outcome. An instrument says nothing of it."""
    expected_harm: float = 0.0
    uncertainty: float = 0.0
    """The widest half of a 95% interval of an outcome: of a chance, or as a share of a number's usual
    range."""
    doubts: tuple[str, ...] = ()
    """Why it may not be taken without a person."""
    probability_best: float = 0.0
    propensity: float | None = None
    """Its chance of being chosen, when exploring."""
    choice: Choice = field(default=Choice(None), repr=False, metadata=UNLISTED)


@dataclass(frozen=True)
class Valuer:
    fit: Fit
    context: Context
    utility: dict[str, float]
    unknowable: dict[Choice, str] = field(default_factory=dict)
    """Why some of the choices that it was given could not be valued."""

    def value(self, choices: Sequence[Choice]) -> list[Option]:
        planned = {}
        for choice in dict.fromkeys(choices):
            try:
                if choice.action:
                    planned[choice] = self._plan(choice)
            except (Untestable, NotIdentified) as refusal:
                self.unknowable[choice] = (
                    f"{self._name(choice, dict(choice.settings))} cannot be valued: {refusal}"
                )
        nothing = Option("do nothing", None, None, {}, Estimate.of(np.zeros(self.fit.count)))
        options = [nothing] if Choice(None) in choices else []
        if not planned:
            return options
        arms = [Arm(whole) for _, _, whole in planned.values()]
        answers = {text: instrumental.each_mean(asked, arms) for text, asked in self.questions.items()}
        count = min(len(samples) for answer in answers.values() for samples, _ in answer)
        level = self.context.request.level
        for place, (choice, (own, checked, whole)) in enumerate(planned.items()):
            means, outcomes, predictive = {}, {}, {}
            doubts = list(gaps(self.fit, self.context.population, checked))
            for text, question in self.questions.items():
                samples, identification = answers[text][place]
                means[text] = samples[:count].clip(*question.outcome.bounds)
                outcomes[str(question.outcome)] = Estimate.of(means[text], level)
                doubts += identification.doubts
                if identification.method != "instrument":
                    predictive[text] = self._predictive(question, whole, means[text])
            terms = np.stack([weight * means[text] for text, weight in self.utility.items()])
            cost = choice.cost + self._cost(whole)
            options.append(
                Option(
                    name=self._name(choice, describe(own)),
                    action=choice.action,
                    at=choice.at,
                    do=describe(own),
                    utility=Estimate.of(terms.sum(axis=0) - cost, level),
                    cost=cost,
                    implied=describe({name: change for name, change in whole.items() if name not in own}),
                    outcomes=outcomes,
                    predictive=predictive,
                    expected_harm=float(np.maximum(-terms, 0).sum(axis=0).mean()),
                    uncertainty=max(_half_width(means[text]) / self._spans[text] for text in means),
                    doubts=tuple(dict.fromkeys(doubts)),
                    choice=choice,
                )
            )
        return options

    @cached_property
    def questions(self) -> dict[str, Question]:
        outcomes = {text: Outcome.parse(self.fit.data, text) for text in self.utility}
        for text, outcome in outcomes.items():
            if outcome.only_where_it_exists and self.fit.graph.nodes[outcome.name].when:
                raise InputError(
                    f"The utility weighs {text!r}, which does not always exist. "
                    f"Weigh a chance instead, as in '{text}<=VALUE'."
                )
        population, seed = self.context.population, self.context.request.seed
        return {text: Question(self.fit, outcome, population, seed) for text, outcome in outcomes.items()}

    @cached_property
    def seen(self) -> Values:
        """What each outcome counted for in the fitted rows."""
        data = self.fit.data
        outcomes = {text: question.outcome for text, question in self.questions.items()}
        return {
            text: outcome.measure(data.values[outcome.name], data.exists(outcome.name, data.values))
            for text, outcome in outcomes.items()
        }

    @cached_property
    def _spans(self) -> dict[str, float]:
        return {
            text: 1.0
            if self.questions[text].outcome.bounds == (0, 1)
            else float(np.ptp(np.nanquantile(seen, [0.025, 0.975])) or np.nanmax(seen) - np.nanmin(seen))
            for text, seen in self.seen.items()
        }

    @cached_property
    def _usual(self) -> Values:
        """Each knob's values in the rows that the decision is about."""
        population, nodes = self.context.population, self.context.graph.nodes
        table = population.table()
        rows = population.rows(table)
        knobs = {name: table[name][rows] for name in self.fit.data.modelled if nodes[name].knob}
        given = {name: np.array([value]) for name, value in population.evidence.items() if name in knobs}
        return {name: np.nan_to_num(values) for name, values in knobs.items()} | given

    def _plan(self, choice: Choice) -> tuple[Do, Do, Do]:
        """The option's own changes, all that need the data's support, and all."""
        graph, elapsed = self.context.graph, self.context.elapsed(choice)
        for name, _ in choice.settings:
            if not graph.nodes[name].knob:
                knobs = [other for other, node in graph.nodes.items() if node.knob]
                raise InputError(
                    f"{name!r} is not a knob, so it is no option. The knobs are: {shown(knobs) or 'none'}."
                )
        if len(dict(choice.settings)) < len(choice.settings):
            raise InputError("One option sets the same knob twice. Keep one value.")
        own, implied = parse_do(self.fit.data, dict(choice.settings)), self.context.implied(choice)
        for name, change in own.items():
            if name in elapsed:  # a shift starts from now
                change = own[name] = Change(change.family, change.apply(elapsed[name].apply(None))[0])
            if implied.get(name, change) != change:
                raise InputError(
                    f"The option sets {name}={shown(change.value)}, but its time or action makes it "
                    f"{shown(implied[name].value)}. Drop one of the two."
                )
            if not in_range(graph.nodes[name], change.family, change.apply(self._usual[name])):
                raise InputError(
                    f"{name}={shown(change.value)} goes outside the knob's range, "
                    f"{shown(graph.nodes[name].range)}. Choose a value within it."
                )
        whole = elapsed | implied | own
        for question in self.questions.values():
            instrumental.require_identified(question, whole)
        return own, implied | own, whole

    def _cost(self, do: Do) -> float:
        """A knob that the option leaves alone costs what it usually does."""
        return sum(
            do.get(name, Change(self.fit.data.families[name], 0.0, 1.0)).cost(node, usual)
            for name, usual in self._usual.items()
            if (node := self.context.graph.nodes[name]).cost
        )

    def _predictive(self, question: Question, do: Do, means: Array) -> Estimate:
        if question.outcome.condition:  # yes or no, so the chance says it all
            outcomes = ((np.arange(self.fit.count) + 0.5) / self.fit.count < means.mean()).astype(float)
        else:
            fewer = replace(self.fit, count=min(self.fit.count, PREDICTIVE_DRAWS))
            outcomes = replace(question, fit=fewer).outcomes(Arm(do))
        return Estimate.of(outcomes, self.context.request.level)

    def _name(self, choice: Choice, do: dict[str, Value]) -> str:
        parts = [choice.action] if self.context.compares_actions and choice.action not in do.values() else []
        if choice.at:
            now = choice.at <= self.context.request.time
            parts.append("now" if now else f"{choice.at.astimezone(self.context.zone):%a %d %b %H:%M}")
        parts += [shown(do), f"cost={choice.cost:g}" if choice.cost else ""]
        return ", ".join(filter(None, parts)) or "as usual"


def in_range(node: Node, family: Family, values: Array) -> bool:
    scores = family.scores[values.astype(int)] if isinstance(family, Levelled) else values
    return node.range is None or bool(node.range[0] <= scores.min() and scores.max() <= node.range[1])


def _half_width(samples: Array) -> float:
    estimate = Estimate.of(samples)
    return (estimate.upper - estimate.lower) / 2
