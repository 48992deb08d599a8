"""Contacts replaced by letters. It is done to a page's content before any of it is worded, cut or drawn,
so the text, the figures and their descriptions all follow."""

import re
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import fields, is_dataclass
from typing import Any

from doable.data.events import contact_key
from doable.decisions.history import CONTACT
from doable.graph.schema import Graph
from doable.models.dataset import UNLABELLED, Dataset
from doable.models.families.levelled import Levelled

_ADDRESS = r"(?<![\w.+%-])[\w.+%-]+(?:'[\w.+%-]+)?@[\w-]+(?:\.[\w-]+)*|\+\d{8,}"
_BEFORE, _AFTER = r"(?<![a-z0-9])", r"(?![a-z0-9])"
"""Not word boundaries, since names also stand in snake_case and in scripts that have no spaces."""
_AMBIGUOUS = r"(?i)[a-z0-9]{1,2}|[\d.,-]{1,6}|true|false"
"""Labels that are also plain words or numbers. In prose they count only after their node's name."""


def private_nodes(graph: Graph) -> set[str]:
    """Every group, since projects and meeting series name people too, and whatever reads the contact."""
    return {n for n, node in graph.nodes.items() if node.is_group or CONTACT in (n, node.source)}


class Mask:
    def __init__(self, nodes: Iterable[str], kept: Iterable[str] = (), data: Dataset | None = None) -> None:
        """The values of `nodes` are masked. `kept` are names that stay, even if a label is part of one."""
        self._nodes, self._kept = {*nodes, CONTACT}, set(kept)
        self._labels: dict[str, tuple[str, str]] = {}
        self._aliases: dict[str, str] = {}
        self._levels: dict[str, str] = {}
        if data:
            self._learn_all(data)

    def _learn_all(self, data: Dataset) -> None:
        for node in sorted(self._nodes):
            family = data.families.get(node)
            levels = family.levels if isinstance(family, Levelled) else ()
            self._levels |= dict.fromkeys(levels, node)
            for label in (*data.groups.get(node, ()), *levels):
                self._learn(node, label)

    def _learn(self, node: str, label: object) -> None:
        text, key = str(label), contact_key(label)
        for spelling in {text, key, repr(text)[1:-1], text.rpartition("/")[2]} if text != UNLABELLED else ():
            if spelling.strip():
                self._labels.setdefault(spelling, (node, key))

    def over[T](self, content: T) -> T:
        """A masked copy of any nesting of dataclasses, mappings and sequences."""
        for node, label in self._stated(content):
            self._learn(node, label)
        return self._copy(content)  # type: ignore[no-any-return]

    def _stated(self, value: Any) -> Iterator[tuple[str, object]]:
        for node, part in self._parts(value).values():
            yield from [(node, part)] if node else self._stated(part)

    def _parts(self, value: Any) -> dict[Any, tuple[str | None, Any]]:
        """What a value holds, each part with the private node that it is a value of, if it is one."""
        parts: dict[Any, Any]
        owners: Mapping[Any, Any] = {}
        if is_dataclass(value):
            parts = {field.name: getattr(value, field.name) for field in fields(value)}
            owners = {"value": parts.get("node"), "expected": parts.get("node"), "level": parts.get("column")}
        elif isinstance(value, Mapping):
            parts, owners = dict(value), {key: key for key in value}
        else:
            parts = dict(enumerate(value)) if isinstance(value, list | tuple) else {}
        return {
            key: (
                owners[key]
                if owners.get(key) in self._nodes and isinstance(part, str | int | float)
                else None,
                part,
            )
            for key, part in parts.items()
        }

    def _copy(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value)
        parts = {
            key: self._alias(node, contact_key(part)) if node else self._copy(part)
            for key, (node, part) in self._parts(value).items()
        }
        if is_dataclass(value):
            value = copy(value)
            vars(value).update(parts)
        elif isinstance(value, Mapping):
            return {self._copy(key): part for key, part in parts.items()}
        return tuple(parts.values()) if isinstance(value, list | tuple) else value

    def _alias(self, node: str, key: str) -> str:
        """By order of appearance, which says nothing of the name: A to Z, then AA."""
        if key not in self._aliases:
            number, letters = len(self._aliases) + 1, ""
            while number:
                number, place = divmod(number - 1, 26)
                letters = chr(ord("A") + place) + letters
            self._aliases[key] = f"{node} {letters}"
        return self._aliases[key]

    def _text(self, text: str) -> str:
        if text in self._kept:
            return text
        if text in self._levels:
            return self._alias(self._levels[text], contact_key(text))
        folded = text.casefold()
        present = [name for name in (*self._labels, *self._kept) if name and name.casefold() in folded]
        names = sorted(present, key=len, reverse=True)

        def replacement(match: re.Match[str]) -> str:
            if match.lastindex is None:
                return self._alias(CONTACT, contact_key(match[0]))
            name = names[match.lastindex - 1]
            if name in self._kept:
                return match[0]
            node, key = self._labels[name]
            is_named = re.search(rf"{re.escape(node)}[=: ]+['\"]?$", text[: match.start()])
            return match[0] if re.fullmatch(_AMBIGUOUS, name) and not is_named else self._alias(node, key)

        return re.sub("|".join([_ADDRESS, *map(_whole, names)]), replacement, text, flags=re.IGNORECASE)


def _whole(name: str) -> str:
    before, after = (bool(end.isascii() and end.isalnum()) for end in (name[0], name[-1]))
    return f"{_BEFORE * before}({re.escape(name)}){_AFTER * after}"
