"""A progress bar on a terminal, and silence elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

WHOLE = 1.05
"""The rest stands for the checks and for storing."""


@contextmanager
def progress_bar(
    description: str, *, at_first: str = "", hidden: bool = False
) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes each further share of the work that is done. Until its first call there
    is no share to show: only a spinner, the time, and what happens `at_first`."""
    if hidden or not (sys.stderr and sys.stderr.isatty()):
        yield lambda share: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(20),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(f"{description}: {at_first}" if at_first else description, total=None)
        yield lambda share: bar.update(task, description=description, total=WHOLE, advance=share)
