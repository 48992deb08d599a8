"""What a reader should know beside an answer: notes that explain it, and warnings that weaken it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.queries.identification import Identification
from doable.queries.question import Question
from doable.queries.statements import Do, Outcome
from doable.queries.support import context_gaps, gaps

OPEN_TAIL = 0.02
"""A censored mean leans on the tail's shape if this share outlasts the longest duration seen."""


def notes(fit: Fit, outcome: Outcome) -> tuple[str, ...]:
    data = fit.data
    upstream = data.declared.ancestors([outcome.name])
    absent = [
        n for n in data.declared.order if n in upstream and n not in data.families and n not in data.groups
    ]
    absent = [name for name in absent if not data.declared.nodes[name].is_hidden]
    found = (
        [f"Not in the data, so their parents are wired to their children: {', '.join(absent)}."]
        if absent
        else []
    )
    if isinstance(family := outcome.family, Levelled) and not outcome.condition:
        scores = ", ".join(
            f"{level}={score:g}" for level, score in zip(family.levels, family.scores, strict=True)
        )
        found.append(f"The mean of {outcome.name} counts its levels as {scores}.")
    return tuple(found)


def warnings(
    question: Question, interventions: Sequence[Do], identification: Identification, quantile: float | None
) -> tuple[str, ...]:
    fit, population = question.fit, question.population
    unsupported = [gap for do in interventions for gap in gaps(fit, population, do)]
    unsupported += between_groups(fit, question.outcome, {name for do in interventions for name in do})
    found = [
        *population.notes,
        *unsupported,
        *context_gaps(fit, population),
        *identification.doubts,
        *about(fit, question.outcome, is_mean=quantile is None),
    ]
    return tuple(dict.fromkeys(found))


def between_groups(fit: Fit, outcome: Outcome, treatments: Iterable[str]) -> Iterator[str]:
    groups = sorted(fit.graph.ancestors([outcome.name]) & fit.data.groups.keys())
    for name, group in product(sorted(treatments), groups):
        if not fit.data.varies_within(name, group):
            yield (
                f"{name} never varies within a {group}, so its effect rests on comparing one {group} with "
                "another, and whatever else sets them apart is not removed."
            )


def about(fit: Fit, outcome: Outcome, *, is_mean: bool = True) -> Iterator[str]:
    """The warnings that go with any answer about this outcome."""
    yield from fit.warnings
    data, name = fit.data, outcome.name
    yield from (f"{n} {mark}." for n, mark in data.marks.items() if n in {name, *fit.graph.ancestors([name])})
    yield from (
        fit.health[n].caveat
        for n in fit.data.modelled
        if n in {name, *fit.graph.ancestors([name])} and fit.health[n].caveat
    )
    if is_mean and outcome.only_where_it_exists and (gate := fit.graph.nodes[name].when):
        yield (
            f"This is descriptive, not causal: it averages {name} only where "
            f"{gate} is true, and a treatment can "
            f"change who that is. For a causal answer ask for a chance, such as '{name}<=VALUE'."
        )
    if name in data.censored:
        times, censored = data.values[name][data.observed(name)], data.is_censored(name)[data.observed(name)]
        order = np.lexsort((censored, times))
        outlasting = np.prod(1 - ~censored[order] / np.arange(len(times), 0, -1))  # Kaplan-Meier
        within_sight = outcome.condition is not None and outcome.condition.value <= times.max()
        if (outlasting > OPEN_TAIL or censored.mean() > 0.25) and not within_sight:
            yield (
                f"{censored.mean():.0%} of {name} was still running when last seen, so "
                "this leans on the shape of the tail. "
                ""
                f"The chance of finishing by a time, such as '{name}<={np.median(times):.3g}', is sturdier."
            )
