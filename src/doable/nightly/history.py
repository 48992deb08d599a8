"""Each fit's knob effects, in a small file that outlives the posteriors."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, model_validator

from doable.data.files import replace_text
from doable.data.versions import check_version
from doable.documents import Document, explain
from doable.errors import InputError
from doable.models.dataset import Dataset
from doable.models.families.base import Value
from doable.models.families.levelled import Levelled
from doable.models.fit import Fit
from doable.models.versions import Version
from doable.queries.effects import Comparison, Effect, effect, usual_values
from doable.queries.population import Population
from doable.queries.question import Question
from doable.queries.statements import Change, Outcome
from doable.results import LEVEL, plain

HISTORY = "history.json"
HISTORY_VERSION = 1
DRAWS = 400
MOVED = 1.0
"""In sds of the estimate before. More rows of the same kind seldom move one that far."""


@dataclass(frozen=True)
class KnobEffect:
    knob: str
    outcome: str
    value: Value
    versus: Value
    mean: float
    sd: float
    lower: float
    upper: float

    @property
    def contrast(self) -> tuple[str, str, Value, Value]:
        return self.knob, self.outcome, self.value, self.versus


@dataclass(frozen=True)
class Moved:
    before: KnobEffect
    after: KnobEffect


class Entry(Document):
    posterior: str
    sha256: str
    created: datetime
    rows: int
    effects: tuple[KnobEffect, ...]


class History(Document):
    version: int = HISTORY_VERSION
    in_use: str | None = None
    """The name of the posterior."""
    fits: tuple[Entry, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, data: Any) -> Any:
        if isinstance(data, dict):
            check_version(data, HISTORY_VERSION)
        return data

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / HISTORY
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, RecursionError) as error:
            fault = explain(error) if isinstance(error, ValidationError) else f"{error}."
            raise InputError(f"Cannot read {path}: {fault} Restore it, or move it away.") from None

    def write(self, folder: Path) -> None:
        replace_text(folder / HISTORY, self.model_dump_json() + "\n")

    @property
    def effects(self) -> tuple[KnobEffect, ...]:
        """Those of the fit in use."""
        return next((fit.effects for fit in reversed(self.fits) if fit.posterior == self.in_use), ())

    def using(self, version: Version, effects: Sequence[KnobEffect]) -> Self:
        entry = Entry.model_validate(
            {**version.reference, "rows": version.fit.data.length, "effects": effects}
        )
        known = any((fit.posterior, fit.sha256) == (entry.posterior, entry.sha256) for fit in self.fits)
        fits = self.fits if known else (*self.fits, entry)
        return self.model_copy(update={"in_use": entry.posterior, "fits": fits})


def knob_effects(fit: Fit, earlier: Sequence[KnobEffect]) -> tuple[list[KnobEffect], list[str]]:
    """Each knob's effect on each outcome, as numbers and as text. The text also says why any is lacking."""
    numbers, texts = [], []
    for outcome, found in _effects(fit, earlier):
        texts.append(found if isinstance(found, str) else repr(found))
        if not isinstance(found, str):
            numbers += [
                KnobEffect(found.treatment, outcome, plain(c.value), plain(c.versus), **plain(c.estimate))
                for c in found.effects
            ]
    return numbers, texts


def moved(before: Sequence[KnobEffect], after: Sequence[KnobEffect]) -> tuple[Moved, ...]:
    was = {each.contrast: each for each in before}
    pairs = (Moved(was[each.contrast], each) for each in after if each.contrast in was)
    return tuple(p for p in pairs if abs(p.after.mean - p.before.mean) > MOVED * p.before.sd)


def _effects(fit: Fit, earlier: Sequence[KnobEffect]) -> Iterator[tuple[str, Effect | str]]:
    """The outcomes are what the utility weighs, or without one, the last nodes that knobs act on."""
    data, graph, quick = fit.data, fit.graph, replace(fit, count=min(fit.count, DRAWS))
    knobs = [name for name in data.modelled if graph.nodes[name].knob]
    ends = [name for name in data.modelled if name in graph.descendants(knobs) and not graph.children(name)]
    for text in data.declared.utility or ends:
        try:
            question = Question(quick, Outcome.parse(data, text), Population.of(data), 0)
        except InputError as error:
            yield text, f"{text}: {error}"
            continue
        for knob in (name for name in knobs if name in graph.ancestors([question.outcome.name])):
            try:
                arms = [{knob: Change.parse(data, knob, value)} for value in _values(data, knob, earlier)]
                yield text, effect(question, Comparison(arms, {}, False, (), None, LEVEL))
            except InputError as error:
                yield text, f"{knob}: {error}"


def _values(data: Dataset, knob: str, earlier: Sequence[KnobEffect]) -> list[Value]:
    """The contrasts of the fit before, while the data covers them. If a quartile or the first level were
    chosen anew each time, an effect would seem to move when only the question had."""
    usual, family = usual_values(data, knob), data.families[knob]
    if before := next((each for each in earlier if each.knob == knob), None):
        seen = data.values[knob][data.observed(knob)]
        with suppress(InputError):
            base = family.parse(before.versus)
            if isinstance(family, Levelled):
                return sorted(usual, key=lambda level: family.parse(level) == base)
            if seen.min() <= base < family.parse(before.value) <= seen.max():
                return [before.value, before.versus]
    return usual
