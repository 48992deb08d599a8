"""Finds the time zone behind the UTC offsets that someone's clock wrote."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from doable.errors import InputError

type Stamp = tuple[datetime, int]  # a moment, and the clock's offset from UTC in seconds

NEARLY_ALL = 0.8  # people travel
SAMPLE = 200
# Many zones keep the same time. Of those, name one that people know.
FAMILIAR = (
    "UTC Europe/London Europe/Berlin Europe/Athens Europe/Moscow America/New_York America/Chicago "
    "America/Denver America/Los_Angeles America/Phoenix America/Sao_Paulo America/Mexico_City America/Bogota "
    "America/Halifax Asia/Shanghai Asia/Tokyo Asia/Kolkata Asia/Dubai Asia/Bangkok Asia/Karachi "
    "Australia/Sydney Australia/Brisbane Pacific/Auckland Pacific/Honolulu Africa/Lagos Africa/Johannesburg"
)


def settle_zone(given: str | None, stamps: Sequence[Stamp]) -> tuple[str, list[str]]:
    """The zone to use, and what the user should know about it."""
    sample = sorted(stamps)[:: len(stamps) // SAMPLE + 1]
    if given:
        local = [stamp for stamp in sample if stamp[1]]  # many servers write UTC wherever the sender is
        if not local or _agreement(given, local) >= NEARLY_ALL:
            return given, []
        return given, [
            f"Many of the times that you wrote do not fit the time zone {given}, so parts of the day may be "
            "wrong. If it is not yours, run again with --timezone."
        ]
    if not sample:
        raise InputError("The export does not show your time zone. Give it, as in --timezone Europe/Berlin.")
    zone = _best(FAMILIAR.split(), sample)
    if _agreement(zone, sample) < 1:
        zone = _best([zone, *sorted(name for name in available_timezones() if "/" in name)], sample)
    share = _agreement(zone, sample)
    if share < NEARLY_ALL:
        raise InputError(
            f"The times that you wrote fit no one time zone (the best, {zone}, fits {share:.0%}). "
            f"Give yours, as in --timezone {zone}."
        )
    caveat = " Some servers write UTC wherever you are." if zone == "UTC" else ""
    return zone, [
        f"Took your time zone to be {zone}, which fits {share:.0%} of the times that you wrote.{caveat} "
        "If that is wrong, run again with --timezone."
    ]


def _best(names: Sequence[str], stamps: Sequence[Stamp]) -> str:
    return max(names, key=lambda name: _agreement(name, stamps))


def _agreement(name: str, stamps: Sequence[Stamp]) -> float:
    zone = ZoneInfo(name)
    fits = sum(time.astimezone(zone).utcoffset() == timedelta(seconds=offset) for time, offset in stamps)
    return fits / len(stamps)
