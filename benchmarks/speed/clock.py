"""A whole process's wall time and memory, and a call's."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from threading import Event, Thread
from typing import Any

import psutil

DOABLE = Path(sys.executable).with_name("doable")


@dataclass(frozen=True)
class Timed:
    started: float
    seconds: float
    gigabytes: float
    """The most that the process and its children held together, with shared pages counted once."""
    printed: str

    @property
    def json(self) -> Any:
        return json.loads(self.printed)


def process(*line: object) -> Timed:
    started, ended, sizes = time.time(), Event(), [0]
    running = psutil.Popen([str(part) for part in line], stdout=subprocess.PIPE, text=True)

    def watch() -> None:
        while not ended.wait(1):
            with suppress(psutil.Error):
                sizes.append(sum(p.memory_full_info().pss for p in (running, *running.children(True))))

    Thread(target=watch, daemon=True).start()
    printed, _ = running.communicate()
    ended.set()
    if running.returncode not in (0, 10, 11):
        raise subprocess.CalledProcessError(running.returncode, running.args)
    return Timed(started, time.time() - started, max(sizes) / 1e9, printed)


def command(workspace: Path, *arguments: object) -> Timed:
    return process(DOABLE, *arguments, "--json", "--workspace", workspace)


def typical(call: Callable[[], object], repeats: int = 5) -> float:
    """The median seconds of a call, after a first one that warms the caches."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times[1:])
