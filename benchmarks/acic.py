"""Error and coverage of studies with default settings on the ACIC 2016 competition's data.

    python -m benchmarks.acic FOLDER [--replicates 1 2 3] [--output acic.csv]

FOLDER holds `x.csv.gz`, the covariates, and `replicate_N.parquet` with the columns `setting`, `z`, `y` and
`effect`. Each set's row is saved as it comes, and a set that the output already has is not run again.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import loky
import numpy as np
import pandas as pd

from doable.models.sampling.workers import ONE_THREAD
from doable.studies.analysis import analyse

ESTIMANDS = ("att", "ate", "ato")
FIGURES = ("error", "covered", "width", "verdict")


def run(folder: Path, case: tuple[int, int]) -> dict[str, object]:
    replicate, setting = case
    drawn = pd.read_parquet(folder / f"replicate_{replicate}.parquet", filters=[("setting", "==", setting)])
    table = pd.read_csv(folder / "x.csv.gz").assign(z=drawn.z.to_numpy(), y=drawn.y.to_numpy())
    start = time.process_time()
    analysis = analyse(table, treatment="z", outcome="y")
    row = {"replicate": replicate, "setting": setting, "cpu_seconds": time.process_time() - start}
    verdicts = analysis.judge().estimands
    for name in ESTIMANDS:
        found, truth = analysis.estimands[name], drawn.effect.to_numpy()[analysis.rows[name]].mean()
        row |= {
            f"{name}_error": found.estimate - truth,
            f"{name}_covered": found.ci_lower <= truth <= found.ci_upper,
            f"{name}_width": found.ci_upper - found.ci_lower,
            f"{name}_verdict": verdicts[name].verdict,
        }
    return row


def report(sets: pd.DataFrame) -> None:
    long = pd.concat(
        sets[["replicate", "setting"]].assign(estimand=name, **{f: sets[f"{name}_{f}"] for f in FIGURES})
        for name in ESTIMANDS
    )
    for keys in (["estimand"], ["estimand", "replicate"], ["estimand", "verdict"]):
        table = long.groupby(keys).agg(
            sets=("error", "size"),
            rmse=("error", lambda errors: np.sqrt((errors**2).mean())),
            covered=("covered", "mean"),
            width=("width", "mean"),
        )
        print(table.round(4).to_string(), end="\n\n")
    worst = long.sort_values("error", key=abs, ascending=False).groupby("estimand").head(5)
    print(worst.sort_values("estimand", kind="stable").round(3).to_string(index=False), end="\n\n")
    print(
        f"CPU seconds for one analysis: mean {sets.cpu_seconds.mean():.1f}, most {sets.cpu_seconds.max():.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--replicates", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--output", type=Path, default=Path("acic.csv"))
    arguments = parser.parse_args()
    folder, output = arguments.folder, arguments.output
    done = set(pd.read_csv(output).set_index(["replicate", "setting"]).index) if output.exists() else set()
    cases = [
        (replicate, setting)
        for replicate in arguments.replicates
        for setting in pd.read_parquet(folder / f"replicate_{replicate}.parquet").setting.unique().tolist()
        if (replicate, setting) not in done
    ]
    for row in loky.get_reusable_executor(env=ONE_THREAD).map(partial(run, folder), cases):
        pd.DataFrame([row]).to_csv(output, mode="a", header=not output.exists(), index=False)
        print(f"replicate {row['replicate']}, setting {row['setting']}", flush=True)
    sets = pd.read_csv(output)
    report(sets[sets.replicate.isin(arguments.replicates)])


if __name__ == "__main__":
    main()
