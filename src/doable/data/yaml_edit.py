"""Setting one top-level key in YAML text, leaving the comments and the layout around it alone."""

import json
import re

import yaml


def with_key(text: str, key: str, value: str | list[str]) -> str:
    root = yaml.compose(text, Loader=yaml.BaseLoader)
    entry = f"{key}: {json.dumps(value, ensure_ascii=False)}"
    if root is None:
        return f"{_ended(text)}{entry}\n"
    indent = " " * root.start_mark.column
    for name, old in root.value:
        if name.value == key:
            # A block list ends where the next key starts, which is past that key's comments.
            last = old.value[-1] if isinstance(old, yaml.SequenceNode) and not old.flow_style else old
            start, end = name.start_mark.index, last.end_mark.index
            comments = "".join(
                f"{comment}\n{indent}" for comment in re.findall(r"(?<=\s)#.*", text[start:end])
            )
            return f"{text[:start]}{comments}{entry}{text[end:]}"
    if isinstance(root, yaml.MappingNode) and root.flow_style:
        inside = root.start_mark.index + 1
        return f"{text[:inside]}{entry}, {text[inside:]}"
    end = root.end_mark.index
    return f"{_ended(text[:end])}{indent}{entry}\n{text[end:]}"


def _ended(text: str) -> str:
    return text if not text or text.endswith("\n") else f"{text}\n"
