"""Setting one top-level key in YAML text, leaving the comments and the layout around it alone."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml


def with_key(text: str, key: str, value: Any) -> str:
    root = yaml.compose(text, Loader=yaml.BaseLoader)
    if root is None:
        return f"{_ended(text)}{_entry(key, value, inline=False)}\n"
    indent = " " * root.start_mark.column
    inline = isinstance(root, yaml.MappingNode) and bool(root.flow_style)
    entry = _entry(key, value, inline=inline).replace("\n", f"\n{indent}")
    for name, old in root.value:
        if name.value == key:
            start, end = name.start_mark.index, _end(old)
            comments = "".join(f"{comment}\n{indent}" for comment in _comments(text, start, end))
            return f"{text[:start]}{comments}{entry}{text[end:]}"
    if inline:
        inside = root.start_mark.index + 1
        return f"{text[:inside]}{entry}, {text[inside:]}"
    end = root.end_mark.index
    return f"{_ended(text[:end])}{indent}{entry}\n{text[end:]}"


def _entry(key: str, value: Any, *, inline: bool) -> str:
    """Records get a line for each field, if the layout allows."""
    if inline or not any(isinstance(each, dict) for each in (value, *value)):
        return f"{key}: {json.dumps(value, ensure_ascii=False)}"
    return yaml.safe_dump({key: value}, allow_unicode=True, sort_keys=False, width=math.inf).rstrip("\n")


def _end(node: yaml.Node) -> int:
    """A block ends where the next key starts, which is past that key's comments, so take its last value."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _comments(text: str, start: int, end: int) -> Iterator[str]:
    """They lie between the tokens. A # inside a quoted path is not one."""
    for token in yaml.scan(text, Loader=yaml.BaseLoader):
        if token.start_mark and token.end_mark and start <= token.start_mark.index < end:
            yield from re.findall(r"#.*", text[start : token.start_mark.index])
            start = token.end_mark.index


def _ended(text: str) -> str:
    return text if not text or text.endswith("\n") else f"{text}\n"
