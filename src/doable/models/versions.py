"""A domain's posteriors: numbered files that never change, and a pointer to the one in use."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from doable.data.files import DRAFT, move, replace_text, writing
from doable.data.versions import check_version
from doable.errors import InputError
from doable.graph.schema import Graph
from doable.models import store
from doable.models.fit import Fit

POINTER = "current.json"
POINTER_VERSION = 1
ONLY_FOR_DECIDING = {"knob", "cost", "range", "first_action"}


@dataclass(frozen=True)
class Version:
    path: Path
    sha256: str
    created: datetime

    @classmethod
    def current(cls, folder: Path) -> "Version | None":
        return Pointer.read(folder).current

    @classmethod
    def referred_to(cls, reference: Mapping[str, str], folder: Path) -> Self:
        path = folder / Path(reference["posterior"]).name
        return cls(path, reference["sha256"], datetime.fromisoformat(reference["created"]))

    @classmethod
    def add(cls, fit: Fit, folder: Path) -> Self:
        """Store the fit under the next number, not yet in use. The caller holds the domain's lock."""
        draft = folder / f"{DRAFT}.nc"
        number = max((int(path.stem[-6:]) for path in posteriors(folder)), default=0) + 1
        path = folder / f"posterior-{number:06}.nc"
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                store.save(fit, draft)
                with draft.open("rb") as file:
                    os.fsync(file.fileno())
                move(draft, path)
            finally:
                draft.unlink(missing_ok=True)
            return cls(path, _sha256(path), datetime.now(UTC))

    @property
    def reference(self) -> dict[str, str]:
        return {"posterior": self.path.name, "sha256": self.sha256, "created": self.created.isoformat()}

    @cached_property
    def fit(self) -> Fit:
        return store.load(self.path)

    def is_intact(self) -> bool:
        return self.path.is_file() and _sha256(self.path) == self.sha256

    def is_stale(self, graph: Graph) -> bool:
        """Whether the graph has changed in a way that the fit depends on."""

        def assumed(graph: Graph) -> dict[str, Any]:
            return {name: node.model_dump(exclude=ONLY_FOR_DECIDING) for name, node in graph.nodes.items()}

        return assumed(graph) != assumed(self.fit.data.declared)


@dataclass(frozen=True)
class Pointer:
    versions: tuple[Version, ...] = ()
    """The one in use, then those that were before it, latest first."""
    declined: tuple[str, ...] = ()
    """The digests of the fits that were rolled back since the last promotion."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            stored = json.loads((folder / POINTER).read_bytes())
            check_version(stored, POINTER_VERSION)
            versions = (Version.referred_to(each, folder) for each in (stored, *stored.get("earlier", ())))
            return cls(tuple(versions), tuple(stored.get("declined", ())))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, KeyError, AttributeError, TypeError) as error:
            raise InputError(f"Cannot read {folder / POINTER}: {error} Run `doable fit` again.") from None

    @property
    def current(self) -> Version | None:
        return self.versions[0] if self.versions else None

    def write(self, folder: Path) -> None:
        """The one step that changes which fit answers."""
        current, *earlier = (version.reference for version in self.versions)
        stored = {"version": POINTER_VERSION, **current, "earlier": earlier, "declined": self.declined}
        with writing(folder):
            replace_text(folder / POINTER, json.dumps(stored, indent=2) + "\n")


def posteriors(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob(f"posterior-{'[0-9]' * 6}.nc"))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
