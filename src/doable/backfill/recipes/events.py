"""Recipes and Python functions that map records straight to events, in any domain."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from doable.backfill.contract import Derived, Notice, Settings, Skipped
from doable.backfill.exports import Export
from doable.backfill.recipes import reading
from doable.backfill.recipes.records import Record, read_sheet
from doable.backfill.recipes.schema import EventMap, Kind, Recipe, Value
from doable.data.events import PENDING, Event
from doable.data.log import event_id
from doable.errors import InputError

type Function = Callable[[Record], Event | dict[str, Any] | None]
type Place = tuple[str, str | None]  # a key of the event, and the name within it if it is a section

SECTIONS = ("context", "pre_state", "post_state")
KINDS: dict[str, Kind] = {
    "id": "joined",
    "action": "text",
    "time": "time",
    "outcome": "text",
    "outcome_observed_at": "time",
}


@dataclass
class EventRecipe:
    recipe: Recipe
    mapping: EventMap
    DOMAIN: str
    timezone: str | None = None
    """As the files read so far name it."""

    def recognises(self, export: Export) -> bool:
        return reading.recognises(self.recipe, export)

    def read(self, export: Export, settings: Settings) -> Iterator[Event | Skipped | Notice]:
        fields = self._fields()
        result = reading.read(self.recipe, fields, export, settings)
        self.timezone = result.timezone or self.timezone
        for (key, _), (value, _) in fields.items():
            if value.sources and all(reading.lacks(result.sheet, name) for name in value.sources):
                name = value.sources[0]
                fault = f"No record of {export} has the field {name!r}. {reading.nearest(result.sheet, name)}"
                if key in ("id", "action", "time"):
                    raise InputError(fault)
                yield Notice(fault)
        yield from result.remarks
        yield from _identified(map(self._event, result.rows))

    def derive(self, records: Callable[[], Iterator[Event]], settings: Settings) -> Derived:
        events = list(records())
        window = timedelta(days=self.mapping.window_days)
        return _derived(events, settings, settings.timezone or self.timezone, window)

    def _fields(self) -> dict[Place, tuple[Value, Kind | None]]:
        fields: dict[Place, tuple[Value, Kind | None]] = {
            (key, None): (value, kind) for key, kind in KINDS.items() if (value := getattr(self.mapping, key))
        }
        for section in SECTIONS:
            fields |= {
                (section, name): (value, None) for name, value in getattr(self.mapping, section).items()
            }
        return fields

    def _event(self, row: dict[Place, Any]) -> Event | Skipped:
        data = self.mapping.model_dump(include={"domain", "at_export", "stand_ins"})
        for (key, name), value in row.items():
            if name is None:
                data[key] = value
            else:
                data.setdefault(key, {})[name] = value
        if missing := [key for key in ("time", "action") if not data.get(key)]:
            return Skipped(f"no {missing[0]}")
        return Event.parse(data, "The recipe's event")


@dataclass
class FunctionRecipe:
    function: Function
    DOMAIN: str = ""
    """Each event names its own."""

    def recognises(self, export: Export) -> bool:
        return export.path.suffix.lower() in reading.SUFFIXES

    def read(self, export: Export, settings: Settings) -> Iterator[Event | Skipped]:
        sheet = read_sheet(export)
        faults: list[Exception] = []
        events: list[Event | Skipped] = []
        for record in sheet.records:
            try:
                given = self.function(record)
                events.append(
                    Skipped("left out by the recipe") if given is None else _checked(given, settings.timezone)
                )
            except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
                faults.append(error)
                events.append(Skipped(f"{type(error).__name__} in the recipe"))
        if faults and not any(isinstance(event, Event) for event in events):
            raise InputError(
                f"The recipe made no event from {export}. Mend its first fault: {faults[0]!r}"
            ) from faults[0]
        yield from sheet.skipped
        yield from _identified(events)

    def derive(self, records: Callable[[], Iterator[Event]], settings: Settings) -> Derived:
        return _derived(list(records()), settings, settings.timezone, timedelta(0))


def _checked(given: Event | dict[str, Any], zone: str | None) -> Event:
    event = Event.parse(given, "its event")
    times = {key: _in_utc(time, zone) for key in KINDS if isinstance(time := getattr(event, key), datetime)}
    return event.model_copy(update=times)


def _in_utc(time: datetime, zone: str | None) -> datetime:
    if not (time.tzinfo or zone):
        raise InputError(f"{time} names no time zone. Give one, as in --timezone Europe/Berlin.")
    return time.replace(tzinfo=time.tzinfo or ZoneInfo(str(zone))).astimezone(UTC)


def _identified(events: Iterable[Event | Skipped]) -> Iterator[Event | Skipped]:
    """Without an id, an event is known by what a later export cannot change."""
    twins: Counter[str] = Counter()
    for event in events:
        if isinstance(event, Skipped):
            yield event
            continue
        stored = event.model_dump(mode="json")  # as the log will give it back
        if not event.id:
            before = event.context | event.pre_state
            fixed = {name: value for name, value in before.items() if name not in event.at_export}
            key = json.dumps([event.action, stored["time"], fixed], sort_keys=True, default=str)
            twins[key] += 1
            stored["id"] = event_id(f"{key}#{twins[key]}")
        yield Event.model_validate(stored | {"backfilled": True})


def _derived(events: list[Event], settings: Settings, timezone: str | None, window: timedelta) -> Derived:
    now = datetime.now(UTC)
    seen = [time for event in events for time in (event.time, event.outcome_observed_at) if time]
    last = max((time for time in seen if time <= now), default=now)
    until = _in_utc(settings.until, timezone or "UTC") if settings.until else last

    skipped: Counter[str] = Counter()
    latest: dict[tuple[str, str], Event] = {}
    for event in sorted(events, key=lambda event: not event.pending):  # so that a resolved copy wins
        if event.time > until:
            skipped["dated after the export"] += 1
            continue
        skipped["duplicate"] += (event.domain, event.id) in latest
        # Even if it has its outcome: counting early outcomes alone would bias the rate.
        if event.time + window > until:
            event = event.model_copy(
                update={"outcome": PENDING, "post_state": {}, "outcome_observed_at": None}
            )
        latest[event.domain, event.id] = event
    warnings = [] if timezone else ["Parts of the day will be in UTC. For your own, give --timezone."]
    return Derived(list(latest.values()), +skipped, (), timezone, warnings)
