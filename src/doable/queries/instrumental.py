"""Answers by an instrument, where no door is open.

The outcome's response to the instrument, over the treatment's, is the effect of one unit of treatment.
Both come from one chain of regressions (instrument, treatment, outcome), so their errors stay correlated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from doable.arrays import Array
from doable.graph.identify import Instrument, NotIdentified, instruments
from doable.models.families.levelled import Levelled
from doable.queries.identification import Identification
from doable.queries.question import Answer, Arm, Question
from doable.queries.statements import Change, Do, Outcome
from doable.queries.steps import steps_to


def means(question: Question, arms: Sequence[Arm]) -> Answer:
    """By a back or front door if one is open, else by the strongest instrument, else refused."""
    try:
        return question.means(arms)
    except NotIdentified:
        ratios = [_ratio(question, instrument) for instrument in _usable(question, arms)]
        if not ratios:
            raise
    best = max(ratios, key=lambda ratio: ratio.strength)
    name, values = best.instrument.treatment, question.population.table()
    taken = values[name][question.population.rows(values) & ~np.isnan(values[name])]

    def dose(amounts: Array) -> float:
        return float(Outcome(question.fit.data.families[name]).measure(amounts, np.ones(1)).mean())

    moves = [dose(arm.do[name].apply(taken)) - dose(taken) if arm.do else 0.0 for arm in arms]
    return Answer(
        best.natural + np.outer(moves, best.slope),
        Identification.by_instrument(best.instrument, best.strength),
    )


def each_mean(question: Question, arms: Sequence[Arm]) -> list[tuple[Array, Identification]]:
    """For arms that may set different nodes, and so be identified in different ways."""
    try:
        answers = [question.means(arms)]
    except NotIdentified:
        answers = [means(question, [arm]) for arm in arms]
    return [(samples, answer.identification) for answer in answers for samples in answer.samples]


def require_identified(question: Question, do: Do) -> None:
    try:
        steps_to(question.fit, question.plan(do), question.outcome.name, do, question.population, {})
    except NotIdentified:
        if not _usable(question, [Arm(do)]):
            raise


@dataclass(frozen=True)
class _Ratio:
    instrument: Instrument
    slope: Array
    natural: Array
    strength: float
    """The first stage's F statistic."""


def _usable(question: Question, arms: Sequence[Arm]) -> list[Instrument]:
    fit, treatments = question.fit, {name for arm in arms for name in arm.do}
    if len(treatments) != 1 or any(arm.instead for arm in arms) or question.population.evidence:
        return []
    (name,) = treatments
    family = fit.data.families[name]
    if fit.graph.nodes[name].when or (
        isinstance(family, Levelled) and not family.ordered and len(family.levels) > 2
    ):
        return []
    found = instruments(fit.graph, name, question.outcome.name, question.selected)
    return [each for each in found if all(fit.regression(*needed) for needed in each.plan.inputs.items())]


def _ratio(question: Question, instrument: Instrument) -> _Ratio:
    data = question.fit.data
    family, seen = (
        data.families[instrument.name],
        data.values[instrument.name][data.observed(instrument.name)],
    )
    settings = np.unique(
        seen if isinstance(family, Levelled) else np.quantile(seen, [0.1, 0.9], method="nearest")
    )
    settings = settings if len(settings) > 1 else np.array([seen.min(), seen.max()])
    nudges = [*(Arm({instrument.name: Change(family, value)}) for value in settings), Arm({})]
    first_stage = replace(question, outcome=Outcome(data.families[instrument.treatment]))
    doses, responses = (
        each.means_by(nudges, [instrument.plan] * len(nudges)) for each in (first_stage, question)
    )
    count = min(doses.shape[1], responses.shape[1])
    low, *_, high = np.argsort(doses[:-1].mean(axis=1))
    push = (doses[high] - doses[low])[:count]
    slope = (responses[high] - responses[low])[:count] / push
    return _Ratio(instrument, slope, responses[-1, :count], float((push.mean() / push.std()) ** 2))
