"""What each option is expected to bring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from doable.arrays import Array
from doable.errors import InputError
from doable.graph.identify import NotIdentified
from doable.graph.schema import Graph
from doable.models.dataset import Values
from doable.models.families.base import Family, Value
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.queries import instrumental
from doable.queries.population import Population
from doable.queries.question import Arm, Question
from doable.queries.statements import Change, Do, Outcome, Settings, Untestable, describe, pairs, parse_do
from doable.queries.support import gaps
from doable.results import Estimate, shown

MOST_OPTIONS = 200


@dataclass(frozen=True)
class Option:
    do: dict[str, Value]
    utility: Estimate
    probability_best: float
    outcomes: dict[str, Estimate]
    expected_harm: float
    uncertainty: float
    """The widest half of a 95% interval of an outcome: of a chance, or as a share of a number's usual
    range."""
    doubts: tuple[str, ...]
    """Why the numbers above may not hold."""


def value_options(
    fit: Fit, declared: Graph, population: Population, asked: Sequence[Settings], *, level: float, seed: int
) -> tuple[list[Option], list[str]]:
    """The options that can be valued, and why the others cannot. With none asked, each level of each knob
    is one."""
    if not declared.utility:
        raise InputError(
            "The graph has no `utility`, so options cannot be ranked. Add one, as in `utility: {OUTCOME: 1}`."
        )
    if len(asked) > MOST_OPTIONS:
        raise InputError(f"There are {len(asked)} options, and the limit is {MOST_OPTIONS}. Offer fewer.")
    questions = {text: Question(fit, _valued(fit, text), population, seed) for text in declared.utility}
    candidates, unknowable, usual = [], [], _usual(fit, declared, population)
    for settings in asked or _each_level(
        fit, declared, population, {q.outcome.name for q in questions.values()}
    ):
        try:
            do = _checked(fit, declared, settings, usual)
            for question in questions.values():
                instrumental.require_identified(question, do)
            candidates.append(do)
        except (Untestable, NotIdentified) as refusal:
            unknowable.append(f"{shown(dict(pairs(settings)))} cannot be valued: {refusal}")
    if not candidates:
        return [], unknowable
    answers = {
        text: instrumental.each_mean(question, [Arm(do) for do in candidates])
        for text, question in questions.items()
    }
    count = min(len(samples) for answer in answers.values() for samples, _ in answer)
    means = {
        text: np.stack([samples[:count] for samples, _ in answer]).clip(*questions[text].outcome.bounds)
        for text, answer in answers.items()
    }
    terms = np.stack([weight * means[text] for text, weight in declared.utility.items()])
    costs = np.array([_cost(fit, declared, do, usual) for do in candidates])
    utilities = terms.sum(axis=0) - costs[:, None]
    best = utilities >= utilities.max(axis=0) - 1e-12
    options = [
        Option(
            do=describe(do),
            utility=Estimate.of(utilities[i], level),
            probability_best=float((best[i] / best.sum(axis=0)).mean()),
            outcomes={str(questions[text].outcome): Estimate.of(means[text][i], level) for text in means},
            expected_harm=float(np.maximum(-terms[:, i], 0).sum(axis=0).mean()),
            uncertainty=max(_uncertainty(fit, questions[text].outcome, means[text][i]) for text in means),
            doubts=(
                *gaps(fit, population, do),
                *(doubt for answer in answers.values() for doubt in answer[i][1].doubts),
            ),
        )
        for i, do in enumerate(candidates)
    ]
    return options, unknowable


def _valued(fit: Fit, text: str) -> Outcome:
    outcome = Outcome.parse(fit.data, text)
    if outcome.only_where_it_exists and fit.graph.nodes[outcome.name].when:
        raise InputError(
            f"The utility weighs {text!r}, which does not always exist. "
            f"Weigh a chance instead, as in '{text}<=VALUE'."
        )
    return outcome


def _each_level(fit: Fit, declared: Graph, population: Population, outcomes: set[str]) -> list[Settings]:
    upstream = (
        fit.graph.ancestors(outcomes)
        - outcomes
        - population.given.keys()
        - fit.graph.ancestors(population.given.keys() & fit.graph.nodes.keys())
    )
    knobs = [
        fit.data.families[name]
        for name in fit.data.modelled
        if name in upstream and declared.nodes[name].knob
    ]
    levels = [
        Change(family, code)
        for family in knobs
        if isinstance(family, Levelled)
        for code in range(len(family.levels))
    ]
    return [
        {},
        *(
            {change.family.name: change.value}
            for change in levels
            if _in_range(declared, change.family, change.apply(None))
        ),
    ]


def _usual(fit: Fit, declared: Graph, population: Population) -> Values:
    """Each knob's values in the rows that the decision is about."""
    table = population.table()
    rows = population.rows(table)
    knobs = {name: table[name][rows] for name in fit.data.modelled if declared.nodes[name].knob}
    given = {name: np.array([value]) for name, value in population.evidence.items() if name in knobs}
    return {name: np.nan_to_num(values) for name, values in knobs.items()} | given


def _cost(fit: Fit, declared: Graph, do: Do, usual: Values) -> float:
    """A knob that the option leaves alone costs what it usually does."""
    changes = {name: Change(fit.data.families[name], 0.0, 1.0) for name in usual} | do
    return sum(change.cost(declared.nodes[name], usual[name]) for name, change in changes.items())


def _checked(fit: Fit, declared: Graph, settings: Settings, usual: Values) -> Do:
    for name, _ in pairs(settings):
        if not declared.node(name).knob:
            knobs = [other for other, node in declared.nodes.items() if node.knob]
            raise InputError(
                f"{name!r} is not a knob, so it is no option. The knobs are: {shown(knobs) or 'none'}."
            )
    do = parse_do(fit.data, settings)
    for name, change in do.items():
        if not _in_range(declared, change.family, change.apply(usual[name])):
            raise InputError(
                f"{name}={shown(change.value)} goes outside the knob's range, "
                f"{shown(declared.nodes[name].range)}. "
                ""
                "Choose a value within it."
            )
    return do


def _in_range(declared: Graph, family: Family, values: Array) -> bool:
    limits = declared.nodes[family.name].range
    scores = family.scores[values.astype(int)] if isinstance(family, Levelled) else values
    return limits is None or bool(limits[0] <= scores.min() and scores.max() <= limits[1])


def _uncertainty(fit: Fit, outcome: Outcome, samples: Array) -> float:
    estimate, data = Estimate.of(samples), fit.data
    seen = outcome.measure(data.values[outcome.name], data.exists(outcome.name, data.values))
    usual = (
        1.0
        if outcome.bounds == (0, 1)
        else float(np.ptp(np.nanquantile(seen, [0.025, 0.975])) or np.nanmax(seen) - np.nanmin(seen))
    )
    return (estimate.upper - estimate.lower) / 2 / usual
