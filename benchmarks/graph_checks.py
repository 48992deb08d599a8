"""How often `check` flags a true graph, and how often it finds a dropped edge, at 2,000 rows.

The graphs have five nodes of mixed types, half of them with a group. The dropped edge moves its child's
predictor by 0.3 for each standard deviation of the parent.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import each, scratch, seeds

ROWS, NODES, MODERATE = 2000, 5, 0.3
DRAWS = {
    "continuous": lambda rng, eta: eta + rng.normal(size=ROWS),
    "binary": lambda rng, eta: (rng.random(ROWS) < expit(eta)) * 1,
    "ordinal": lambda rng, eta: np.digitize(eta + rng.logistic(size=ROWS), [-1, 0, 1.5]),
    "count": lambda rng, eta: rng.poisson(np.exp(0.7 + eta / 2) * rng.gamma(4, 1 / 4, ROWS)),
    "positive": lambda rng, eta: np.exp(eta / 2) * rng.gamma(3, 1, ROWS),
}


def run(seed: int) -> dict[str, bool]:
    rng, grouped = np.random.default_rng(seed), seed % 2
    table, nodes = ({"g": rng.integers(50, size=ROWS)}, {"g": {"type": "group"}}) if grouped else ({}, {})
    names, warmth = [f"n{i}" for i in range(NODES)], rng.normal(size=50)
    dropped = tuple(names[i] for i in sorted(rng.choice(NODES, 2, replace=False)))
    for place, name in enumerate(names):
        parents = [other for other in names[:place] if rng.random() < 0.35 or (other, name) == dropped]
        eta = np.zeros(ROWS)
        for parent in parents:
            weight = MODERATE if (parent, name) == dropped else rng.uniform(0.2, 0.7)
            eta += (
                rng.choice([-1, 1])
                * weight
                * np.clip((table[parent] - table[parent].mean()) / table[parent].std(), -4, 4)
            )
        if grouped and rng.random() < 0.5:
            parents, eta = [*parents, "g"], eta + (0.5 * warmth + rng.normal(0, 0.3, 50))[table["g"]]
        kind = str(rng.choice(list(DRAWS)))
        nodes[name], table[name] = {"type": kind, "parents": parents}, DRAWS[kind](rng, eta)
    parent, child = dropped
    lacking = nodes | {child: nodes[child] | {"parents": [p for p in nodes[child]["parents"] if p != parent]}}
    checks = []
    for graph in (nodes, lacking):
        with scratch({"nodes": graph}) as bench:
            bench.fit("case", pd.DataFrame(table), seed=seed, workers=1)
            checks.append(bench.check("case"))
    named = [{test.node, *test.others} == set(dropped) for test in checks[1].violations]
    return {
        "true graph flagged": checks[0].verdict != "consistent",
        "dropped edge found": any(named),
        "and named first": any(named[:1]),
    }


def main() -> None:
    print(pd.DataFrame(each(run, seeds(__doc__, 100))).agg(["sum", "size"]).T)


if __name__ == "__main__":
    main()
