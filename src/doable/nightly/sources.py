"""Registered sources: noting what was read, and reading again what has changed since."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from doable.data.config import Source
from doable.data.files import replace_text, writing
from doable.data.versions import check_version
from doable.data.workspace import Workspace
from doable.errors import InputError

STAMPS = "stamps.json"
STAMPS_VERSION = 1
MOST_PATHS = 200


@dataclass(frozen=True)
class SourceRead:
    paths: tuple[str, ...]
    state: Literal["read", "unchanged", "vanished", "failed"]
    detail: str = ""
    added: int = 0
    updated: int = 0
    warnings: tuple[str, ...] = ()


class Stamps:
    """What each source looked like when it was last read. Losing them only costs another reading."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._path = workspace, workspace.root / STAMPS

    def of(self, paths: Sequence[Path | str]) -> str:
        """Taken before reading, so that a change in the meantime is seen next time."""
        hashed = hashlib.sha256()
        for file in (file for path in paths for file in self._files(self._workspace.place(path))):
            if os.path.isfile(file):  # noqa: PTH113  (unlike Path's, it never raises)
                stat = file.stat()
                hashed.update(ascii((str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode())
        return hashed.hexdigest()

    def holds(self, key: str, stamp: str) -> bool:
        return self._all().get(key) == stamp

    def note(self, key: str, stamp: str) -> None:
        with writing(self._path), FileLock(f"{self._path}.lock"):
            stamps = self._all() | {key: stamp}
            replace_text(self._path, json.dumps({"version": STAMPS_VERSION, "stamps": stamps}, indent=2))

    def _all(self) -> dict[str, str]:
        try:
            stored = json.loads(self._path.read_bytes())
            check_version(stored, STAMPS_VERSION)
            return dict(stored["stamps"])
        except (OSError, ValueError, KeyError, AttributeError, TypeError):
            return {}

    def _files(self, path: Path) -> Iterator[Path]:
        yield from (path, Path(f"{path}-wal"))  # SQLite keeps its latest writes beside the database
        own = self._workspace.root.resolve()
        for parent, folders, names in path.walk():
            folders[:] = sorted(name for name in folders if (parent / name).resolve() != own)
            yield from (parent / name for name in sorted(names))


def lasting(path: Path | str) -> str | None:
    """The name under which the nightly job can find a path again. A pipe has none."""
    whole = Path(path).expanduser().absolute()  # not resolved: a link may point at each latest export
    name = str(whole).encode(errors="replace").decode()
    is_stream = whole.is_relative_to("/dev/fd") or whole == Path("/dev/stdin")
    return name if (os.path.isfile(name) or os.path.isdir(name)) and not is_stream else None  # noqa: PTH112, PTH113


class Registration:
    """Made before a backfill reads, and completed once it has written."""

    def __init__(self, workspace: Workspace, paths: Sequence[Path], recipe: Any, **options: str | None):
        from doable.backfill.recipes import built_in

        self._workspace, self._stamps = workspace, Stamps(workspace)
        names = [lasting(path) for path in paths]
        is_file = isinstance(recipe, Path) or (isinstance(recipe, str) and recipe not in built_in())
        self._obstacle = None
        if callable(recipe):
            self._obstacle = "a function cannot be stored. Write the recipe in YAML."
        elif None in names or (is_file and not (recipe := lasting(recipe))):
            self._obstacle = "only ordinary files and folders, with UTF-8 names, can be found again."
        elif not 0 < len(names) <= MOST_PATHS:
            self._obstacle = f"a source has at most {MOST_PATHS} paths. Give their folder."
        else:
            distinct = sorted(set(filter(None, names)))
            self._source = Source.model_validate({"paths": distinct, "recipe": recipe, **options})
            self._stamp = _stamp(self._stamps, self._source)

    def complete(self) -> tuple[str, ...]:
        """A warning, if the source could not be registered."""
        try:
            if self._obstacle:
                raise InputError(self._obstacle)
            self._workspace.register_source(self._source)
            self._stamps.note(self._source.model_dump_json(), self._stamp)
        except InputError as error:
            return (f"`doable refit` will not read this again: {error}",)
        return ()


def read_again(workspace: Workspace, source: Source) -> SourceRead:
    """A changed export is a newer one, so the `--until` of the first no longer holds."""
    paths = [workspace.place(path) for path in source.paths]
    if gone := [str(path) for path in paths if not path.exists()]:
        # The rest must wait too: sent mail without the inbox would read as silence.
        advice = f"{', '.join(gone)} is gone. Put it back, or remove it from `sources` in config.yaml."
        return SourceRead(source.paths, "vanished", f"{advice} Its events stay in the log.")
    stamps, key = Stamps(workspace), source.model_dump_json()
    if stamps.holds(key, stamp := _stamp(stamps, source)):
        return SourceRead(source.paths, "unchanged")

    from doable.backfill.recipes import built_in
    from doable.backfill.run import backfill

    recipe = source.recipe
    found = backfill(
        workspace,
        paths,
        format=source.format,
        date_order=source.date_order,
        recipe=recipe if recipe is None or recipe in built_in() else workspace.place(recipe),
    )
    stamps.note(key, stamp)
    detail = f"{found.added:,} added, {found.updated:,} updated"
    return SourceRead(source.paths, "read", detail, found.added, found.updated, found.warnings)


def _stamp(stamps: Stamps, source: Source) -> str:
    return stamps.of([*source.paths, *([source.recipe] if source.recipe else [])])
