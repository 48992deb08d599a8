"""Simulation-based calibration of every family: are the true parameters' ranks among the draws uniform?

Each run draws parameters from the prior and data from the family, with a line, a curve, a monotone
shape and group intercepts, and samples as `fit` does.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.harness import each, seeds
from doable.graph.schema import Graph
from doable.models.encoding import encode
from doable.models.mechanism import Mechanism
from doable.models.priors import prior_draws
from doable.models.sampling.node import sample_node

ROWS, RANKS = 80, 100
LAST_SEEN = 2.0
# A family's declaration, and cells that fix its priors before any outcome is drawn
FAMILIES = {
    "binary": ({"type": "binary"}, [0, 1]),
    "categorical": ({"type": "categorical", "shapes": {"x": "smooth", "z": "linear"}}, ["a", "b", "c"]),
    "ordinal": ({"type": "ordinal"}, [1, 2, 3, 4]),
    "count": ({"type": "count"}, [1, 5]),
    "proportion": (
        {"type": "proportion", "priors": {"inverse_precision": {"mean": 0.05, "sd": 0.4}}},
        [0, 0.4, 0.5, 0.6, 1],
    ),
    "continuous": ({"type": "continuous"}, [-1, 1]),
    "positive": ({"type": "positive", "noise": "gamma", "priors": {"cv": {"sd": 0.5}}}, [0, 1, 2, 3]),
    "duration, weibull": (
        {
            "type": "duration",
            "noise": "weibull",
            "censored": "open",
            "priors": {"inverse_shape": {"sd": 0.5}},
        },
        [1, 2],
    ),
    "duration, lognormal": (
        {"type": "duration", "noise": "lognormal", "censored": "open", "priors": {"log_sd": {"sd": 0.5}}},
        [1, 2],
    ),
}
# Tighter than the defaults, under which some data sets would lie beyond what floats can hold
PRIORS = {"intercept": {"sd": 0.5}, "x": {"sd": 0.3}, "z": {"sd": 0.5}, "g": {"sd": 0.4}}


def run(case: tuple[str, int]) -> dict[str, int | str]:
    kind, seed = case
    (declaration, cells), rng = FAMILIES[kind], np.random.default_rng([seed, list(FAMILIES).index(kind)])
    outcome = {"parents": ["x", "z", "g"], "shapes": {"z": "diminishing"}} | declaration
    outcome["priors"] = PRIORS | declaration.get("priors", {})
    nodes = {"x": {"type": "continuous"}, "z": {"type": "continuous"}, "g": {"type": "group"}, "y": outcome}
    table = {
        "x": rng.uniform(-1, 1, ROWS),
        "z": rng.uniform(size=ROWS),
        "g": np.arange(ROWS) % 8,
        "y": np.resize(cells, ROWS),
    }
    data = encode(Graph.parse({"nodes": nodes}, kind), pd.DataFrame(table).assign(open=False), "UTC")
    mechanism = Mechanism.build("y", data)
    mechanism = replace(
        mechanism, terms=tuple(replace(t, sd=t.sd / 4) if t.name == "g means" else t for t in mechanism.terms)
    )

    truth, family = prior_draws(mechanism, data.groups, 1, rng), mechanism.family
    y = family.draw(rng.random((family.noise_size, 1, ROWS)), *mechanism.predict(data.values, truth))[0]
    if "censored" in declaration:
        data, y = replace(data, censored={"y": 1.0 * (y > LAST_SEEN)}), np.minimum(y, LAST_SEEN)
    with ThreadPoolExecutor(1) as executor:
        sampled = sample_node(
            mechanism,
            replace(data, values=data.values | {"y": y}),
            2000,
            np.random.SeedSequence(seed),
            executor,
            lambda _: None,
        )
    thinned = {name: draws[::20][: RANKS - 1].reshape(RANKS - 1, -1) for name, draws in sampled.draws.items()}
    ranks = {name: int((draws[:, 0] < truth[name].flat[0]).sum()) for name, draws in thinned.items()}
    return {"family": kind, "failed": int(bool(sampled.health.faults))} | ranks


def least_tail(ranks: np.ndarray) -> np.ndarray:
    """How far the ECDF strays, as its smallest pointwise binomial tail. Ranks lie along the last axis."""
    edges, count = np.arange(1, RANKS), ranks.shape[-1]
    below = (ranks[..., None] < edges).sum(axis=-2)
    tails = np.minimum(
        stats.binom.cdf(below, count, edges / RANKS), stats.binom.sf(below - 1, count, edges / RANKS)
    )
    return tails.min(axis=-1)


def main() -> None:
    runs = seeds(__doc__, 100)
    table = pd.DataFrame(each(run, [(kind, seed) for kind in FAMILIES for seed in runs], echo=False))
    uniform = least_tail(np.random.default_rng(0).integers(RANKS, size=(20_000, len(runs))))
    for kind, own in table.groupby("family", sort=False):
        ranks = own.drop(columns=["family", "failed"]).dropna(axis=1)
        p_values = pd.Series(
            [(uniform <= least_tail(ranks[name].to_numpy())).mean() for name in ranks], ranks.columns
        )
        # The band is simultaneous over the ECDF's points and over the family's parameters.
        inside = "inside" if p_values.min() > 0.05 / len(p_values) else "OUTSIDE"
        print(
            f"{kind}: {len(p_values)} parameters {inside} the 95% band; least p {p_values.min():.4f} "
            f"({p_values.idxmin()}); {own.failed.sum()} of {len(own)} fits failed their checks"
        )


if __name__ == "__main__":
    main()
