"""JSON records checked one at a time, so that a bad one costs only itself."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from doable.backfill.contract import Skipped


class Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


def checked[R: Row](kind: type[R], records: Iterable[Any]) -> Iterator[R | Skipped]:
    for record in records:
        try:
            yield kind.model_validate(record)
        except ValidationError as error:
            place = error.errors()[0]["loc"]
            yield Skipped(f"no valid {place[0]}" if place else "not a message")
