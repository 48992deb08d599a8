"""Finds the user among the authors, and the user's time zone."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC
from zoneinfo import available_timezones

from doable.backfill.chat.record import ME, Chat, Message, Person
from doable.backfill.timezones import settle_zone
from doable.errors import InputError

CANDIDATES = 5

type Exported = Mapping[Chat, Sequence[Message]]


def find_me(exported: Exported, me: Collection[str]) -> tuple[set[Person], list[str]]:
    """The user on each platform, and what to say of those that were inferred."""
    platforms: dict[str, dict[Chat, Collection[Person]]] = defaultdict(dict)
    for chat, messages in exported.items():
        if not chat.marks_me:
            platforms[chat.platform][chat] = dict.fromkeys(message.author for message in messages)

    found, notes = {ME}, []
    for platform, chats in platforms.items():
        people = Counter(person for authors in chats.values() for person in authors)
        named = _named(people, me, platform)
        if not named:
            named = _counterparts(exported, chats)
            if len(named) != 1:
                likely = _listed([person for person, _ in people.most_common(CANDIDATES)])
                raise InputError(
                    f"The {platform} export does not say which author is you. "
                    f"Give your name or id with --me. Likely: {likely}."
                )
            notes.append(f"Took you to be {_listed(named)} on {platform}. If that is wrong, give --me.")
        found.update(named)
    return found, notes


def called(me: Collection[Person], given: Collection[str]) -> tuple[str, ...]:
    """The user's ids, and those of the given names that the user goes by."""
    people = set(me) - {ME}
    names = {name.lower() for person in people for name in _names(person)}.intersection(given)
    return tuple(sorted(names | {person.id.lower() for person in people}))


def _named(people: Collection[Person], me: Collection[str], platform: str) -> list[Person]:
    ids = {person.id for person in people if person.id.lower() in me}
    if not ids:
        namesakes = {p.id: p for p in people if any(name.lower() in me for name in _names(p))}
        if len(namesakes) > 1:
            raise InputError(
                f"Several people on {platform} go by your name: {_listed(namesakes.values())}. "
                "Give your id with --me."
            )
        ids = set(namesakes)
    return [person for person in people if person.id in ids]


def _counterparts(exported: Exported, chats: Mapping[Chat, Collection[Person]]) -> list[Person]:
    """A chat between two is named after the one who is not the user."""
    found = []
    for chat, authors in chats.items():
        others = [person for person in authors if chat.name not in _names(person)]
        if len(authors) == 2 and len(others) == 1 and not exported[chat][-1].in_group:
            found += others
    return list(dict.fromkeys(found))


def _names(person: Person) -> tuple[str, ...]:
    return person.name, *person.aliases


def _listed(people: Collection[Person]) -> str:
    return ", ".join(repr(p.name) if p.name == p.id else f"{p.name!r} ({p.id})" for p in people)


def find_zone(exported: Exported, me: Collection[Person], given: str | None) -> tuple[str, list[str]]:
    if given:
        return given, []
    if stated := sorted({p.timezone for p in me if p.timezone} & available_timezones()):
        return stated[0], [
            f"Took your time zone to be {stated[0]}, as in your profile. "
            "If that is wrong, run again with --timezone."
        ]
    stamps = [
        (message.time.astimezone(UTC), int(offset.total_seconds()))
        for messages in exported.values()
        for message in messages
        if (offset := message.time.utcoffset()) is not None
    ]
    return settle_zone(None, stamps if any(offset for _, offset in stamps) else [])
