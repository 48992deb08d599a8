"""The `doable` command."""

import gc
import os
import sys

from doable.cli import acting, asking, preparing, reporting, serving, studying, upkeep
from doable.cli.shell import app

__all__ = ["acting", "app", "asking", "main", "preparing", "reporting", "serving", "studying", "upkeep"]

OBJECTS_BETWEEN_COLLECTIONS = 200_000
"""More than a question's imports make, so that only long commands collect garbage."""


def main() -> None:
    """Most commands are over in a moment, which goes mostly on imports."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # spares a search of every installed package
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    _keep_only(sys.argv[1:2])
    try:
        app(prog_name="doable")
    finally:
        gc.freeze()  # spares the last collection


def _keep_only(words: list[str]) -> None:
    """Typer would build every command's parser before it runs one."""
    named = [each for each in app.registered_commands if each.callback and each.callback.__name__ in words]
    if named:
        app.registered_commands, app.registered_groups = named, []
