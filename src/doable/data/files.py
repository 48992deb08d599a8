"""Writing files so that a crash leaves the old content or the new, never a mixture."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from doable.errors import InputError

DRAFT = ".draft"
"""How the name of an unfinished file begins."""


def write_new(path: Path, content: bytes) -> None:
    with suppress(FileExistsError), path.open("xb") as file:
        file.write(content)


def replace_text(path: Path, text: str) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=DRAFT) as folder:
        draft = Path(folder) / path.name
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        move(draft, path)


def move(draft: Path, path: Path) -> None:
    """When this returns, the new name outlasts a power cut."""
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Explains a failed write."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot write to {place}: {cause}. Check space and permissions.") from None
