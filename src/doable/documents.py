"""Strict reading of the YAML that people write: graphs and the config."""

from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from doable.errors import InputError, did_you_mean

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000


class Document(BaseModel):
    """A frozen record in which an unknown key is an error, so a typo never switches anything off."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", populate_by_name=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known and key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}. {did_you_mean(str(key), known)}")
        return data

    @classmethod
    def parse(cls, data: Any, origin: str) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise InputError(f"{origin}: {explain(error)}") from None

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_yaml(path), str(path))


def explain(error: ValidationError) -> str:
    """The first fault that Pydantic found, as one line."""
    fault = error.errors()[0]
    place = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "value_error":
        problem = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        problem = "this is required; add it."
    else:
        expected = fault["msg"].removeprefix("Input ").replace("a valid tuple", "a list, such as [a, b]")
        problem = f"{expected.split(' or instance of')[0]}, got {fault['input']!r:.60}."
    return f"{place}: {problem}" if place else problem


def read_yaml(path: Path) -> Any:
    """Every scalar stays text, so `no`, `on` and `007` can be names; the schema gives the types."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a YAML file.")
        root = yaml.compose(path.read_bytes(), Loader=yaml.BaseLoader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except RecursionError:
        raise _too_intricate(path) from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    budget = iter(range(MAX_VALUES))

    def plain(node: yaml.Node, depth: int) -> Any:
        if depth > MAX_DEPTH or next(budget, None) is None:
            raise _too_intricate(path)
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            return node.value
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = str(plain(key_node, depth + 1))
            if key in mapping:
                raise InputError(
                    f"{path}, line {key_node.start_mark.line + 1}: {key!r} is given twice. Keep one."
                )
            mapping[key] = plain(value_node, depth + 1)
        return mapping

    return {} if root is None else plain(root, 0)


def _too_intricate(path: Path) -> InputError:
    return InputError(
        f"{path} nests deeper than {MAX_DEPTH} levels or holds over {MAX_VALUES:,} values. Simplify it."
    )
