"""How the help reads: commands in the order of the work, and examples that can be copied."""

import inspect
import re
from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Get started": ("demo", "init", "status"),
    "Fit a model": ("backfill", "simulate", "fit", "check", "graph"),
    "Ask it": ("predict", "effect", "curve", "counterfactual", "trace", "causes", "report"),
    "Act on it": ("decide", "approve", "record", "observe", "pending", "score", "audit", "mcp"),
    "Keep it current": ("refit", "rollback", "schedule"),
    "Without a graph": ("study",),
}


class Sectioned(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        left = {name: command for name, command in self.commands.items() if not command.hidden}
        width = max(map(len, left))
        for title, names in [*SECTIONS.items(), ("Other", tuple(left))]:
            rows = [(name.ljust(width), _summary(left.pop(name).help)) for name in names if name in left]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def described(docstring: str | None) -> dict[str, Any]:
    """A command's `help`, and as its `epilog` all that follows "Example:", which is never wrapped."""
    text, _, example = inspect.cleandoc(docstring or "").partition("Example:")
    command = " \\\n    ".join(line.strip() for line in example.strip().splitlines())
    return {"help": text.strip(), "epilog": f"\b\nExample:\n  {command}" if command else None}


def _summary(text: str | None) -> str:
    return re.split(r"(?<=[.?])\s", " ".join((text or "").split()), maxsplit=1)[0]
