"""The settings of a workspace, as config.yaml holds them."""

import re
import unicodedata
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, ValidationInfo, field_validator, model_validator

from doable.data.versions import check_version
from doable.documents import Document
from doable.errors import InputError, did_you_mean

CONFIG_VERSION = 1
UNSET = (None, "", "~", "null")  # YAML's spellings of nothing, which reach us as text


class Thresholds(Document):
    max_uncertainty: float = Field(default=0.3, ge=0)
    min_expected_utility: float = 0.1
    max_expected_harm: float = Field(default=0.1, ge=0)


class Source(Document):
    """Exports that are read together, and how."""

    paths: tuple[str, ...] = Field(min_length=1)
    format: str | None = None
    recipe: str | None = None
    date_order: str | None = None


class Config(Document):
    version: int = CONFIG_VERSION
    domains: tuple[str, ...] = ("email", "calendar", "messaging", "tasks")
    thresholds: Thresholds = Thresholds()
    protected_actions: tuple[str, ...] = (
        "delete_email",
        "cancel_meeting",
        "send_to_new_contact",
        "financial_transaction",
    )
    me: tuple[str, ...] = ()
    timezone: str | None = None
    reply_window_days: float = Field(default=7, gt=0, le=365)
    llm_model: str = Field(default="claude-opus-5-6", min_length=1)
    sources: tuple[Source, ...] = ()
    tables: dict[str, str] = Field(default_factory=dict)
    """For each domain that is not fitted on the log, its file."""

    def protects(self, action: str) -> bool:
        """Whether the action needs a person's approval, however its case and separators are spelt."""
        return bare_name(action) in {bare_name(name) for name in self.protected_actions}

    @model_validator(mode="before")
    @classmethod
    def _check_version_and_join_spellings(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        check_version(data, CONFIG_VERSION)
        if "protected" not in data:
            return data
        rest = {key: value for key, value in data.items() if key != "protected"}
        lists = (data.get("protected_actions", []), data["protected"])
        if not all(isinstance(names, list | tuple) for names in lists):
            raise ValueError("the protected actions should be a list, such as [a, b].")
        return rest | {"protected_actions": [*lists[0], *lists[1]]}

    @field_validator("protected_actions")
    @classmethod
    def _one_action_each(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        # A forgotten comma would join two names into one that protects neither.
        for name in names:
            if re.search(r"[,;，、]", name) or (" " in name and "_" in name):
                raise ValueError(f"{name!r} looks like several actions. List them apart, as in [a, b].")
        return tuple(dict.fromkeys(names))

    @field_validator("me", mode="before")
    @classmethod
    def _one_or_many(cls, me: Any) -> Any:
        if me in UNSET:
            return ()
        entries = [me] if isinstance(me, str) else me
        if not isinstance(entries, list | tuple):
            return me
        return [each for entry in entries for each in _apart(entry)]

    @field_validator("me")
    @classmethod
    def _lower_case(cls, me: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.strip().lower() for name in me if name.strip()))

    @field_validator("sources", "tables", mode="before")
    @classmethod
    def _emptied_by_hand(cls, value: Any, about: ValidationInfo) -> Any:
        return value if value not in UNSET else {} if about.field_name == "tables" else ()

    @field_validator("timezone", mode="before")
    @classmethod
    def _known_zone(cls, name: Any) -> str | None:
        return None if name in UNSET else time_zone(str(name)).key


def _apart(entry: Any) -> list[Any]:
    """Commas part addresses, but belong to a name such as "Quill, Ada"."""
    parts = str(entry).strip(", ").split(",")
    return list(parts) if all("@" in part for part in parts) else [entry]


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, sorted(available_timezones()))
        advice = hint if hint.startswith("Did") else "Give an IANA name, such as 'Europe/Berlin'."
        raise InputError(f"{name!r} is not a time zone. {advice}") from None


@lru_cache(maxsize=1024)
def bare_name(name: str) -> str:
    """What is left of a name without its case and separators."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))
