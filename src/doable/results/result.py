"""The views that every result has."""

from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from doable.results import frames, notebook, terminal
from doable.results.parts import Estimate, Table, plain

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes
    from rich.console import Console

    from doable.arrays import Array


class Result:
    """A subclass is a frozen dataclass that says, in `blocks`, how it reads."""

    def blocks(self) -> Iterator[str | Table]:
        yield Table((), [(name.replace("_", " "), value) for name, value in self.to_dict().items()])

    def estimates(self) -> Mapping[str, Estimate]:
        return {}

    def records(self) -> Iterable[frames.Record]:
        """The rows of `to_frame`: by default the first kind of item that the result holds, or itself."""
        return frames.records(self)

    @property
    def draws(self) -> "xr.DataArray":
        """The posterior draws behind the estimates, one row for each."""
        import numpy as np
        import xarray as xr

        named = self._samples()
        count = min(map(len, named.values()), default=0)
        stacked = np.reshape([samples[:count] for samples in named.values()], (len(named), count))
        coords = {"quantity": list(named), "draw": np.arange(count)}
        return xr.DataArray(stacked, dims=("quantity", "draw"), coords=coords, name="draws")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the result on `ax`, or on a new figure."""
        # By name, since the figures know every result and so stand in a higher layer.
        drawn: Axes = import_module("doable.reports.plots").plot(self, ax)
        return drawn

    def to_frame(self) -> "pd.DataFrame":
        """One row for each estimate or item."""
        return frames.frame(self)

    def to_dict(self) -> dict[str, Any]:
        return dict(plain(self))

    def print_to(self, console: "Console") -> None:
        terminal.print_blocks(self._all_blocks(), console)

    def _samples(self) -> Mapping[str, "Array"]:
        return {name: estimate.samples for name, estimate in self.estimates().items()}

    def _all_blocks(self) -> Iterator[str | Table]:
        yield from self.blocks()
        for kind in ("note", "warning"):
            yield from (f"{kind.title()}: {text}" for text in getattr(self, f"{kind}s", ()))

    def __repr__(self) -> str:
        return terminal.as_text(self._all_blocks())

    def _repr_html_(self) -> str:
        return notebook.as_html(self._all_blocks())
