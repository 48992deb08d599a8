"""Coverage of effects, and the share of fits that pass their checks, on random graphs."""

import time

import numpy as np
import pandas as pd

from benchmarks.harness import each, scratch, seeds
from benchmarks.random_graphs import draw_case
from doable import FitError


def run(seed: int) -> dict:
    case, start = draw_case(seed), time.perf_counter()
    with scratch(case.graph) as bench:
        try:
            fitted = bench.fit("case", case.table, seed=seed, workers=1)
        except FitError as error:
            return {"seed": seed, "failure": str(error), "effects": []}
        seconds, effects = time.perf_counter() - start, []
        for q in case.questions:
            estimate = bench.effect("case", q.treatment, q.outcome, [q.value, q.versus]).effects[0].estimate
            effects.append(
                {
                    "type": q.outcome_type,
                    "covered": estimate.lower <= q.truth <= estimate.upper,
                    "z": round((estimate.mean - q.truth) / estimate.sd, 2),
                    "groups": any(node["type"] == "group" for node in case.graph["nodes"].values()),
                    "missing": bool(fitted.missing),
                }
            )
    return {
        "seed": seed,
        "nodes": len(fitted.nodes),
        "fit": round(seconds, 1),
        "queries": round(time.perf_counter() - start - seconds, 1),
        "retuned": {name: health.rounds for name, health in fitted.nodes.items() if health.rounds > 1},
        "effects": effects,
    }


def main() -> None:
    cases = each(run, seeds(__doc__, 200))
    passed = [case for case in cases if "failure" not in case]
    effects = pd.DataFrame([effect for case in cases for effect in case["effects"]])
    print(f"fits that passed their checks: {len(passed)} of {len(cases)}")
    print(f"95% intervals that cover: {effects.covered.mean():.1%} of {len(effects)}")
    print(f"error in posterior sds: mean {effects.z.mean():+.2f}, sd {effects.z.std():.2f}")
    print(f"median seconds for a fit on one core: {np.median([case['fit'] for case in passed]):.1f}")
    for key in ("type", "groups", "missing"):
        print(effects.groupby(key).covered.agg(["mean", "size"]).round(3))


if __name__ == "__main__":
    main()
