"""The No-U-Turn sampler, for a posterior that whitening leaves far from normal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from doable.arrays import Array
from doable.models.sampling.whitening import Density


@dataclass(frozen=True)
class Nuts:
    tune: int
    target_accept: float
    max_depth: int

    def tuned(self, density: Density, rng: np.random.Generator) -> Self:
        """Each chain tunes itself."""
        return self

    def run(self, density: Density, draws: int, thin: int, rng: np.random.Generator) -> tuple[Array, int]:
        import nutpie
        import pyarrow
        from nutpie.compiled_pyfunc import from_pyfunc

        model = from_pyfunc(
            density.size,
            lambda: density,
            lambda *_: lambda white: {"white": white},
            [np.dtype("float64")],
            [(density.size,)],
            ["white"],
            make_initial_point_fn=lambda start: np.random.default_rng(start).standard_normal(density.size),
        )
        trace = nutpie.sample(
            model,
            draws=draws * thin,
            tune=self.tune,
            chains=1,
            seed=int(rng.integers(2**63)),
            target_accept=self.target_accept,
            maxdepth=self.max_depth,
            step_size_jitter=0.3,  # on a near-normal posterior a steady step retraces its path
            progress_bar=False,
            return_raw_trace=True,
        )
        (values,), (stats,) = trace.get_arrow_trace()
        whites = pyarrow.array(values.column("white")).flatten().to_numpy().reshape(-1, density.size)
        return whites[self.tune :: thin].copy(), int(stats.column("diverging").to_numpy()[self.tune :].sum())
