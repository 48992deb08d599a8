"""Runs nutpie on a whitened problem."""

from dataclasses import dataclass

import numpy as np
import nutpie
import pyarrow
from nutpie.compiled_pyfunc import from_pyfunc

from doable.arrays import Array
from doable.models.sampling import kernels
from doable.models.sampling.kernels import Whitening
from doable.models.sampling.problem import Problem
from doable.models.sampling.whitening import log_density


@dataclass(frozen=True)
class Effort:
    tune: int
    thin: int
    target_accept: float
    max_depth: int


@dataclass(frozen=True)
class Chain:
    draws: dict[str, Array]
    divergences: int

    def extended(self, more: "Chain") -> "Chain":
        """Every other draw of this chain, then a further run at twice the thinning."""
        draws = {name: np.concatenate([own[::2], more.draws[name]]) for name, own in self.draws.items()}
        return Chain(draws, self.divergences + more.divergences)


def run_chain(problem: Problem, w: Whitening, draws: int, effort: Effort, seed: int) -> Chain:
    size = len(w.sd) + len(w.scale_sd)
    density = log_density(problem, w)

    def expand(white: Array) -> dict[str, Array]:
        theta, scales, _, _ = kernels.colour(w, white)
        return {"flat": np.concatenate([theta, scales[:-1]])}

    model = from_pyfunc(
        size,
        lambda: density,
        lambda *_: expand,
        [np.dtype("float64")],
        [(size,)],
        ["flat"],
        make_initial_point_fn=lambda start: np.random.default_rng(start).standard_normal(size),
    )
    trace = nutpie.sample(
        model,
        draws=draws * effort.thin,
        tune=effort.tune,
        chains=1,
        seed=seed,
        target_accept=effort.target_accept,
        maxdepth=effort.max_depth,
        step_size_jitter=0.3,  # on a near-normal posterior a steady step falls into orbits
        progress_bar=False,
        return_raw_trace=True,
    )
    (values,), (stats,) = trace.get_arrow_trace()
    flat = (
        pyarrow.array(values.column("flat"))
        .flatten()
        .to_numpy()
        .reshape(-1, size)[effort.tune :: effort.thin]
    )
    return Chain(
        problem.named(flat[:, : len(w.sd)], flat[:, len(w.sd) :]),
        int(stats.column("diverging").to_numpy()[effort.tune :].sum()),
    )
