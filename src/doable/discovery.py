"""Lets a package take a new member as one new module, with no list to edit."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


@cache
def members(package: str) -> tuple[ModuleType, ...]:
    """Import every module of the package, in the order of their names."""
    return tuple(
        import_module(f"{package}.{found.name}") for found in iter_modules(import_module(package).__path__)
    )
