"""The pages in a workspace, their index, and what is kept between refreshes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from pydantic import TypeAdapter

from doable.data.versions import check_version
from doable.reports import pages

KEPT_VERSION = 1


@dataclass(frozen=True)
class Card:
    """What the index says of a page."""

    rows: int
    fitted: datetime
    headline: tuple[str, ...]
    alerts: tuple[str, ...]
    waiting: int
    check: str | None


@dataclass(frozen=True)
class Shelf:
    folder: Path

    def page(self, domain: str) -> Path:
        return self.folder / f"{domain}{'.domain' * (domain.casefold() == 'index')}.html"

    def recall[T](self, domain: str, kind: type[T], stamp: str | None = None) -> T | None:
        """What was kept under this stamp, or without one under any. All of it can be worked out again, so
        a damaged file counts as none."""
        try:
            stored = json.loads(self._kept(domain, kind).read_bytes())
            check_version(stored, KEPT_VERSION)
            if stamp in (None, stored["stamp"]):
                return TypeAdapter(kind).validate_python(stored["value"])
        except (OSError, ValueError, LookupError, AttributeError, RecursionError):
            pass
        return None

    def keep[T](self, domain: str, value: T, stamp: str) -> T:
        stored = TypeAdapter(type(value)).dump_python(value, mode="json")
        text = json.dumps({"version": KEPT_VERSION, "stamp": stamp, "value": stored})
        pages.write(self._kept(domain, type(value)), text)
        return value

    def write_index(self, fitted: Mapping[str, datetime | None], failures: Mapping[str, str]) -> Path:
        """`fitted` has each domain, with the time of its fit in use."""
        cards = {name: self.recall(name, Card) if self.page(name).is_file() else None for name in fitted}
        text = pages.render(
            "index.html",
            masked=False,
            cards=[(name, quote(self.page(name).name), card) for name, card in cards.items() if card],
            fitted=fitted,
            lacking=[name for name, card in cards.items() if not card],
            failures=failures,
        )
        path = self.folder / "index.html"
        return (
            path.resolve()
            if path.is_file() and path.read_bytes() == text.encode()
            else pages.write(path, text)
        )

    def _kept(self, domain: str, kind: type) -> Path:
        return self.folder / ".kept" / f"{domain}.{kind.__name__.lower()}.json"
