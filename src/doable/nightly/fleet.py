"""One job for each of many workspaces: on local processes or on a Dask cluster, through one interface."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from pathlib import Path

import loky

from doable.errors import InputError
from doable.models.sampling.workers import MOST_WORKERS, ONE_THREAD

CONNECT_SECONDS = 30


def run_each[R](
    job: Callable[[Path], R], roots: Sequence[Path], *, scheduler: str | None, workers: int | None
) -> list[R | BaseException]:
    """Each job's result, or what killed it. A job may be run twice, and must do no harm then."""
    count = min(workers or min(loky.cpu_count(), MOST_WORKERS), len(roots))
    with _cluster(scheduler) if scheduler else _processes(count) as executor:
        futures = [executor.submit(job, root) for root in roots]
        ends = [future.exception() or future.result() for future in futures]
    if len(roots) == 1:
        return ends
    # Dask reruns a dead worker's jobs by itself. A local pool fails them all, so each gets a turn alone.
    return [
        run_each(job, [root], scheduler=None, workers=1)[0] if isinstance(end, BrokenExecutor) else end
        for root, end in zip(roots, ends, strict=True)
    ]


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    processes = loky.ProcessPoolExecutor(
        count, env=ONE_THREAD, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield processes
    finally:
        processes.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it with `pip install ".[dask]"`.') from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Give its address as tcp://HOST:PORT."
        ) from None
    with client:  # closing it cancels the jobs that have not begun
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {address} has no workers. Start one with `dask worker {address}`."
            ) from None
        yield client.get_executor(pure=False)
