"""Node types. A module in this package that subclasses `Family` and sets `type` is found by itself."""

from doable.discovery import members
from doable.errors import InputError, did_you_mean
from doable.models.families.base import FAMILIES, Family


def families() -> dict[str, type[Family]]:
    members(__name__)
    return FAMILIES


def family_of(name: str, node_type: str) -> type[Family]:
    if node_type not in families():
        choices = [*families(), "group", "hidden"]
        raise InputError(
            f"Node {name!r} has the unknown type {node_type!r}. {did_you_mean(node_type, choices)}"
        )
    return families()[node_type]
