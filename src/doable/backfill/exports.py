"""The files of an export, wherever they lie: alone, in folders or in archives, which are read in place."""

import json
import posixpath
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from doable.backfill.archives import (
    DAMAGE,
    MAX_FILES,
    Member,
    Opener,
    PastLimit,
    Unpacking,
    is_archive,
    is_gzipped,
)
from doable.errors import InputError

HEAD_BYTES = 65_536
MAX_WHOLE_BYTES = 1_000_000_000
"""Of a file that is read at once rather than streamed."""
CLUTTER = re.compile(r"(?:^|/)(?:__MACOSX|\.git|\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini)(?:/|$)")


@dataclass(frozen=True, eq=False)
class Export:
    """One file."""

    name: str
    """As the user would name it. Inside an archive it runs on from the archive's own path."""
    size: int
    open: Callable[[], IO[bytes]] = field(repr=False)
    others: Mapping[str, "Export"] = field(repr=False)

    @cached_property
    def path(self) -> PurePosixPath:
        """Without any `.gz`, so that readers need not know of it."""
        return PurePosixPath(self.name[:-3] if is_gzipped(self.name) else self.name)

    @cached_property
    def head(self) -> str:
        """The start of the file, for recognising it."""
        with self.open() as file:
            start = file.read(HEAD_BYTES)
        return start.decode(encoding_of(start), "replace")

    def forget_head(self) -> None:
        """The heads of a whole Maildir would fill the memory."""
        vars(self).pop("head", None)

    def text(self, errors: str = "strict") -> str:
        if self.size > MAX_WHOLE_BYTES:
            raise InputError(
                f"{self} is larger than {MAX_WHOLE_BYTES:,} bytes, the limit. Export it in parts."
            )
        try:
            with self.open() as file:
                content = file.read()
            return content.decode(encoding_of(content), errors)
        except UnicodeDecodeError:
            raise self.not_utf8() from None

    def not_utf8(self) -> InputError:
        return InputError(f"{self} is not UTF-8 text. Save it as UTF-8.")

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
        name = posixpath.normpath(self.path.parent / relative)
        return self.others.get(name) or self.others.get(f"{name}.gz")

    def __str__(self) -> str:
        return self.name


_NOT_BLANK = re.compile(r"\S")


def encoding_of(start: bytes) -> str:
    """Windows PowerShell saves what a command prints as UTF-16."""
    return "utf-16" if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Explains what the disk or an archive may do to a read."""
    try:
        yield
    except DAMAGE:
        raise InputError(f"{name} is damaged or cut short. Download or export it again.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {name}: {error.strerror}. Check the path and its permissions."
        ) from None


def exports_in(path: Path, stack: ExitStack) -> list[Export]:
    """Archives stay open until the stack closes. One that is unusable is listed as a file whose `open`
    says why, so that it does not keep the others from being read."""
    found: dict[str, Export] = {}
    with reading(path):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        for file in _files_under(path) if path.is_dir() else [path]:
            name, size = posixpath.normpath(file.as_posix()), file.stat().st_size
            members = _unpacked((name, size, partial(_open, file)), Unpacking(name, size, stack), 1)
            found |= {name: Export(name, size, open, found) for name, size, open in members}
    return list(found.values())


def _files_under(folder: Path) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in folder.walk():
        folders[:] = [name for name in folders if not CLUTTER.search(name)]
        files += filter(Path.is_file, (parent / name for name in names if not CLUTTER.search(name)))
        if len(files) > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} files, the limit. Give a part of it.")
    return sorted(files)


def _unpacked(file: Member, unpacking: Unpacking, depth: int) -> list[Member]:
    name, size, open = file
    if not (is_archive(name) or is_gzipped(name)) or not size:
        return [file]
    try:
        with reading(name):
            if is_gzipped(name):
                return [unpacking.gunzipped(name, open)]
            members = unpacking.members(name, size, open, depth)
        return [
            each
            for inner, length, opener in members
            if not CLUTTER.search(inner)
            for each in _unpacked(
                (posixpath.normpath(f"{name}/{inner}"), length, opener), unpacking, depth + 1
            )
        ]
    except InputError as error:
        if isinstance(error, PastLimit) and depth > 1:
            raise
        return [(name, size, _refusing(str(error)))]


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _refusing(reason: str) -> Opener:
    def open() -> IO[bytes]:
        raise InputError(reason)

    return open
