"""Observational studies: an actor drafts, a notebook runs, a critic judges.

Without a notebook: `analyse(table, treatment="t", outcome="y")`, and `.judge()` on its result.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from doable.studies.analysis import analyse

__all__ = ["analyse"]


def __getattr__(name: str) -> Any:
    """`analyse` loads on first use, so that the critic and the runner start without pandas."""
    if name == "analyse":
        from doable.studies.analysis import analyse

        return analyse
    raise AttributeError(f"module 'doable.studies' has no attribute {name!r}")
