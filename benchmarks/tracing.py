"""Whether `trace` blames a planted cause, and whether its chances of prevention come true."""

import time

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import each, scratch, seeds

ROWS, UNITS, PLANTED = 3000, 20, 4.0


def planted(seed: int) -> list[bool]:
    """In a random graph of seven nodes, one node's noise is set 4 sds the wrong way. A unit counts if it
    fails, which one in twenty ordinary units does, and would not have failed without the plant."""
    rng, names = np.random.default_rng(seed), [f"n{i}" for i in range(7)]
    weights = np.tril(
        rng.uniform(0.4, 1, (7, 7)) * rng.choice([-1, 1], (7, 7)) * (rng.random((7, 7)) < 0.4), -1
    )
    weights[-1, :-1] += 0.7 * ~weights[:, :-1].any(axis=0)  # every node reaches the last
    total = np.linalg.inv(np.eye(7) - weights)
    table = pd.DataFrame(rng.normal(size=(ROWS, 7)) @ total.T, columns=names)
    limit = round(float(table.n6.quantile(0.95)), 2)
    nodes = {
        name: {"type": "continuous", "parents": [names[j] for j in np.flatnonzero(row)]}
        for name, row in zip(names, weights, strict=True)
    }
    hits: list[bool] = []
    with scratch({"nodes": nodes}) as bench:
        bench.fit("case", table, seed=seed, workers=1)
        while len(hits) < UNITS:
            cause, noise = rng.integers(7), rng.normal(size=7)
            broken = np.where(np.arange(7) == cause, PLANTED * np.sign(total[-1, cause]), noise)
            if total[-1] @ noise < limit < total[-1] @ broken:
                trace = bench.trace(
                    "case", want=f"n6<{limit}", observed=dict(zip(names, total @ broken, strict=True))
                )
                hits.append(trace.nodes[0].node == names[cause])
    return hits


def prevention(seed: int) -> list[dict]:
    """Two knobs, one of them acting through a mediator. Each listed fix is replayed on the unit's real noise,
    and its true chance is also worked out for a world that draws the outcome's noise afresh."""
    rng = np.random.default_rng(seed)
    slope_a, slope_b, slope_m = rng.uniform(0.7, 2, 3)
    x, (a, b), (noise_m, noise_y) = (
        rng.normal(size=ROWS),
        rng.integers(2, size=(2, ROWS)),
        rng.random((2, ROWS)),
    )

    def world(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        m = noise_m < expit(slope_b * b - 1)
        chance = expit(slope_a * a + slope_m * m + x - 1.5)
        return m, noise_y < chance, chance

    m, y, _ = world(a, b)
    table = pd.DataFrame({"x": x, "a": a, "b": b, "m": m, "y": y})
    knob, rows = {"type": "binary", "knob": True}, []
    nodes = {
        "x": {"type": "continuous"},
        "a": knob,
        "b": knob,
        "m": {"type": "binary", "parents": ["b"]},
        "y": {"type": "binary", "parents": ["x", "a", "m"]},
    }
    with scratch({"nodes": nodes}) as bench:
        bench.fit("case", table, seed=seed, workers=1)
        for i in np.flatnonzero(~y & (a + b < 2))[: 2 * UNITS]:
            for fix in bench.trace("case", want="y=true", observed=table.iloc[i].to_dict()).fixes:
                set_a, set_b = (np.full(ROWS, fix.do.get(name, own[i])) for name, own in (("a", a), ("b", b)))
                # Under independent noise, a mediator that is set anew forgets what it was.
                m_chance = expit(slope_b * set_b[i] - 1) if "b" in fix.do else m[i]
                chances = expit(slope_a * set_a[i] + slope_m * np.array([0, 1]) + x[i] - 1.5)
                afresh = chances @ [1 - m_chance, m_chance]
                rows.append(
                    {
                        "said": fix.probability.mean,
                        "prevented": world(set_a, set_b)[1][i],
                        "bounds hold": fix.bounds[0] <= afresh <= fix.bounds[1],
                        "widened bounds hold": fix.bounds_interval[0] <= afresh <= fix.bounds_interval[1],
                    }
                )
    return rows


def seconds_with_ten_knobs() -> float:
    rng = np.random.default_rng(0)
    table = {f"k{i}": rng.integers(4, size=ROWS) if i % 2 else rng.normal(size=ROWS) for i in range(10)}
    nodes = {
        name: {"type": "categorical" if i % 2 else "continuous", "knob": True} for i, name in enumerate(table)
    }
    knobs = list(table)
    table["m"] = rng.random(ROWS) < expit(table["k0"] + table["k1"] / 2)
    table["y"] = rng.random(ROWS) < expit(sum(table[name] for name in knobs[2:]) / 3 + table["m"] - 3)
    nodes |= {
        "m": {"type": "binary", "parents": knobs[:2]},
        "y": {"type": "binary", "parents": [*knobs[2:], "m"]},
    }
    with scratch({"nodes": nodes}) as bench:
        bench.fit("case", pd.DataFrame(table), seed=0)
        start = time.perf_counter()
        bench.trace("case", want="y=true", observed=dict.fromkeys(nodes, 0))
        return time.perf_counter() - start


def main() -> None:
    cases = seeds(__doc__, 20)
    hits = np.concatenate(each(planted, cases, echo=False))
    print(f"planted cause ranked first: {hits.sum()} of {len(hits)}")
    fixes = pd.DataFrame([row for rows in each(prevention, cases, echo=False) for row in rows])
    print(
        fixes.groupby(pd.qcut(fixes.said, 5))
        .agg(said=("said", "mean"), prevented=("prevented", "mean"), fixes=("said", "size"))
        .round(3)
    )
    print(fixes.mean().round(3), f"\nof {len(fixes)} fixes")
    print(f"a trace with ten knobs: {seconds_with_ten_knobs():.2f} s")


if __name__ == "__main__":
    main()
