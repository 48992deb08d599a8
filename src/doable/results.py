"""What every command returns: a frozen record that reads well as text, as HTML and as JSON."""

import html
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from doable.errors import InputError

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from rich.console import Console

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


class Result:
    """A subclass is a frozen dataclass that says, in `blocks`, how it reads."""

    def blocks(self) -> Iterator[str | Table]:
        yield Table((), [(name.replace("_", " "), value) for name, value in self.to_dict().items()])

    def estimates(self) -> Mapping[str, Estimate]:
        return {}

    @property
    def draws(self) -> "xr.DataArray":
        """The posterior draws behind the estimates, one row for each."""
        import numpy as np
        import xarray as xr

        named = self.estimates()
        count = min((len(estimate.samples) for estimate in named.values()), default=0)
        stacked = np.reshape([estimate.samples[:count] for estimate in named.values()], (len(named), count))
        return xr.DataArray(stacked, dims=("quantity", "draw"), coords={"quantity": list(named)})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the result on `ax`, or on a new figure."""
        # By name, since the figures know every result and so stand in a higher layer.
        drawn: Axes = import_module("doable.reports.plots").plot(self, ax)
        return drawn

    def to_dict(self) -> dict[str, Any]:
        return dict(plain(self))

    def _all_blocks(self) -> Iterator[str | Table]:
        yield from self.blocks()
        for kind in ("note", "warning"):
            yield from (f"{kind.title()}: {text}" for text in getattr(self, f"{kind}s", ()))

    def print_to(self, console: "Console") -> None:
        from rich import box, table, text

        for block in self._all_blocks():
            if isinstance(block, str):
                style = (
                    "yellow" if block.startswith("Warning: ") else "dim" if block.startswith("Note: ") else ""
                )
                console.print(text.Text(printable(block), style), soft_wrap=True)
                continue
            columns = [table.Column(text.Text(printable(name)), overflow="fold") for name in block.header]
            grid = table.Table(*columns, box=box.SIMPLE_HEAD, show_header=bool(columns))
            for row in block.rows:
                grid.add_row(*(text.Text(printable(shown(cell))) for cell in row))
            console.print(grid)

    def __repr__(self) -> str:
        from rich.console import Console

        console = Console(width=120, color_system=None, force_jupyter=False)
        with console.capture() as captured:
            self.print_to(console)
        return "\n".join(line.rstrip() for line in captured.get().splitlines())

    def _repr_html_(self) -> str:
        def row(cells: Sequence[object], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(shown(cell))}</{tag}>" for cell in cells) + "</tr>"

        parts = [
            f"<p>{html.escape(block)}</p>"
            if isinstance(block, str)
            else (
                f"<table>{row(block.header, 'th')}{''.join(row(cells, 'td') for cells in block.rows)}</table>"
            )
            for block in self._all_blocks()
        ]
        # The classes keep MathJax away from dollar signs in users' text.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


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
