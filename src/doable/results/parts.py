"""What results are made of, and how one value is written."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from doable.errors import InputError

if TYPE_CHECKING:
    from doable.arrays import Array

LEVEL = 0.95
UNLISTED = {"json": False}
"""Metadata for a field that JSON leaves out."""


@dataclass(frozen=True)
class Estimate:
    """A posterior, summed up by its mean, its sd and a central credible interval."""

    mean: float
    sd: float
    lower: float
    upper: float
    samples: "Array" = field(repr=False, compare=False, metadata=UNLISTED)

    @classmethod
    def of(cls, samples: "Array", level: float = LEVEL) -> Self:
        import numpy as np

        if not 0 < level < 1:
            raise InputError(f"The interval's level must lie between 0 and 1, such as 0.9, got {level}.")
        if not np.isfinite(samples).all():
            raise InputError("The answer is beyond what a number can hold. Ask about values nearer the data.")
        if np.ptp(samples) <= 1e-12 * abs(samples).max():  # exact, but for rounding
            exact = float(f"{samples[0]:.14g}")
            return cls(exact, 0.0, exact, exact, samples)
        lower, upper = np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf")
        return cls(float(samples.mean()), float(samples.std()), float(lower), float(upper), samples)

    @property
    def decimals(self) -> int:
        """As many as the sd warrants."""
        return min(max(1 - math.floor(math.log10(self.sd)), 0), 9) if self.sd > 0 else 2

    def __format__(self, sign: str) -> str:
        """The format `+` shows the sign."""
        if not self.sd:
            return f"{self.mean:{sign},.6g} exactly"
        mean, lower, upper = (
            f"{value:{sign},.{self.decimals}f}" for value in (self.mean, self.lower, self.upper)
        )
        return f"{mean} ({lower} to {upper})"

    def __str__(self) -> str:
        return format(self)


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.metadata.get("json", True)}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Path | datetime):
        return value.isoformat() if isinstance(value, datetime) else str(value)
    return _native(value)


def _native(value: Any) -> Any:
    """A NumPy scalar as Python's own. Asking the value spares the quick commands NumPy's import."""
    return value.item() if getattr(value, "shape", None) == () else value


def shown(value: object) -> str:
    value = _native(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        texts = {key: shown(item) for key, item in value.items()}
        return ", ".join(key + "=" * (not text.startswith(("<", ">"))) + text for key, text in texts.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return "-" if value is None else str(value)


def printable(text: str) -> str:
    """Users' text must not drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)
