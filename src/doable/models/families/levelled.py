"""What the types with named levels share. A value is the position of its level."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from doable.arrays import Array
from doable.data import spelling
from doable.errors import InputError, did_you_mean
from doable.models.families.base import Family, Value

MAX_LEVELS = 200


@dataclass(frozen=True)
class Levelled(Family):
    levels: tuple[str, ...]

    keys = ("levels",)
    discrete = True
    amount = False

    def __post_init__(self) -> None:
        if len(self.levels) > MAX_LEVELS:
            raise InputError(
                f"{self.name!r} has {len(self.levels):,} levels, and the limit is {MAX_LEVELS}. "
                "Declare it `type: group`, or merge rare levels."
            )

    def encode(self, cells: Array) -> Array:
        codes = {cell: np.nan if cell is None else self._read(cell) for cell in set(cells)}
        return np.array([codes[cell] for cell in cells], dtype=float)

    def _read(self, cell: str) -> float:
        code = self.find(cell)
        if code is None and cell.casefold() in spelling.MISSING:
            return np.nan
        return self.parse(cell)

    def find(self, label: str) -> int | None:
        return position(label, self.levels)

    def parse(self, value: Value) -> float:
        code = self.find(label_of(value))
        if code is None:
            raise InputError(f"{self.name!r} has no level {value!r}. {did_you_mean(str(value), self.levels)}")
        return float(code)

    def show(self, value: float) -> Value:
        return self.levels[int(value)]

    @abstractmethod
    def probabilities(self, eta: Array, spread: Array) -> Array:
        """The chance of each level, along the first axis."""

    @property
    def scores(self) -> Array:
        """What each level counts for in a mean."""
        return np.arange(len(self.levels), dtype=float)

    def mean(self, eta: Array, spread: Array) -> Array:
        return np.tensordot(self.scores, self.probabilities(eta, spread), 1)

    def log_density(self, y: Array, eta: Array, spread: Array) -> Array:
        chance = sum(p * (y == code) for code, p in enumerate(self.probabilities(eta, spread)))
        return np.asarray(np.log(np.maximum(chance, 1e-300)))

    def cdf(self, y: Array, eta: Array, spread: Array) -> Array:
        return np.asarray(sum(p * (code <= y) for code, p in enumerate(self.probabilities(eta, spread))))

    def draw(self, noise: Array, eta: Array, spread: Array) -> Array:
        cumulative = self.probabilities(eta, spread)[:-1].cumsum(axis=0)
        return np.asarray(sum(noise[0] > step for step in cumulative), dtype=float)


def label_of(value: Value) -> str:
    return spelling.label(str(value))


def position(label: str, levels: Sequence[str]) -> int | None:
    """Where a label stands among the levels: as written, or else in its only other case or number format."""
    if label in levels:
        return levels.index(label)
    alike = [code for code, level in enumerate(levels) if plain(level) == plain(label)]
    return alike[0] if len(alike) == 1 else None


def plain(label: str) -> str:
    return spelling.label(label).casefold()


def as_numbers(labels: Sequence[str]) -> Array | None:
    try:
        numbers = np.array([float(label) for label in labels])
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None


def natural_order(labels: Array) -> tuple[str, ...]:
    distinct = sorted(set(labels))
    return tuple(distinct if as_numbers(distinct) is None else sorted(distinct, key=float))
