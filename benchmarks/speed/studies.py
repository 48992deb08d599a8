"""`study run` on tables of 58 covariates, of which a few confound."""

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from benchmarks.harness import scratch
from benchmarks.speed.clock import command
from benchmarks.speed.growth import show


def table(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    x = np.column_stack([rng.normal(size=(rows, 29)), rng.poisson(0.7, size=(rows, 29))])
    t = rng.random(rows) < expit(0.6 * x[:, 0] - 0.5 * (x[:, 30] > 0) + 0.3 * x[:, 1] * x[:, 2])
    y = x[:, 0] ** 2 + x[:, 1] * x[:, 2] + x[:, 30] + t * (1 + (x[:, 3] > 0)) + rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(t=t, y=y)


def main(seed: int) -> None:
    for rows in (5000, 5000, 50_000, 500_000):
        with scratch() as bench:
            root = bench.workspace.root
            table(rows, np.random.default_rng(seed)).to_parquet(root / "table.parquet")
            spec = root / "spec.yaml"
            spec.write_text(yaml.safe_dump({"data_path": "table.parquet", "treatment": "t", "outcome": "y"}))
            show(
                f"study run, {rows:,} rows", command(root, "study", "run", spec, "--output-dir", root / "out")
            )
