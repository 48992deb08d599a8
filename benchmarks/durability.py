"""Kill `backfill`, `record` and `refit` at random moments, or fill the disk under them. The workspace must
then open, verify, answer from the last good fit and hold every acknowledged write, and a second try must
finish the work.

Each try is a fork of this process, so it pays for no imports. Two kills in three are aimed at a write.
"""

import argparse
import json
import os
import random
import resource
import shutil
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from doable import DoableError, Workbench
from doable.decisions.audit import AuditTrail
from doable.models.versions import Version
from doable.nightly.history import History
from doable.nightly.promotion import FITS_KEPT
from doable.simulation.mailbox import simulate_mailbox

GRAPH = {
    "nodes": {
        "who": {"type": "group"},
        "t": {"type": "binary", "knob": True},
        "y": {"type": "continuous", "parents": ["who", "t"]},
    },
    "utility": {"y": 1},
}
MAILS = 60
REFUSED = 2

type Operation = Callable[[Workbench, Path], Iterator[list[str]]]
"""Takes the mailbox, and yields the ids of the events that it has acknowledged."""


def backfill(bench: Workbench, mailbox: Path) -> Iterator[list[str]]:
    bench.backfill(mailbox)
    yield [event.id for event in bench.workspace.log.events("email")]


def record(bench: Workbench, mailbox: Path) -> Iterator[list[str]]:
    for place in range(4):
        yield [bench.record("g", action="a", values={"who": f"p{place}", "t": True}).id]


def refit(bench: Workbench, mailbox: Path) -> Iterator[list[str]]:
    """It reads a source, samples one node, keeps the other, promotes and prunes."""
    (done,) = bench.refit(domains="g", seed=0, workers=1).workspaces
    if done.exit_code:
        raise (DoableError if done.exit_code == REFUSED else RuntimeError)(done)
    yield [event.id for event in bench.workspace.log.events("email")]


OPERATIONS = (backfill, record, refit)


class Trials:
    def __init__(self, folder: Path, seed: int) -> None:
        self.random, self.folder, self.mailbox = random.Random(seed), folder, folder / "mail.mbox"
        self.bench = bench = Workbench(folder / "first")
        bench.init()
        config, graph = bench.workspace.config_path, bench.workspace.root / "graphs" / "g.yaml"
        me = simulate_mailbox(self.mailbox, MAILS, seed).me
        config.write_text(yaml.safe_dump({"me": me, "sources": [{"paths": [str(self.mailbox)]}]}))
        graph.write_text(yaml.safe_dump(GRAPH))
        self._log(300)
        bench.fit("g", seed=0, workers=1)
        source = config.read_text()
        config.write_text(yaml.safe_dump({"me": me}))
        for _ in range(FITS_KEPT - 1):  # so that the next fit prunes one
            self._log(1)
            bench.refit(domains="g", seed=0, workers=1)
        self._log(1)
        config.write_text(source)
        graph.write_text(
            graph.read_text().replace("knob: true", "knob: true\n    priors: {intercept: {sd: 2}}")
        )
        self.events, self.answer = bench.workspace.log.events(), _answer(bench)
        self.fit = Version.current(bench.workspace.estimates("g")).reference
        self.lengths = {operation: self._measure(operation) for operation in OPERATIONS}

    def kill(self, operation: Operation, *, aimed: bool) -> str:
        """Tries until the kill comes before the end."""
        seconds, steps = self.lengths[operation]
        while True:
            bench, step = self._copy(self.folder), self.random.randrange(steps)
            prepare = (lambda step=step: _on_each_step(_dying_at(step))) if aimed else lambda: None
            after = None if aimed else self.random.uniform(0, seconds)
            code, acknowledged = self._fork(operation, bench, prepare, after)
            assert code in (0, -signal.SIGKILL), code
            if code:
                return self._check(operation, bench, acknowledged)

    def fill(self, operation: Operation, disk: Path | None) -> str:
        """On a small file system, which is filled, or else under a limit on the size of files."""
        bench, room = self._copy(disk or self.folder), int(2 ** self.random.uniform(8, 21))
        ballast = bench.workspace.root.with_name("ballast")

        def prepare() -> None:
            if disk:
                ballast.write_bytes(bytes(max(shutil.disk_usage(disk).free - room, 0)))
            else:
                resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        code, acknowledged = self._fork(operation, bench, prepare)
        ballast.unlink(missing_ok=True)
        assert code in (0, REFUSED), f"{operation.__name__} with {room} bytes ended with {code}"
        return f"{'refused' if code else 'had room'}, {self._check(operation, bench, acknowledged)}"

    def _check(self, operation: Operation, bench: Workbench, acknowledged: list[str]) -> str:
        workspace, folder = bench.workspace, bench.workspace.estimates("g")
        bench.status()
        bench.audit_verify()
        events, current = workspace.log.events(), Version.current(folder)
        assert set(acknowledged) <= {event.id for event in events}
        assert self.events == [event for event in events if event.domain == "g" and event.settled]
        entries = AuditTrail(workspace.audit_path).entries()
        assert current.reference in [entry.body["posterior"] for entry in entries if entry.kind == "fit"]
        is_old = current.reference == self.fit
        assert not (is_old and operation is refit and acknowledged)
        assert abs(_answer(bench) - self.answer) <= (0 if is_old else 0.05)

        list(operation(bench, self.mailbox))
        bench.audit_verify()
        assert len(workspace.log.events("email")) == (0 if operation is record else MAILS)
        assert History.read(folder).in_use == Version.current(folder).path.name
        return "old fit" if is_old else "new fit"

    def _fork(
        self, operation: Operation, bench: Workbench, prepare: Callable[[], None], after: float | None = None
    ) -> tuple[int, list[str]]:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            code = 1
            try:
                prepare()
                for ids in operation(bench, self.mailbox):
                    os.write(writing, "".join(f"{id}\n" for id in ids).encode())
                code = 0
            except DoableError:
                code = REFUSED
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(code)
        os.close(writing)
        if after is not None:
            time.sleep(after)
            os.kill(child, signal.SIGKILL)
        with os.fdopen(reading) as pipe:
            acknowledged = pipe.read().split()
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), acknowledged

    def _measure(self, operation: Operation) -> tuple[float, int]:
        """Its seconds and its writing steps, once warm."""
        list(operation(self._copy(self.folder), self.mailbox))
        bench, tally = self._copy(self.folder), self.folder / "steps"
        with tally.open("wb", buffering=0) as file:
            start = time.perf_counter()
            code, _ = self._fork(operation, bench, lambda: _on_each_step(lambda: file.write(b".")))
        assert code == 0
        return time.perf_counter() - start, tally.stat().st_size

    def _copy(self, place: Path) -> Workbench:
        shutil.rmtree(place / "trial", ignore_errors=True)
        return Workbench(shutil.copytree(self.bench.workspace.root, place / "trial"))

    def _log(self, events: int) -> None:
        with self.bench.workspace.log.path.open("a") as file:
            for _ in range(events):
                who, t = self.random.randrange(10), self.random.random() < 0.5
                event = {"action": "a", "domain": "g", "time": "2025-01-26T10:00:00Z"}
                event["context"] = {"who": f"p{who}", "t": t}
                print(json.dumps(event | {"post_state": {"y": self.random.gauss(who / 5 + t, 1)}}), file=file)


def _answer(bench: Workbench) -> float:
    return bench.predict("g", "y", do={"t": True}).estimate.mean


def _on_each_step(act: Callable[[], object]) -> None:
    """Just before a file is opened for writing, synced, renamed or removed, and just after a sync."""
    sync = os.fsync

    def hook(event: str, arguments: tuple) -> None:
        writes = (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and ".lock" not in str(arguments[0])
        )
        if writes or event in ("os.rename", "os.remove", "os.truncate"):
            act()

    sys.addaudithook(hook)
    os.fsync = lambda file: (act(), sync(file), act())


def _dying_at(step: int) -> Callable[[], object]:
    steps = count()
    return lambda: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--fills", type=int, default=30)
    parser.add_argument("--disk", type=Path, help="a folder on an empty file system of 16 to 64 MB")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.disk and shutil.disk_usage(given.disk).total > 2**26:
        parser.error("--disk is filled to the brim, so it must be a file system of 64 MB at most.")
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # its pools are idle at each fork
    ends = Counter[str]()
    with TemporaryDirectory() as scratch:
        trials = Trials(Path(scratch), given.seed)
        for place, operation in zip(range(given.kills + given.fills), cycle((*OPERATIONS, refit))):
            if place < given.kills:
                end = f"killed {operation.__name__}: {trials.kill(operation, aimed=place % 3 > 0)}"
            else:
                end = f"full disk, {operation.__name__}: {trials.fill(operation, given.disk)}"
            ends[end] += 1
            print(place + 1, end, file=sys.stderr, flush=True)
    print(*(f"{number:3} {end}" for end, number in sorted(ends.items())), "All held.", sep="\n")
