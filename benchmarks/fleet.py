"""`refit` after 1% new events against a fit from nothing, and on one Dask worker against two."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from doable import Workbench
from doable.models.sampling.workers import ONE_THREAD
from doable.simulation.mailbox import simulate_mailbox

DOABLE = [sys.executable, "-c", "from doable.cli import main; main()"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def cluster(workers: int, folder: Path) -> Iterator[tuple[str, list[subprocess.Popen]]]:
    """A Dask scheduler and its workers as processes on loopback. Yields its address, and the workers."""
    from distributed import Client

    file = folder / f"scheduler-{workers}.json"
    with ExitStack() as stack:

        def start(role: str, *options: str) -> subprocess.Popen:
            command = [sys.executable, "-m", "dask", role, *LOOPBACK, "--scheduler-file", file, *options]
            process = subprocess.Popen(command, env=os.environ | ONE_THREAD, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        options = ("--no-nanny", "--nthreads", "1", "--local-directory", str(folder))
        started = [start("worker", *options) for _ in range(workers)]
        with Client(scheduler_file=str(file), timeout=120, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
            address = client.scheduler.address
        yield address, started


def timed(*arguments: object) -> tuple[float, dict]:
    start = time.perf_counter()
    output = subprocess.check_output([*DOABLE, *map(str, arguments), "--json"])
    return time.perf_counter() - start, json.loads(output)


def mailbox(root: Path, mails: int, seed: int, share: float = 1) -> Workbench:
    """A workspace that has read a simulated mailbox, as far as this share of its mails."""
    bench, export = Workbench(root), root.with_suffix(".mbox")
    bench.init()
    truth = simulate_mailbox(export, mails, seed)
    until = sorted(mail.time for mail in truth.sent)[int(share * mails)] if share < 1 else None
    bench.backfill(export, me=truth.me, timezone=truth.timezone, until=until)
    return bench


def one_percent(folder: Path, mails: int, seed: int) -> None:
    bench = mailbox(folder / f"mail-{seed}", mails, seed, share=0.99)
    root = bench.workspace.root
    from_nothing, _ = timed("fit", "email", "--workspace", root)
    found = bench.backfill(root.with_suffix(".mbox"))
    seconds, done = timed("refit", root)
    idle, _ = timed("refit", root)
    email = done["workspaces"][0]["domains"][0]
    print(
        f"{found.added} added and {found.updated} updated of {mails:,}: fit {from_nothing:.1f} s, "
        f"refit {seconds:.1f} s ({from_nothing / seconds:.1f}x), with nothing new {idle:.1f} s. "
        f"Kept {len(email['kept'])} nodes, and sampled {email['sampled'] or 'none'}.",
        flush=True,
    )


def many(folder: Path, count: int, mails: int, seed: int) -> None:
    """Each workspace has a mailbox of its own and no fit. The time includes the workers' imports."""
    (folder / "fresh").mkdir()
    for place in range(count):
        mailbox(folder / "fresh" / str(place), mails, seed + place)
    seconds = {}
    for workers in (1, 2):
        copies = shutil.copytree(folder / "fresh", folder / f"on-{workers}")
        with cluster(workers, folder) as (address, _):
            roots = (copies / str(place) for place in range(count))
            seconds[workers], done = timed("refit", *roots, "--scheduler", address, "--seed", seed)
        states = Counter(each["domains"][0]["state"] for each in done["workspaces"])
        print(
            f"{count} workspaces on {workers} workers: {seconds[workers]:.1f} s, {dict(states)}", flush=True
        )
    print(f"Two workers are {seconds[1] / seconds[2]:.2f}x as fast as one.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mails", type=int, default=20_000, help="for the 1%% refit")
    parser.add_argument("--count", type=int, default=3, help="how many such mailboxes")
    parser.add_argument("--workspaces", type=int, default=50)
    parser.add_argument("--workspace-mails", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for seed in range(given.first_seed, given.first_seed + given.count):
            one_percent(Path(scratch), given.mails, seed)
        if given.workspaces:
            many(Path(scratch), given.workspaces, given.workspace_mails, given.first_seed)
