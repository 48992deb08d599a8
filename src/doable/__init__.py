"""doable: know what an action will do before you take it."""

from typing import TYPE_CHECKING, Any

from doable.errors import DoableError, FitError, InputError

if TYPE_CHECKING:
    from doable.workbench import Workbench

__all__ = ["DoableError", "FitError", "InputError", "Workbench"]


def __getattr__(name: str) -> Any:
    """`Workbench` loads on first use, which keeps `doable --help` quick."""
    if name == "Workbench":
        from doable.workbench import Workbench

        return Workbench
    raise AttributeError(f"module 'doable' has no attribute {name!r}")
