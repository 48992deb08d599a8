"""One module per built-in domain, each a `World`: it writes a real export with known effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, cast

from doable.discovery import members
from doable.models.families.base import Value


@dataclass(frozen=True)
class TrueEffect:
    treatment: str
    outcome: str
    value: Value
    versus: Value
    effect: float


class World(Protocol):
    SUFFIX: str
    BACKFILL_OPTIONS: str
    """What `backfill` must be told, since the export does not say."""

    def simulate(self, path: Path, rows: int, seed: int) -> Sequence[TrueEffect]: ...


def worlds() -> dict[str, World]:
    return {module.__name__.rpartition(".")[2]: cast(World, module) for module in members(__name__)}
