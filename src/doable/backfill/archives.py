"""Lists the members of zip, tar and gzip files without unpacking them, under limits that stop a bomb."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import IO, Any, cast

from doable.errors import InputError

MAX_FILES = 1_000_000
MAX_NESTING = 3
MAX_UNPACKED_BYTES = 200_000_000_000
MAX_EXPANSION = 200
HARMLESS_BYTES = 100_000_000
"""So little may come from an archive of any size."""
HELD_BYTES = 100_000_000
SMALL_BYTES = 1_000_000
MAX_HEADER_BYTES = 65_536
"""Of all the headers of one member of a tar."""

DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)

type Opener = Callable[[], IO[bytes]]
type Member = tuple[str, int, Opener]


class PastLimit(InputError):
    """Refuses the outermost archive, whichever one inside it went too far."""


def is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", ".tgz", ".tar.gz", ".tar"))


def is_gzipped(name: str) -> bool:
    """A single file, such as `mail.mbox.gz`."""
    return name.lower().endswith(".gz") and not is_archive(name)


@dataclass
class Unpacking:
    """An archive on disk and all those inside it, which count against the same limits."""

    name: str
    size: int
    stack: ExitStack
    files: int = 0
    unpacked: int = 0
    held: int = 0

    def members(self, name: str, size: int, open: Opener, depth: int) -> list[Member]:
        if depth > MAX_NESTING:
            raise InputError(f"{name} nests archives more than {MAX_NESTING} deep, the limit. Unpack it.")
        file = self.stack.enter_context((self._held(size, open) if depth > 1 else open)())
        try:
            return list(self._zip(name, file) if name.lower().endswith(".zip") else self._tar(name, file))
        except _LongHeader:
            raise InputError(
                f"{name} has a header of more than {MAX_HEADER_BYTES:,} bytes, the limit. "
                "If you trust it, unpack it and give the folder."
            ) from None
        except InputError:
            raise
        except (ValueError, NotImplementedError) as error:  # how the libraries meet some broken headers
            raise zipfile.BadZipFile(error) from None

    def gunzipped(self, name: str, open: Opener) -> Member:
        """Read through once, since the size that gzip records wraps around at 4 GB, and may be false."""
        unpacked, size = cast(Opener, lambda: _Gzip(open())), 0
        with unpacked() as file:
            while length := len(file.read(SMALL_BYTES)):
                self._count(length, files=0)
                size += length
        return name, size, unpacked

    def _zip(self, name: str, file: IO[bytes]) -> Iterator[Member]:
        archive = self.stack.enter_context(zipfile.ZipFile(file))
        for member in archive.infolist():
            self._count(member.file_size)
            if member.flag_bits & 1:
                raise InputError(f"{name} is encrypted. Unpack it with its password, and give the folder.")
            # The library unpacks the other methods without a bound on memory.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{name} is not compressed with Deflate. Unpack it, and give the folder.")
            if member.filename and not member.is_dir():
                yield member.filename.replace("\\", "/"), member.file_size, partial(_unzip, archive, member)

    def _tar(self, name: str, file: IO[bytes]) -> Iterator[Member]:
        if not name.lower().endswith(".tar"):
            file = cast(IO[bytes], self.stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb")))
        archive = self.stack.enter_context(_Tar(fileobj=file))
        for member in archive:
            self._count(member.size + member.offset_data - member.offset)
            if member.isfile():
                open = cast(Opener, partial(archive.extractfile, member))
                small = member.size <= SMALL_BYTES
                yield member.name, member.size, self._held(member.size, open) if small else open
        file.read(SMALL_BYTES)  # gzip checks its sum only at the very end

    def _held(self, size: int, open: Opener) -> Opener:
        """In memory while there is room, as each step back in a compressed stream unpacks it anew."""
        if self.held + size > HELD_BYTES:
            return open
        self.held += size
        with open() as file:
            return partial(BytesIO, file.read())

    def _count(self, size: int, files: int = 1) -> None:
        self.files += files
        self.unpacked += size
        if self.files > MAX_FILES:
            excess = f"holds more than {MAX_FILES:,} files"
        elif self.unpacked > MAX_UNPACKED_BYTES:
            excess = f"unpacks to more than {MAX_UNPACKED_BYTES:,} bytes"
        elif self.unpacked > max(HARMLESS_BYTES, MAX_EXPANSION * self.size):
            excess = f"unpacks to more than {MAX_EXPANSION} times its size"
        else:
            return
        raise PastLimit(f"{self.name} {excess}, the limit. If you trust it, unpack the part that you need.")


class _LongHeader(Exception):
    pass


class _Gzip(gzip.GzipFile):
    """The library leaves open a file that it was handed."""

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed = packed
        super().__init__(fileobj=packed, mode="rb")

    def close(self) -> None:
        with self._packed:
            super().close()


class _Rationed:
    """A file from which only a header's worth can be read."""

    def __init__(self, file: Any) -> None:
        self.file, self.seek, self.tell, self.left = file, file.seek, file.tell, MAX_HEADER_BYTES

    def read(self, size: int) -> Any:
        if not 0 <= size <= self.left:
            raise _LongHeader
        self.left -= size
        return self.file.read(size)


class _Tar(tarfile.TarFile):
    """The library reads long names, pax records and sparse maps whole, whatever size they claim."""

    def next(self) -> tarfile.TarInfo | None:
        whole, self.fileobj = self.fileobj, cast(Any, _Rationed(self.fileobj))
        try:
            return super().next()
        finally:
            self.fileobj = whole


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(member)
    except (ValueError, NotImplementedError) as error:
        raise zipfile.BadZipFile(error) from None
