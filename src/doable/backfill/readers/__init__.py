"""One module per format, each a `Reader`. To add a format, add its module."""

from typing import cast

from doable.backfill.contract import Reader
from doable.discovery import members


def readers() -> dict[str, Reader]:
    return {module.__name__.rpartition(".")[2]: cast(Reader, module) for module in members(__name__)}
