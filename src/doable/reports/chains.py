"""The sampler's chains, drawn by ArviZ."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from doable.arrays import Array
from doable.models.fit import Fit
from doable.models.health import CHAINS
from doable.reports.drawing import SERIES, Drawing, number_axis

MOST_DRAWS = 250


@dataclass(frozen=True)
class Chains:
    parameter: str
    draws: Array
    """Shaped (chain, draw)."""

    @classmethod
    def slowest(cls, fit: Fit, node: str) -> "Chains | None":
        """Of the node's single parameters, the one whose draws follow each other most closely."""
        single = [name for name, _ in fit.mechanisms[node].parameters(fit.data.groups)]
        single = [name for name in single if fit.draws[name].size == fit.count and np.ptp(fit.draws[name])]
        found = [cls(name, fit.draws[name].reshape(CHAINS, -1)) for name in single]
        return min(found, key=lambda each: np.diff(each.draws).var() / each.draws.var(), default=None)

    def drawing(self) -> Drawing:
        def paint(ax: Axes) -> None:
            import xarray as xr
            from arviz_plots import plot_trace
            from arviz_plots.plot_collection import PlotCollection

            draws = xr.DataArray(self.draws[:, :MOST_DRAWS], dims=("chain", "draw"))
            posterior = xr.Dataset({"parameter": draws}, {dim: range(n) for dim, n in draws.sizes.items()})
            target = xr.DataTree(xr.Dataset({"figure": np.array(ax.figure), "plot": np.array(ax)}))
            plot_trace(
                xr.DataTree.from_dict({"posterior": posterior}),
                plot_collection=PlotCollection(  # type: ignore[no-untyped-call]
                    posterior, target, aes={"color": ["chain"]}, backend="matplotlib", color=SERIES[:CHAINS]
                ),
                visuals={
                    "trace": {"width": 0.6, "alpha": 0.7},
                    **dict.fromkeys(("divergence", "title", "xlabel", "ticklabels"), False),
                },
            )
            ax.set_xlabel("draw")
            number_axis(ax.yaxis)

        described = f"The first draws of {CHAINS} chains."
        return Drawing(
            f"Chains of {self.parameter}", paint, 150, margins=(44, 10, 42, 4), description=described
        )
