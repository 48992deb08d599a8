"""Ctrl-C for the commands that sample."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer

INTERRUPTED = 130
GRACE_SECONDS = 0.5


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """By the time the interrupt gets here the worker processes are dead. An ordinary exit tidies up after
    them, but would also wait for any thread that is sampling or compiling, so it gets only a moment."""
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. The last good fit stays in use.", file=sys.stderr, flush=True)
        deadline = Timer(GRACE_SECONDS, os._exit, [INTERRUPTED])
        deadline.daemon = True
        deadline.start()
        sys.exit(INTERRUPTED)
