"""The rule that all stored formats share: no version means 1, and a newer one is never guessed at."""

from collections.abc import Mapping
from typing import Any


def check_version(record: Mapping[str, Any], newest: int) -> None:
    version = str(record.get("version", 1))
    if not version.isdecimal() or int(version) < 1:
        raise ValueError(f"version should be a whole number from 1, got {version!r}.")
    if int(version) > newest:
        raise ValueError(
            f"this is format version {version}, and doable reads up to {newest}. Upgrade doable."
        )
