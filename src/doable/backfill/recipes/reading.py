"""The steps that every recipe takes, whatever it maps records to."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from doable.backfill.contract import NoOutcomes, Notice, Settings, Skipped
from doable.backfill.exports import Export
from doable.backfill.recipes.records import Sheet, folded, found, is_json, names_at_top, read_sheet
from doable.backfill.recipes.schema import Recipe
from doable.backfill.recipes.values import Fields, evaluate, is_among
from doable.data.config import time_zone
from doable.errors import InputError, did_you_mean

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")


def recognises(recipe: Recipe, export: Export) -> bool:
    if recipe.format and is_json(export) != (recipe.format == "json"):
        return False
    if not recipe.recognise:
        return export.path.suffix.lower() in SUFFIXES
    if _is_empty_page(recipe, export):
        return True
    # Folding every name of every file would be slow, and most files fail this sooner.
    if not any(folded(name).split(" ")[0] in export.head.casefold() for name in recipe.recognise[0]):
        return False
    names = names_at_top(export)
    return all(names.intersection(map(folded, choices)) for choices in recipe.recognise)


def _is_empty_page(recipe: Recipe, export: Export) -> bool:
    """It has no record to be known by, but only the recipe's two keys."""
    if not recipe.next_page or recipe.next_page not in export.head or not is_json(export):
        return False
    others = names_at_top(export) - {folded(recipe.next_page)}
    return bool(others) and others <= set(map(folded, recipe.records))


@dataclass(frozen=True)
class Reading[K]:
    rows: list[dict[K, Any]]
    remarks: list[Skipped | Notice]
    timezone: str | None
    sheet: Sheet


def read[K](recipe: Recipe, fields: Fields[K], export: Export, settings: Settings) -> Reading[K]:
    wanted = [source for value, _ in fields.values() for source in value.sources]
    try:
        sheet = read_sheet(export, wanted, recipe.records)
        for name in recipe.needs:
            if lacks(sheet, name):
                raise NoOutcomes(f"{export} lacks {name!r}, so it can show no outcome. {recipe.remedy}")
        remarks: list[Skipped | Notice] = [*sheet.skipped, *_cuts(recipe, sheet, export)]
        timezone = settings.timezone or _named_zone(recipe, sheet)
        kept = []
        for record in sheet.records:
            rules = (rule for rule in recipe.skip if is_among(found(record, rule.field), rule.spellings))
            if rule := next(rules, None):
                remarks.append(Skipped(rule.reason))
            else:
                kept.append(record)
        rows = list(evaluate(fields, replace(sheet, records=kept), timezone, settings.date_order))
    except RecursionError:
        raise InputError(f"{export} nests too deeply. Export it again.") from None
    faults = [row for row in rows if isinstance(row, Skipped)]
    if len(faults) == len(rows) > 1:
        raise InputError(
            f"No record of {export} can be read: the first has an {faults[0].reason}. "
            "Write times like 2025-01-26 14:30, and check that the recipe's `cases` list each spelling."
        )
    return Reading([row for row in rows if isinstance(row, dict)], remarks + faults, timezone, sheet)


def lacks(sheet: Sheet, name: str) -> bool:
    return bool(sheet.records) and not any(found(record, name) for record in sheet.records)


def nearest(sheet: Sheet, name: str) -> str:
    return did_you_mean(name, dict.fromkeys(key for record in sheet.records for key in record))


def _cuts(recipe: Recipe, sheet: Sheet, export: Export) -> Iterator[Notice]:
    if (count := len(sheet.records) + len(sheet.skipped)) in recipe.limits:
        yield Notice(
            f"{export} holds exactly {count:,} records, so a default limit may have cut it. {recipe.remedy}"
        )
    if recipe.next_page and any(found(sheet.wrapper, recipe.next_page)):
        yield Notice(
            f"{export} says that another page follows. Without it the rates are wrong. {recipe.remedy}"
        )


def _named_zone(recipe: Recipe, sheet: Sheet) -> str | None:
    names = Counter(
        name
        for record in sheet.records
        for name in (found(record, recipe.timezone) if recipe.timezone else ())
        if name and isinstance(name, str)
    )
    for name, _ in names.most_common(1):
        try:
            return time_zone(name).key
        except InputError:
            break  # such as "UTC+01:00", which says nothing of summer time
    return None
