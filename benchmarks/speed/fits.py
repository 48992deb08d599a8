"""`fit` against plain PyMC, in least bulk ESS for each second of the whole process, with warm caches."""

import sys
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import yaml
from arviz_stats.base import array_stats

from benchmarks.harness import scratch
from benchmarks.speed.clock import Timed, command, process
from doable import Workbench
from doable.graph.schema import Graph
from doable.models.families import families as types
from doable.simulation.tables import simulate_table

DOMAINS = ("email", "calendar", "messaging", "tasks")


def least_bulk_ess(tree: xr.DataTree, names: Iterable[str]) -> float:
    draws = (tree["posterior"][name].transpose(..., "chain", "draw").values for name in names)
    return min(float(np.min(array_stats.ess(each))) for each in draws)


def built_in(domain: str) -> dict[str, Any]:
    return yaml.safe_load((files("doable_assets") / "models" / f"{domain}.yaml").read_text())


def fit(bench: Workbench, graph: dict[str, Any], rows: int, groups: int, seed: int) -> Timed:
    """On a table drawn from the graph, optional nodes included."""
    table, path = (
        simulate_table(Graph.parse(graph, "case"), rows, np.random.default_rng(seed), groups)[0],
        bench.workspace.root / "table.parquet",
    )
    table.to_parquet(path)
    return command(bench.workspace.root, "fit", "case", "--data", path, "--seed", seed)


def compare(label: str, graph: dict[str, Any], rows: int, groups: int, seed: int) -> None:
    with scratch(graph) as bench:
        fit(bench, graph, rows, groups, seed)
        ours = fit(bench, graph, rows, groups, seed)
        path = Path(ours.json["posterior"])
        process(sys.executable, "-m", "benchmarks.speed.plain", path, "--warm")
        theirs = process(sys.executable, "-m", "benchmarks.speed.plain", path)
        with xr.open_datatree(path) as tree:
            ess = least_bulk_ess(tree, tree["posterior"].data_vars)
    seconds = theirs.json["ended"] - theirs.started
    ratio = (ess / ours.seconds) / (theirs.json["ess"] / seconds)
    print(
        f"{label:12}{rows:7,} rows: ESS {ess:5.0f} in {ours.seconds:5.1f} s, against "
        f"{theirs.json['ess']:5.0f} in {seconds:6.1f} s: {ratio:.1f}x",
        flush=True,
    )


def small(seed: int) -> None:
    for domain in DOMAINS:
        compare(domain, built_in(domain), 2000, 100, seed)


def usual(seed: int) -> None:
    for domain in DOMAINS:
        compare(domain, built_in(domain), 20_000, 1000, seed)


def families(seed: int) -> None:
    roots = {"g": {"type": "group"}, "x": {"type": "continuous"}, "t": {"type": "binary"}}
    for kind in types():
        outcome = {"type": kind, "parents": list(roots), "varying": ["t"]}
        compare(kind, {"nodes": roots | {"y": outcome}}, 2000, 100, seed)
