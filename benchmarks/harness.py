"""What the benchmarks share: a scratch workbench, and one process for each core."""

import argparse
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import loky
import yaml

from doable import Workbench
from doable.models.sampling.workers import ONE_THREAD


@contextmanager
def scratch(graph: dict[str, Any] | None = None) -> Iterator[Workbench]:
    """An empty workspace, with the graph as the domain `case`."""
    with TemporaryDirectory() as folder:
        bench = Workbench(folder)
        bench.init()
        if graph:
            (bench.workspace.root / "graphs" / "case.yaml").write_text(yaml.safe_dump(graph, sort_keys=False))
        yield bench


def seeds(description: str | None, count: int) -> range:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--count", type=int, default=count)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    return range(arguments.first_seed, arguments.first_seed + arguments.count)


def each[T, R](run: Callable[[T], R], cases: Iterable[T], *, echo: bool = True) -> list[R]:
    """Run the cases side by side, showing each result on stderr as it comes."""
    start, results = time.perf_counter(), []
    for result in loky.get_reusable_executor(env=ONE_THREAD).map(run, cases):
        results.append(result)
        if echo:
            print(result, file=sys.stderr, flush=True)
    print(f"{len(results)} cases in {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return results
