"""doable: know what an action will do before you take it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from doable.errors import DoableError, FitError, InputError

if TYPE_CHECKING:
    from doable.workbench import Workbench
    from doable.workbench.questions import FittedGraph
    from doable.workbench.standalone import fit

__all__ = ["DoableError", "FitError", "FittedGraph", "InputError", "Workbench", "fit"]

_HOMES = {"Workbench": "workbench", "FittedGraph": "workbench.questions", "fit": "workbench.standalone"}


def __getattr__(name: str) -> Any:
    """These load on first use, which keeps `doable --help` quick."""
    if name not in _HOMES:
        raise AttributeError(f"module 'doable' has no attribute {name!r}")
    return getattr(import_module(f"doable.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
