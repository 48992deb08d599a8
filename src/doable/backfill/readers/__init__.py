"""One module per format, each a `Reader`. To add a format, add its module."""

from pathlib import Path
from typing import cast

from doable.backfill.contract import Reader
from doable.discovery import members
from doable.errors import InputError, did_you_mean


def reader_for(path: Path, format: str | None = None) -> Reader:
    readers = {module.__name__.rpartition(".")[2]: cast(Reader, module) for module in members(__name__)}
    if format is not None and format not in readers:
        raise InputError(f"There is no format {format!r}. {did_you_mean(format, readers)}")
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Export it again, and check that the download finished.")
    if format is not None:
        return readers[format]
    for reader in readers.values():
        if reader.recognises(path):
            return reader
    raise InputError(
        f"{path} is not in a format that doable reads ({', '.join(readers)}). "
        "If it is an archive or a folder, give the unpacked export inside it."
    )
