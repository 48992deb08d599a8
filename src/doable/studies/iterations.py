"""A study's folder: numbered iterations, which are never overwritten."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from doable.data.files import writing
from doable.data.versions import check_version
from doable.documents import explain
from doable.errors import InputError
from doable.studies.spec import Spec

SPEC = "spec.yaml"
NOTEBOOK = "analysis.ipynb"
RESULTS = "results.json"
PROPENSITY = "propensity.csv"
DRAWS = "draws.json"
CRITIQUE = "critique.json"
REPORT = "oci_report.md"
MAX_BYTES = 50_000_000


def number_of(path: Path) -> int:
    """0 for anything but an iteration or its spec."""
    match = re.fullmatch(r"iter_([0-9]+)(\.yaml)?", path.name)
    return int(match[1]) if match else 0


def iterations(folder: Path) -> list[Path]:
    return sorted(
        (path for path in folder.glob("iter_*") if number_of(path) and path.is_dir()), key=number_of
    )


def latest(path: Path) -> Path:
    """The iteration that this is, or the last one in this folder."""
    found = [path] if (path / SPEC).is_file() else iterations(path)
    if not found:
        raise InputError(f"{path} holds no iteration. Run `doable study run SPEC --output-dir {path}`.")
    if not (found[-1] / RESULTS).is_file():
        raise InputError(
            f"{found[-1]} has no {RESULTS}: its run failed or is still going. See its {NOTEBOOK} and run "
            "again, or name an earlier iteration."
        )
    return found[-1].resolve()


def new_iteration(folder: Path, spec: Spec) -> Path:
    path = _claim(folder, "", Path.mkdir, [each for each in folder.glob("iter_*") if each.is_dir()])
    with writing(path):
        (path / SPEC).write_text(spec.to_yaml(), encoding="utf-8")
    return path


def new_spec(folder: Path, spec: Spec, *, after: Path | None = None) -> Path:
    """Numbered past the specs in the folder, and past the iteration that it revises."""
    taken = [*folder.glob("iter_*.yaml"), *([after] if after else [])]
    path = _claim(folder, ".yaml", lambda path: path.touch(exist_ok=False), taken)
    with writing(path):
        path.write_text(spec.to_yaml(), encoding="utf-8")
    return path


def _claim(folder: Path, suffix: str, create: Callable[[Path], None], taken: list[Path]) -> Path:
    """Creating is what claims a number, so two runs at once never share one."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for number in count(max(map(number_of, taken), default=0) + 1):
            with suppress(FileExistsError):
                create(path := folder / f"iter_{number:02}{suffix}")
                break
    return path.resolve()


def read_json[T](path: Path, kind: type[T], newest: int | None = None) -> T:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES:,} bytes, the limit.")
        record = json.loads(path.read_bytes(), parse_constant=lambda _: None)  # NaN is no figure
        if newest and isinstance(record, dict):
            check_version(record, newest)
        return TypeAdapter(kind).validate_python(record)
    except (OSError, ValueError, RecursionError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error).rstrip(".") + "."
        raise InputError(f"Cannot read {path}: {cause} Run the study again to get a new one.") from None
