"""The files of an export, wherever they lie: alone, in folders or in archives, which are read in place."""

import json
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from doable.errors import InputError

HEAD_BYTES = 65_536
MAX_WHOLE_BYTES = 1_000_000_000
"""Of a file that is read at once rather than streamed."""


@dataclass(frozen=True)
class Export:
    """One file."""

    path: PurePosixPath
    """As the user would name it. Inside an archive it runs on from the archive's own path."""
    size: int
    open: Callable[[], IO[bytes]] = field(repr=False)
    others: Mapping[str, "Export"] = field(repr=False)

    @cached_property
    def head(self) -> str:
        """The start of the file, for recognising it."""
        with self.open() as file:
            return file.read(HEAD_BYTES).decode("utf-8-sig", "replace")

    def text(self) -> str:
        if self.size > MAX_WHOLE_BYTES:
            raise InputError(
                f"{self} is larger than {MAX_WHOLE_BYTES:,} bytes, the limit. Export it in parts."
            )
        try:
            with self.open() as file:
                return file.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{self} is not UTF-8 text. Save it as UTF-8.") from None

    def json_documents(self) -> Iterator[Any]:
        """One, or several back to back, as JSON Lines and shell loops write them."""
        text, decoder, position = self.text(), json.JSONDecoder(), 0
        while start := _NOT_BLANK.search(text, position):
            try:
                document, position = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError) as error:
                fault = error if isinstance(error, ValueError) else "it nests too deeply"
                raise InputError(f"{self} is not valid JSON ({fault}). Export it again.") from None
            yield document

    def near(self, relative: str) -> "Export | None":
        """Another file of the same export, such as `../users.json`."""
        return self.others.get(posixpath.normpath(self.path.parent / relative))

    def __str__(self) -> str:
        return str(self.path)


_NOT_BLANK = re.compile(r"\S")


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def exports_in(path: Path, stack: ExitStack) -> list[Export]:
    """Archives stay open until the stack closes."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    found: dict[str, Export] = {}

    def add(name: str, size: int, open: Callable[[], IO[bytes]]) -> None:
        if not name.lower().endswith(".zip"):
            found[name] = Export(PurePosixPath(name), size, open, found)
            return
        archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(open())))
        for member in archive.infolist():
            if not member.is_dir():
                add(
                    posixpath.normpath(f"{name}/{member.filename}"),
                    member.file_size,
                    partial(archive.open, member),
                )

    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            add(posixpath.normpath(file.as_posix()), file.stat().st_size, partial(_open, file))
    return list(found.values())
