"""When two records are of one action, and what the log then keeps."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from doable.data.events import UNKNOWN, Event, Key

NEAR = timedelta(minutes=5)
NEAR_IF_NAMED = timedelta(minutes=30)
NAMING_FIELDS = frozenset({"contact", "chat", "series", "task"})
FREE_LABELS = ("_type", "_style")
"""The ends of fields for which people have words of their own: one's warm lead is an export's external."""
SYNONYMS = {"add": "create", "book": "create", "schedule": "create", "reply": "send", "followup": "send"}
OBJECTS = frozenset({"email", "mail", "message", "meeting", "event", "task", "to", "new", "contact"})


def nearest_pairs[A, B](
    ones: Iterable[tuple[datetime, A]],
    others: Iterable[tuple[datetime, B]],
    within: timedelta,
    fits: Callable[[A, B], bool],
) -> dict[A, B]:
    """Pairs off those that fit, the nearest in time first, and each at most once."""
    ordered = sorted(others, key=lambda other: other[0])
    times = [time for time, _ in ordered]
    candidates = [
        (abs(time - then), one, other)
        for time, one in ones
        for then, other in ordered[bisect_left(times, time - within) : bisect_right(times, time + within)]
        if fits(one, other)
    ]
    pairs: dict[A, B] = {}
    taken = set()
    for _, one, other in sorted(candidates, key=lambda candidate: candidate[0]):
        if one not in pairs and other not in taken:
            pairs[one] = other
            taken.add(other)
    return pairs


def recorded_live(events: Sequence[Event], log: Mapping[Key, Event]) -> dict[Key, Key]:
    """For each backfilled event that the log holds as a live one under another id, the key of that one."""
    live = [event for event in log.values() if not event.backfilled]
    if not live:
        return {}
    given = {event.key: event for event in events if event.backfilled}
    pairs = nearest_pairs(
        [(event.time, event.key) for event in live if event.key not in given],
        [(event.time, key) for key, event in given.items() if key not in log],
        NEAR_IF_NAMED,
        lambda logged, exported: _same_action(log[logged], given[exported]),
    )
    return {exported: logged for logged, exported in pairs.items()}


def without_doubles(log: dict[Key, Event]) -> dict[Key, Event]:
    """Join each live line to the backfilled event that the log already held for it, if there is one."""
    live = [event for event in log.values() if not event.backfilled]
    if not 0 < len(live) < len(log):
        return log
    place = {key: position for position, key in enumerate(log)}
    pairs = nearest_pairs(
        [(event.time, event.key) for event in live],
        [(event.time, key) for key, event in log.items() if event.backfilled],
        NEAR,
        lambda logged, exported: place[exported] < place[logged] and _same_action(log[logged], log[exported]),
    )
    joined = {logged: combined(log[exported], log[logged]) for logged, exported in pairs.items()}
    doubles = set(pairs.values())
    return {key: joined.get(key, event) for key, event in log.items() if key not in doubles}


def combined(old: Event, new: Event) -> Event:
    """What the log keeps of two versions of an event."""
    if old.backfilled == new.backfilled and not (old.corrected and new.backfilled):
        if _knows_more(old, new):
            return old
        return _with_additions(old, new) if new.backfilled else new
    own, exported = (old, new) if new.backfilled else (new, old)
    own = _with_context(own, exported, is_newer=exported is new)
    if own.settled or not exported.settled:
        return own
    outcomes = {
        name: value
        for name, value in exported.post_state.items()
        if name not in own.post_state or name not in exported.stand_ins
    }
    ending = {"outcome": exported.outcome, "outcome_observed_at": exported.outcome_observed_at}
    return _taking(own, exported, {"post_state": outcomes}).model_copy(update=ending)


def _with_context(own: Event, exported: Event, *, is_newer: bool) -> Event:
    """The export supplies what a record left out or only guessed, and what an earlier export had shown."""
    outdated = own.at_export if is_newer else ()
    taken: dict[str, dict[str, Any]] = {"context": {}, "pre_state": {}}
    for name, value in exported.before.items():
        is_better = name in outdated or (name in own.stand_ins and name not in exported.stand_ins)
        if value is not None and (own.before.get(name) is None or is_better):
            holder = own if name in own.before else exported
            taken["context" if name in holder.context else "pre_state"][name] = value
    return _taking(own, exported, taken)


def _taking(event: Event, source: Event, sections: Mapping[str, Mapping[str, Any]]) -> Event:
    """With these fields of the source, and the marks that it gives them."""
    names = {name for fields in sections.values() for name in fields}
    if not names:
        return event
    late = {*event.at_export} - names | names.intersection(source.at_export)
    return event.model_copy(
        update={
            **{section: getattr(event, section) | fields for section, fields in sections.items()},
            "at_export": tuple(n for n in dict.fromkeys([*event.at_export, *source.at_export]) if n in late),
            "stand_ins": {k: v for k, v in event.stand_ins.items() if k not in names}
            | {k: v for k, v in source.stand_ins.items() if k in names},
        }
    )


def _with_additions(old: Event, new: Event) -> Event:
    """Keeps the fields that this export lacks, such as those that the user added to the event."""

    def lacking(section: str) -> dict[str, Any]:
        return {
            name: value for name, value in getattr(old, section).items() if name not in getattr(new, section)
        }

    # What showed the state at an earlier export, and is gone from this one, has been removed since.
    added = {
        section: {name: value for name, value in lacking(section).items() if name not in old.at_export}
        for section in ("context", "pre_state")
    }
    if not old.settled or old.outcome == new.outcome:  # else they may belong to the old outcome
        added["post_state"] = lacking("post_state")
    return _taking(new, old, added)


def _same_action(live: Event, exported: Event) -> bool:
    if live.key[0] != exported.key[0]:
        return False
    mine, theirs = ({SYNONYMS.get(word, word) for word in _words(each.action)} for each in (live, exported))
    if mine != theirs and not (mine & theirs) - OBJECTS:
        return False
    # Numbers are left aside, as people round them and count in their own ways.
    agree = {
        name: _agree(value, exported.context[name])
        for name, value in live.context.items()
        if exported.context.get(name) is not None
        and (name in NAMING_FIELDS or (isinstance(value, str | bool) and name not in live.at_export))
    }
    if named := agree.keys() & NAMING_FIELDS:
        return all(agree[name] for name in named)
    near = abs(live.time - exported.time) <= NEAR
    return near and all(same or name.endswith(FREE_LABELS) for name, same in agree.items())


def _agree(one: object, other: object) -> bool:
    """Bo agrees with bo@example.com."""
    return _words(one) <= _words(other) or _words(other) <= _words(one)


def _words(value: object) -> set[str]:
    return set(re.findall(r"[^\W_]+", str(value).casefold()))


def _knows_more(old: Event, new: Event) -> bool:
    if old.settled and new.settled:
        shared = old.post_state.keys() & new.post_state.keys()
        was, now = shared & old.stand_ins.keys(), shared & new.stand_ins.keys()
        if was < now or now < was:  # a record beats a stand-in
            return was < now
        seen, seen_now = old.outcome_observed_at, new.outcome_observed_at
        if _knowledge(old) == _knowledge(new) and old.outcome != new.outcome and seen and seen_now:
            return seen > seen_now
    return _knowledge(old) > _knowledge(new)


def _knowledge(event: Event) -> tuple[bool, ...]:
    """Ranks versions of an event. A partial export can miss what happened, but cannot make it up."""
    states = event.post_state.values()
    success = event.settled and any(state is True for state in states)
    silence = not success and any(state is False for state in states)
    return event.settled, success, event.settled and not silence, event.outcome != UNKNOWN
