"""Processor time and peak memory of backfill, for growing numbers of chat messages."""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from doable.backfill.run import backfill
from doable.data.workspace import Workspace

SMALL_CHAT = 1000
TEXTS = (
    "ok",
    "Are you coming tonight?",
    "<Media omitted>",
    "Running late,\nstart without me",
    "see you there",
)


def write_chat(folder: Path, name: str, count: int, random: Random) -> None:
    moment = datetime(2015, 1, 13)
    with (folder / f"WhatsApp Chat with {name}.txt").open("w", encoding="utf-8") as file:
        for _ in range(count):
            moment += timedelta(minutes=random.choice((0, 0, 1, 2, 5, 30)))
            file.write(f"{moment:%d/%m/%Y, %H:%M} - {random.choice(('Ada', name))}: {random.choice(TEXTS)}\n")


def measure(messages: int) -> tuple[int, float, float]:
    """Half the messages are one chat and half are many, so work that is quadratic in either shows."""
    with TemporaryDirectory() as scratch:
        folder, random = Path(scratch, "chats"), Random(0)
        folder.mkdir()
        small = messages // 2 // SMALL_CHAT
        for number, count in enumerate([messages - small * SMALL_CHAT, *[SMALL_CHAT] * small]):
            write_chat(folder, f"Contact {number}", count, random)
        workspace = Workspace(Path(scratch, "workspace")).create()
        start = time.process_time()
        result = backfill(workspace, [folder], me=["Ada"], timezone="UTC", until="2025-01-01")
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return result.added, seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    sizes = sorted(parser.parse_args().sizes)
    print(f"{'messages':>10} {'events':>9} {'seconds':>8} {'µs each':>8} {'peak MB':>8}")
    costs = []
    for size in sizes:
        with ProcessPoolExecutor(1) as fresh:  # a process's peak memory never falls
            events, seconds, peak = fresh.submit(measure, size).result()
        costs.append(seconds / size)
        print(f"{size:>10,} {events:>9,} {seconds:>8.1f} {costs[-1] * 1e6:>8.1f} {peak:>8.0f}", flush=True)
    print(f"A message costs {costs[-1] / costs[0]:.2f} times as much at the largest size. Linear is 1.")


if __name__ == "__main__":
    main()
