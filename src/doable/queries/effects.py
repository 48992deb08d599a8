"""Contrasts between interventions: overall, by subgroup, or along the paths through a mediator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from doable.arrays import Array
from doable.errors import InputError
from doable.graph.identify import NotIdentified
from doable.models.dataset import Dataset
from doable.models.families.base import Value
from doable.models.families.levelled import Levelled
from doable.queries import caveats, instrumental
from doable.queries.identification import Identification
from doable.queries.naive import naive_levels
from doable.queries.population import Population
from doable.queries.predictions import quantity
from doable.queries.question import Arm, Question
from doable.queries.sensitivity import Sensitivity
from doable.queries.statements import Do, describe, family_for
from doable.results import Estimate, Result, Table, shown
from doable.results.frames import Record, record

ROWS_SHOWN = 40


@dataclass(frozen=True)
class Contrast:
    value: Value | tuple[Value, ...]
    versus: Value | tuple[Value, ...]
    estimate: Estimate
    naive: float | None
    sensitivity: Sensitivity | None = None
    subgroup: Value | None = None
    indirect: Estimate | None = None
    direct: Estimate | None = None

    @property
    def label(self) -> str:
        return self.compared + ("" if self.subgroup is None else f" in {shown(self.subgroup)}")

    @property
    def compared(self) -> str:
        return f"{shown(self.value)} vs {shown(self.versus)}"


@dataclass(frozen=True, repr=False)
class Effect(Result):
    treatment: str
    quantity: str
    scale: str
    given: dict[str, Value]
    do: dict[str, Value]
    by: str | None
    through: tuple[str, ...]
    level: float
    effects: tuple[Contrast, ...]
    identification: Identification
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def estimates(self) -> Mapping[str, Estimate]:
        return {contrast.label: contrast.estimate for contrast in self.effects}

    def records(self) -> Iterator[Record]:
        unused = () if self.through else ("indirect", "direct")
        for contrast in self.effects:
            where = {"by": self.by, "subgroup": contrast.subgroup} if self.by else {}
            about = {"treatment": self.treatment, "quantity": self.quantity, **where}
            yield about | record(contrast, "subgroup", *unused)

    def blocks(self) -> Iterator[str | Table]:
        held = f", with do({shown(self.do)})" if self.do else ""
        yield f"Effect of {self.treatment} on {self.quantity}, for {shown(self.given) or 'everybody'}{held}:"
        sign = "+" if self.scale == "difference" else ""
        header = [*([self.by] if self.by else []), "", f"{self.scale} ({self.level:.0%} interval)", "naive"]
        header += [f"through {shown(self.through)}", "by other paths"] if self.through else []
        rows = [
            [c.subgroup] * bool(self.by)
            + [c.compared, format(c.estimate, sign), c.naive and f"{c.naive:{sign},.{c.estimate.decimals}f}"]
            + [format(part, sign) for part in (c.indirect, c.direct) if part]
            for c in self.effects[:ROWS_SHOWN]
        ]
        yield Table(header, rows)
        if len(self.effects) > ROWS_SHOWN:
            yield f"These are the first {ROWS_SHOWN} of {len(self.effects):,}. --json gives them all."
        yield str(self.identification)
        if (
            not self.by
            and (first := self.effects[0]).sensitivity
            and first.estimate.lower * first.estimate.upper > 0
        ):
            yield f"To erase {first.label}, an unmeasured confounder would have to {first.sensitivity}."


@dataclass(frozen=True)
class Comparison:
    """Each arm against the last, with `held` applied in all of them."""

    arms: Sequence[Do]
    held: Do
    ratio: bool
    through: Sequence[str]
    quantile: float | None
    level: float


def effect(question: Question, comparison: Comparison, by: str | None = None) -> Effect:
    graph, treatments = question.fit.graph, list(comparison.arms[0])
    if len(comparison.arms) < 2:
        raise InputError("An effect compares two or more values. Give them as --values A,B.")
    if both := comparison.held.keys() & treatments:
        raise InputError(
            f"{both.pop()!r} is the treatment, so --do cannot also set it. Give its values in --values."
        )
    contrasts, warnings = [], []
    for subgroup, population in _subgroups(question.population, by):
        within = replace(question, population=population)
        found, identification = _contrasts(within, comparison)
        contrasts += [replace(contrast, subgroup=subgroup) for contrast in found]
        cautions = caveats.warnings(
            within, [arm | comparison.held for arm in comparison.arms], identification, comparison.quantile
        )
        warnings += [
            text if by is None or "extrapolation" not in text else f"In {by} {shown(subgroup)}: {text}"
            for text in cautions
        ]
    if question.outcome.name not in graph.descendants(treatments, avoiding=comparison.held):
        warnings.append(
            f"The graph has no open path from {shown(treatments)} to "
            f"{question.outcome.name}, so no effect is assumed, not found."
        )
    return Effect(
        treatment=" and ".join(treatments),
        quantity=quantity(question, comparison.quantile),
        scale="ratio" if comparison.ratio else "difference",
        given=question.population.given,
        do=describe(comparison.held),
        by=by,
        through=tuple(comparison.through),
        level=comparison.level,
        effects=tuple(contrasts),
        identification=identification,
        notes=caveats.notes(question.fit, question.outcome),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def usual_values(data: Dataset, name: str) -> list[Value]:
    """Every level against the first, or a number's upper quartile against its lower."""
    family = family_for(data, name, "a treatment")
    if isinstance(family, Levelled):
        return [*family.levels[1:], family.levels[0]]
    seen = data.values[name][data.observed(name)]
    low, high = np.quantile(seen, [0.25, 0.75], method="nearest")
    return [family.show(value) for value in ((high, low) if high > low else (seen.max(), seen.min()))]


def _contrasts(question: Question, comparison: Comparison) -> tuple[list[Contrast], Identification]:
    *others, control = arms = [arm | comparison.held for arm in comparison.arms]
    asked = [Arm(do) for do in arms]
    if comparison.through:
        upstream = _reaching_mediators(question, list(comparison.arms[0]), comparison.through)
        asked += [Arm(do, dict.fromkeys(upstream, control)) for do in others]
    answer = (
        instrumental.means(question, asked)
        if comparison.quantile is None
        else question.quantiles(asked, comparison.quantile)
    )
    samples, base = answer.samples, answer.samples[len(others)]
    if comparison.ratio and not (samples > 0).all():
        raise InputError(
            f"A ratio needs {question.outcome} to be above 0 in every arm, and it "
            "may not be. Ask for the difference."
        )

    def compare(left: Array, right: Array) -> Estimate:
        return Estimate.of(left / right if comparison.ratio else left - right, comparison.level)

    naive = np.array(naive_levels(question, list(comparison.arms), comparison.quantile))
    with np.errstate(all="ignore"):
        naive = naive / naive[-1] if comparison.ratio else naive - naive[-1]
    contrasts = []
    for place, arm in enumerate(comparison.arms[:-1]):
        contrast = Contrast(
            _value(arm),
            _value(comparison.arms[-1]),
            compare(samples[place], base),
            float(naive[place]) if np.isfinite(naive[place]) else None,
        )
        if answer.identification.method == "back-door" and comparison.quantile is None:
            is_rate = question.outcome.bounds[0] == 0
            contrast = replace(
                contrast,
                sensitivity=Sensitivity.of(samples[place], base, _freedom(question), is_rate=is_rate),
            )
        if comparison.through:
            crossed = samples[len(arms) + place]
            contrast = replace(
                contrast, indirect=compare(samples[place], crossed), direct=compare(crossed, base)
            )
        contrasts.append(contrast)
    return contrasts, answer.identification


def _value(arm: Do) -> Value | tuple[Value, ...]:
    values = tuple(describe(arm).values())
    return values[0] if len(values) == 1 else values


def _freedom(question: Question) -> int:
    data, name = question.fit.data, question.outcome.name
    terms = question.fit.mechanisms[name].terms
    share = question.population.rows(data.values).mean()
    spent = sum(
        len(data.groups[t.group]) if t.group else len(t.sd)
        for t in terms
        if t.scale == "fixed" or not t.bases
    )
    return int(share * (question.fit.health[name].rows - spent))


def _reaching_mediators(question: Question, treatments: list[str], mediators: Sequence[str]) -> set[str]:
    """The nodes that see the control value when the mediators are held at what they would be under it."""
    graph, outcome = question.fit.graph, question.outcome.name
    between = graph.descendants(treatments) & graph.ancestors([outcome])
    for name in mediators:
        family_for(question.fit.data, name, "a mediator")
        if name not in between:
            raise InputError(
                f"{name!r} is not on a path from {shown(treatments)} to {outcome}. "
                f"Choose from: {shown(sorted(between)) or 'none'}."
            )
    upstream = (graph.ancestors(mediators) & between) | set(mediators)
    for name in sorted(upstream - set(mediators)):
        if outcome in graph.descendants([name], avoiding=mediators):
            raise NotIdentified(
                f"The part of the effect through {shown(mediators)} cannot be known: "
                f"{name} follows the treatment and "
                f"acts on {outcome} both through it and around it. Add {name} to --through."
            )
    for name in graph.nodes:
        if (
            graph.nodes[name].is_hidden
            and set(graph.children(name)) & upstream
            and set(graph.children(name)) & ({outcome, *between} - upstream)
        ):
            raise NotIdentified(
                f"The part of the effect through {shown(mediators)} cannot be known: the hidden "
                f"{name} confounds it with {outcome}. "
                f"Measure {name}."
            )
    return upstream


def _subgroups(population: Population, by: str | None) -> Iterator[tuple[Value | None, Population]]:
    """One for each group or level that the population holds, or for each third of a number."""
    if by is None:
        yield None, population
        return
    data = population.data
    if data.declared.node(by).is_group and by not in data.values:
        raise InputError(
            f"The data does not hold two or more of {by!r}, so there are no groups to compare. Drop --by."
        )
    family = None if by in data.groups else family_for(data, by, "a subgroup")
    values = data.completed(0)
    exists = data.exists(by, values) | (family is None or family.amount)
    seen = values[by][population.rows(values) & ~np.isnan(values[by]) & exists]
    if family is None or isinstance(family, Levelled) or len(np.unique(seen)) <= 5:
        labels = [
            data.groups[by][int(code)] if family is None else family.show(code) for code in np.unique(seen)
        ]
        yield from ((label, population.narrowed([(by, label)])) for label in labels)
        return
    edges = [
        float(edge)
        for edge in np.unique(np.quantile(seen[seen < seen.max()], [1 / 3, 2 / 3], method="nearest"))
    ]
    for low, high in zip([None, *edges], [*edges, None], strict=True):
        limits = [(sign, edge) for sign, edge in ((">", low), ("<=", high)) if edge is not None]
        limits += [("<=", float(seen.max()))] if high is None and not exists.all() else []  # but not "never"
        label = " and ".join(f"{sign}{shown(edge)}" for sign, edge in limits)
        yield label, population.narrowed([(by, f"{sign}{edge!r}") for sign, edge in limits])
