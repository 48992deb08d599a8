"""The three things that a question says of a node: a change to it, a condition on it, or it as the
outcome."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from doable.arrays import Array
from doable.errors import InputError
from doable.graph.schema import Node
from doable.models.dataset import Dataset
from doable.models.families.base import Family, Value, number
from doable.models.families.binary import Binary
from doable.models.families.levelled import Levelled
from doable.results import shown

type Settings = Mapping[str, Value] | Iterable[str] | str | None
"""`{"x": 1, "age": ">60"}`, or as the command line writes it, `["x=1", "age>60"]`."""

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "=": operator.eq}


class Untestable(InputError):
    """The data never varies the node, or lacks it."""


def pairs(settings: Settings) -> Iterator[tuple[str, Value]]:
    if isinstance(settings, Mapping):
        yield from ((str(name), value) for name, value in settings.items())
        return
    for text in [settings] if isinstance(settings, str) else settings or ():
        match = re.fullmatch(r"(.+?)\s*(?:([-+*])=|==?|(?=[<>]))\s*(.+)", text.strip(), re.DOTALL)
        if not match:
            raise InputError(f"Cannot read {text!r}. Write it as NAME=VALUE.")
        name, step, value = match.groups()
        yield name, f"{name}{step}{value}" if step else value


def family_for(data: Dataset, name: str, role: str) -> Family:
    """The family of a node that the data lets a question use in that role."""
    node = data.declared.node(name)
    if node.is_hidden or node.is_group:
        remedy = "Select one with --given instead." if node.is_group else "Choose a measured node."
        raise InputError(f"{name!r} is a {node.type} node, so it cannot be {role}. {remedy}")
    if name not in data.families:
        raise Untestable(f"{name!r} is not in the data, so it cannot be {role}. Record it, then fit again.")
    if name in data.constants:
        only = shown(data.families[name].show(data.constants[name]))
        raise Untestable(
            f"{name!r} is {only} in every row, so it is not testable as {role}. Gather rows where it varies."
        )
    return data.families[name]


@dataclass(frozen=True)
class Change:
    """`do(node = times * node + plus)`. With `times` 0 it sets the node, and otherwise shifts it."""

    family: Family
    plus: float
    times: float = 0.0

    @classmethod
    def parse(cls, data: Dataset, name: str, value: Value) -> Self:
        family = family_for(data, name, "a treatment")
        shift = re.fullmatch(rf"{re.escape(name)}\s*(?:([-+*])\s*(.+))?", str(value).strip())
        if not shift or (isinstance(family, Levelled) and family.find(str(value)) is not None):
            return cls(family, family.parse(value))
        if not shift[1]:
            return cls(family, 0.0, 1.0)
        size = number(name, shift[2])
        if not family.ordered:
            raise InputError(f"{name!r} is unordered, so it cannot be shifted. Set it to a level.")
        if isinstance(family, Levelled) and shift[1] == "*":
            raise InputError(
                f"{name!r} has levels, so it cannot be multiplied. Move it by steps, as in {name}+=1."
            )
        if family.discrete and size % 1:
            raise InputError(f"{name!r} is a {family.type}, so it moves in whole steps, got {size:g}.")
        return (
            cls(family, 0.0, size)
            if shift[1] == "*"
            else cls(family, size if shift[1] == "+" else -size, 1.0)
        )

    def apply(self, natural: Array | None) -> Array:
        """A shift stops at the edge of what the node can be."""
        if not self.times or natural is None:
            return np.array([self.plus])
        bounds = (0, len(self.family.levels) - 1) if isinstance(self.family, Levelled) else self.family.bounds
        return np.asarray(np.clip(self.times * natural + self.plus, *bounds))

    def cost(self, node: Node, before: Array) -> float:
        """The mean of the node's `cost` once it is changed from these values."""
        after, family = self.apply(before), self.family
        if isinstance(node.cost, dict):
            return sum(
                cost * float((after == family.parse(level)).mean()) for level, cost in node.cost.items()
            )
        if isinstance(family, Levelled) and not family.amount:
            return node.cost * (self != Change(family, 0.0, 1.0))
        return node.cost * float(abs(after).mean())

    @property
    def value(self) -> Value:
        if not self.times:
            return self.family.show(self.plus)
        return self.family.name + (
            f"*{self.times:g}" if self.times != 1 else f"{self.plus:+g}" if self.plus else ""
        )


type Do = dict[str, Change]


def parse_do(data: Dataset, settings: Settings) -> Do:
    changes: Do = {}
    for name, value in pairs(settings):
        if name in changes:
            raise InputError(f"{name!r} is set twice in one intervention. Keep one value.")
        if name not in data.constants or data.families[name].parse(value) != data.constants[name]:
            changes[name] = Change.parse(data, name, value)
    return changes


def describe(do: Do) -> dict[str, Value]:
    return {name: change.value for name, change in do.items()}


@dataclass(frozen=True)
class Condition:
    family: Family
    sign: str
    value: float

    @classmethod
    def parse(cls, family: Family, value: Value) -> Self:
        text = str(value).strip()
        sign = next((sign for sign in COMPARISONS if sign != "=" and text.startswith(sign)), None)
        if sign is None or (isinstance(family, Levelled) and family.find(text) is not None):
            return cls(family, "=", family.parse(value))
        if not family.ordered:
            raise InputError(
                f"{family.name!r} is unordered, so {sign} has no meaning for it. Name one level."
            )
        rest = text.removeprefix(sign).strip()
        return cls(
            family, sign, family.parse(rest) if isinstance(family, Levelled) else number(family.name, rest)
        )

    def holds(self, values: Array) -> Array:
        return np.asarray(COMPARISONS[self.sign](values, self.value))

    def met(self, values: Array, exists: Array | None) -> Array:
        return (
            self.holds(values)
            if exists is None
            else np.where(exists, self.holds(values), self.holds_where_absent)
        )

    @property
    def holds_where_absent(self) -> bool:
        """Where a `when` node does not exist, an amount is 0, a duration is never, and a level is none."""
        if self.family.amount:
            return bool(self.holds(np.zeros(())))
        return not isinstance(self.family, Levelled) and self.sign.startswith(">")

    def band(self, eta: Array, spread: Array) -> tuple[Array, Array]:
        """The stretch of the cdf's range in which the condition holds."""
        at = np.array(self.value)
        low = (
            np.zeros(())
            if "<" in self.sign
            else (self.family.cdf if self.sign == ">" else self.family.below)(at, eta, spread)
        )
        high = (
            np.ones(())
            if ">" in self.sign
            else (self.family.below if self.sign == "<" else self.family.cdf)(at, eta, spread)
        )
        return low, high

    def __str__(self) -> str:
        value = self.family.show(self.value) if isinstance(self.family, Levelled) else self.value
        return f"{self.family.name}{self.sign}{shown(value)}"


@dataclass(frozen=True)
class Outcome:
    """A node's mean, or the chance that it meets a condition."""

    family: Family
    condition: Condition | None = None

    @classmethod
    def parse(cls, data: Dataset, text: str) -> Self:
        if text not in data.declared.nodes and re.search("[<=>]", text):
            ((name, value),) = pairs(text)
            family = family_for(data, name, "an outcome")
            return cls(family, Condition.parse(family, value))
        family = family_for(data, text, "an outcome")
        if isinstance(family, Levelled) and not family.ordered:
            raise InputError(
                f"{text!r} is unordered, so it has no mean. "
                f"Ask for a level, as in '{text}={family.levels[0]}'."
            )
        return cls(family, Condition(family, "=", 1.0) if isinstance(family, Binary) else None)

    @property
    def name(self) -> str:
        return self.family.name

    @property
    def only_where_it_exists(self) -> bool:
        return self.condition is None and not self.family.amount

    @property
    def bounds(self) -> tuple[float, float]:
        return (0.0, 1.0) if self.condition else self.family.bounds

    def expected(self, eta: Array, spread: Array, exists: Array | None) -> Array:
        if self.condition is None or (
            isinstance(self.family, Binary) and self.condition == Condition(self.family, "=", 1.0)
        ):
            value, otherwise = self.family.mean(eta, spread), 0.0
        else:
            low, high = self.condition.band(eta, spread)
            value, otherwise = high - low, float(self.condition.holds_where_absent)
        return value if exists is None else np.where(exists, value, otherwise)

    def measure(self, values: Array, exists: Array) -> Array:
        """What the node's values count for. NaN where they count for nothing."""
        known = np.nan_to_num(values)
        if self.condition:
            counted = self.condition.met(known, exists)
        else:
            scores = self.family.scores[known.astype(int)] if isinstance(self.family, Levelled) else known
            counted = np.where(exists, scores, np.nan if self.only_where_it_exists else 0)
        return np.where(np.isnan(values), np.nan, counted)

    def __str__(self) -> str:
        return f"P({self.condition})" if self.condition else f"mean {self.name}"
