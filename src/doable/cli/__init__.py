"""The `doable` command."""

from doable.cli import asking, preparing
from doable.cli.shell import app

__all__ = ["app", "asking", "main", "preparing"]


def main() -> None:
    app(prog_name="doable")
