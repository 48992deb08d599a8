"""Ctrl-C for the commands that sample."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """By the time the interrupt gets here the worker processes are dead. An ordinary exit would still wait
    for any thread that is sampling or compiling."""
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. The last good fit stays in use.", file=sys.stderr, flush=True)
        os._exit(INTERRUPTED)
