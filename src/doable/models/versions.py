"""A domain's posteriors: numbered files that never change, and a pointer to the one in use."""

import hashlib
import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from doable.data.files import replace_text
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
    def current(cls, folder: Path) -> Self | None:
        try:
            pointer = json.loads((folder / POINTER).read_bytes())
            check_version(pointer, POINTER_VERSION)
            return cls(
                folder / Path(pointer["posterior"]).name,
                pointer["sha256"],
                datetime.fromisoformat(pointer["created"]),
            )
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, AttributeError) as error:
            raise InputError(f"Cannot read {folder / POINTER}: {error} Run `doable fit` again.") from None

    @classmethod
    def promote(cls, fit: Fit, folder: Path) -> Self:
        """Store the fit and put it in use. Until the pointer moves, the one before stays whole."""
        draft = folder / ".draft.nc"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock"):
                store.save(fit, draft)
                with draft.open("rb") as file:
                    os.fsync(file.fileno())
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                number = (
                    max(
                        (int(path.stem[-6:]) for path in folder.glob(f"posterior-{'[0-9]' * 6}.nc")),
                        default=0,
                    )
                    + 1
                )
                version = cls(draft.replace(folder / f"posterior-{number:06}.nc"), digest, datetime.now(UTC))
                replace_text(
                    folder / POINTER,
                    json.dumps({"version": POINTER_VERSION, **version.reference}, indent=2) + "\n",
                )
        except OSError as error:
            raise InputError(
                f"Cannot store the fit in {folder}: {error.strerror or error}. Check space and permissions."
            ) from None
        return version

    @property
    def reference(self) -> dict[str, str]:
        return {"posterior": self.path.name, "sha256": self.sha256, "created": self.created.isoformat()}

    @cached_property
    def fit(self) -> Fit:
        return store.load(self.path)

    def is_stale(self, graph: Graph) -> bool:
        """Whether the graph has changed in a way that the fit depends on."""

        def assumed(graph: Graph) -> dict[str, Any]:
            return {name: node.model_dump(exclude=ONLY_FOR_DECIDING) for name, node in graph.nodes.items()}

        return assumed(graph) != assumed(self.fit.data.declared)
