"""The `doable` command."""

from doable.cli import acting, asking, preparing, reporting, serving, studying, upkeep
from doable.cli.shell import app

__all__ = ["acting", "app", "asking", "main", "preparing", "reporting", "serving", "studying", "upkeep"]


def main() -> None:
    app(prog_name="doable")
