"""Readers made from recipes: YAML documents, or Python functions, that map CSV or JSON records."""

from functools import cache
from importlib.resources import as_file, files
from pathlib import Path

from doable.backfill.contract import Reader
from doable.backfill.recipes.events import EventRecipe, Function, FunctionRecipe
from doable.backfill.recipes.schema import Recipe
from doable.backfill.recipes.tasks import TaskRecipe
from doable.errors import InputError, did_you_mean


def reader_from(recipe: str | Path | Function) -> Reader:
    """From a built-in recipe's name, the path of a YAML file, or a function from a record to an event."""
    if callable(recipe):
        return FunctionRecipe(recipe)
    known = built_in()
    if isinstance(recipe, str) and recipe in known:
        return known[recipe]
    path = Path(recipe).expanduser()
    if not path.suffix and not path.is_file():
        raise InputError(
            f"There is no recipe {str(recipe)!r}. {did_you_mean(str(recipe), known)} "
            "Or give the path of a YAML file."
        )
    return _reader(Recipe.load(path))


@cache
def built_in() -> dict[str, Reader]:
    with as_file(files("doable_assets") / "backfill") as folder:
        return {path.stem: _reader(Recipe.load(path)) for path in sorted(folder.glob("*.yaml"))}


def _reader(recipe: Recipe) -> Reader:
    if recipe.event:
        return EventRecipe(recipe, recipe.event, recipe.event.domain)
    assert recipe.task
    return TaskRecipe(recipe, recipe.task)
