"""Where sampling runs: in this process for a small table, or else in one process for each core."""

import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import loky
from threadpoolctl import threadpool_limits

SMALL = 10_000
"""In rows times nodes. Below it, starting processes takes longer than it saves."""
MOST_WORKERS = 8
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@contextmanager
def pool(cells: int, workers: int | None) -> Iterator[Executor]:
    workers = workers or (1 if cells < SMALL else min(loky.cpu_count(), MOST_WORKERS))
    if workers == 1:
        thread = ThreadPoolExecutor(1)
        try:
            with threadpool_limits(1):
                yield thread
        finally:
            thread.shutdown(wait=False, cancel_futures=True)
        return
    # The processes outlive the fit by a minute, so that a notebook's next fit starts at once.
    processes = loky.get_reusable_executor(
        workers, timeout=60, env=ONE_THREAD, initializer=_leave_interrupts_to_the_parent
    )
    try:
        yield processes
    except BaseException:
        processes.shutdown(kill_workers=True)
        raise


def _leave_interrupts_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
