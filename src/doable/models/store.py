"""A fit as one netCDF file: the draws in `/posterior`, and the model and its rows in `/model`.

Writing goes through xarray. Reading maps the file's arrays into memory, so a query touches only what it
needs.
"""

import hashlib
import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from doable.arrays import Array
from doable.errors import InputError
from doable.graph.schema import Graph, Prior
from doable.models.dataset import Dataset
from doable.models.families import families
from doable.models.fit import Fit, Lineage
from doable.models.health import CHAINS, Health
from doable.models.mechanism import Mechanism
from doable.models.terms.base import Basis, Term

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1


def posterior_tree(fit: Fit) -> "xr.DataTree":
    """The draws as ArviZ takes them. Dimensions with a single label are left out."""
    import xarray as xr

    variables, coords = {}, {"chain": np.arange(CHAINS), "draw": np.arange(fit.count // CHAINS)}
    for mechanism in fit.mechanisms.values():
        for name, axes in mechanism.parameters(fit.data.groups):
            kept = {dim: np.array(labels, dtype=object) for dim, labels in axes if len(labels) > 1}
            coords |= kept
            variables[name] = (
                ("chain", "draw", *kept),
                fit.draws[name].reshape(CHAINS, -1, *map(len, kept.values())),
            )
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, coords)})


def save(fit: Fit, path: Path) -> None:
    import xarray as xr

    arrays: list[Array] = []
    parts = {field.name: getattr(fit, field.name) for field in fields(fit) if field.name != "draws"}
    description = _pack(parts, arrays)
    tree = posterior_tree(fit)
    tree["model"] = xr.Dataset(
        {
            "description": ("byte", np.frombuffer(json.dumps(description).encode(), dtype=np.uint8)),
            "numbers": ("number", np.concatenate([array.ravel() for array in arrays], dtype=float)),
        }
    )
    with ThreadPoolExecutor(1) as thread:  # where Ctrl-C cannot make a write fail
        thread.submit(_write, tree, path).result()


def _write(tree: "xr.DataTree", path: Path) -> None:
    import h5netcdf
    import xarray as xr

    # The alignment is for the arrays that `load` maps.
    with _Uncomplaining(path, "w+") as raw, h5netcdf.File(raw, "w", alignment_interval=64) as file:
        file.attrs["doable_format"] = FORMAT_VERSION
        for name, group in tree.children.items():
            group.to_dataset().dump_to_store(xr.backends.H5NetCDFStore(file.create_group(name)))


class _Uncomplaining(io.FileIO):
    """HDF5 crashes the process when a write fails, as on a full disk. This raises only once it is closed."""

    failure: OSError | None = None

    def write(self, content: Any, /) -> int:
        whole = rest = memoryview(content).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self.failure:
            raise self.failure


def load(path: Path) -> Fit:
    import h5py

    try:
        with h5py.File(path, locking=False) as file:
            if (version := int(np.ravel(file.attrs["doable_format"])[0])) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, and this doable reads up to "
                    f"{FORMAT_VERSION}. Upgrade doable."
                )
            whole = np.memmap(path, mode="r")

            def mapped(stored: Any) -> Array:
                return np.ndarray(stored.shape, stored.dtype, whole, stored.id.get_offset())

            parts = _unpack(
                json.loads(file["model/description"][()].tobytes()), mapped(file["model/numbers"])
            )
            draws = {
                name: mapped(file["posterior"][name]).reshape(
                    parts["count"], *(len(labels) for _, labels in axes)
                )
                for mechanism in parts["mechanisms"].values()
                for name, axes in mechanism.parameters(parts["data"].groups)
            }
    except (OSError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"Cannot read the posterior {path}: {error}. Run `doable fit` again.") from None
    return Fit(draws=draws, **parts)


def digest(value: Any) -> str:
    """A hash of anything that a fit may hold."""
    arrays: list[Array] = []
    hashed = hashlib.sha256(json.dumps(_pack(value, arrays)).encode())
    for array in arrays:
        hashed.update(np.ascontiguousarray(array, dtype=float).data)
    return hashed.hexdigest()


def _pack(value: Any, arrays: list[Array]) -> Any:
    """As JSON, in which every object says what it is, and arrays point into one run of numbers."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": {"start": sum(array.size for array in arrays[:-1]), "shape": value.shape}}
    if isinstance(value, BaseModel):
        return {type(value).__name__: value.model_dump(mode="json", by_alias=True, exclude_defaults=True)}
    if is_dataclass(value):
        return {
            type(value).__name__: {
                field.name: _pack(getattr(value, field.name), arrays) for field in fields(value)
            }
        }
    if isinstance(value, dict):
        return {"dict": {key: _pack(item, arrays) for key, item in value.items()}}
    return [_pack(item, arrays) for item in value] if isinstance(value, tuple) else value


def _unpack(value: Any, numbers: Array) -> Any:
    if isinstance(value, list):
        return tuple(_unpack(item, numbers) for item in value)
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return numbers[content["start"] :][: int(np.prod(content["shape"]))].reshape(content["shape"])
    if kind in _DOCUMENTS:
        return _DOCUMENTS[kind].model_validate(content)
    items = {key: _unpack(item, numbers) for key, item in content.items()}
    if kind == "dict":
        return items
    classes = (Dataset, Mechanism, Term, Basis, Health, Lineage, *families().values())
    return {cls.__name__: cls for cls in classes}[kind](**items)


_DOCUMENTS: dict[str, type[BaseModel]] = {"Graph": Graph, "Prior": Prior}
