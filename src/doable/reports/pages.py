"""From a template to a file that needs nothing else."""

import os
import shlex
import tempfile
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from doable.data.files import DRAFT, move, writing
from doable.errors import InputError
from doable.reports import wording
from doable.results import shown

if TYPE_CHECKING:
    from jinja2 import Environment

SUFFIXES = (".html", ".htm")


def render(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(written=datetime.now(UTC), **content)


def destination(output: Path | str) -> Path:
    """A slip must not put a page in the place of a log or a table."""
    path = Path(output).expanduser()
    with writing(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file, such as {path / 'report.html'}.")
        is_page = path.is_file() and (path.resolve().suffix.lower() in SUFFIXES or not path.stat().st_size)
        if path.exists() and not is_page:
            raise InputError(f"{path} exists and is not an .html file, so it stays. Name another file.")
    return path.resolve()


def write(path: Path, text: str) -> Path:
    """Whole or not at all, and never readable by others, even for a moment."""
    with writing(path):
        for folder in [folder for folder in reversed(path.parents) if not folder.exists()]:
            folder.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=DRAFT, delete_on_close=False) as draft:
            draft.write(text.encode())
            draft.flush()
            os.fsync(draft.fileno())
            move(Path(draft.name), path)
    return path.resolve()


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FunctionLoader, StrictUndefined, Undefined

    environment = Environment(
        loader=FunctionLoader(lambda name: (files("doable_assets") / "reports" / name).read_text("utf-8")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda v: v if isinstance(v, Markup | Undefined) else wording.legible(shown(v)),
    )
    environment.filters |= {
        "counted": wording.counted,
        "in_words": wording.in_words,
        "interval": wording.interval,
        "figures": wording.figures,
        "prose": _prose,
        "quoted": shlex.quote,
        "shown": shown,
        "when": lambda time: f"{time.astimezone(UTC):%d %b %Y, %H:%M} UTC".lstrip("0"),
    }
    environment.tests["chance"] = wording.is_chance
    return environment


def _prose(text: str) -> Markup:
    """Our messages put commands between backticks."""
    parts = wording.legible(text).split("`")
    if not len(parts) % 2:
        parts = ["`".join(parts)]
    return Markup().join(Markup("<code>{}</code>").format(p) if i % 2 else p for i, p in enumerate(parts))
