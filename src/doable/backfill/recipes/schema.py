"""The recipe format."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from doable.backfill.tasks.record import Priority, Status
from doable.data.versions import check_version
from doable.documents import Document
from doable.errors import did_you_mean

RECIPE_VERSION = 1

type Kind = Literal["text", "number", "truth", "time", "list", "joined", "count", "length", "present"]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]


class Value(Document):
    """How to get one value from a record. A bare name is short for `{from: name}`."""

    sources: Names = Field(default=(), alias="from")
    constant: str | None = Field(default=None, alias="value")
    where: str | None = None
    cases: dict[str, Names] = Field(default_factory=dict)
    otherwise: str | None = None
    unlisted: dict[str, str] = Field(default_factory=dict)
    default: str | None = None
    kind: Kind | None = Field(default=None, alias="as")

    @model_validator(mode="before")
    @classmethod
    def _bare_names(cls, data: Any) -> Any:
        return {"from": data} if isinstance(data, str | list) else data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.sources) == (self.constant is not None):
            raise ValueError("give either `from`, a field of the record, or `value`, a constant.")
        if self.otherwise is not None and not self.cases:
            raise ValueError("`otherwise` needs `cases`. For a field that is empty, use `default`.")
        if self.unlisted and not (self.cases and set(self.unlisted) <= set(self.sources)):
            raise ValueError("`unlisted` needs `cases`, and may name only the fields in `from`.")
        return self


class Skip(Document):
    field: str
    spellings: Names = Field(alias="is")
    reason: str


class EventMap(Document):
    domain: str = Field(min_length=1)
    id: Value | None = None
    action: Value
    time: Value
    context: dict[str, Value] = Field(default_factory=dict)
    pre_state: dict[str, Value] = Field(default_factory=dict)
    post_state: dict[str, Value] = Field(default_factory=dict)
    outcome: Value | None = None
    outcome_observed_at: Value | None = None
    window_days: float = Field(default=0, ge=0, le=36_500)
    at_export: Names = ()
    stand_ins: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _marks_name_fields(self) -> Self:
        fields = [*self.context, *self.pre_state, *self.post_state]
        for name in (*self.at_export, *self.stand_ins):
            if name not in fields:
                raise ValueError(f"{name!r} is marked, but is not a field. {did_you_mean(name, fields)}")
        return self


class TaskMap(Document):
    tracker: str
    closed_by_period: bool = False
    id: Value
    created: Value
    closed: Value
    status: Value | None = None
    done: Value | None = None
    modified: Value | None = None
    due: Value | None = None
    priority: Value | None = None
    project: Value | None = None
    characters: Value | None = None
    labels: Value | None = None
    recurring: Value | None = None
    author: Value | None = None
    assignees: Value | None = None
    me: Value | None = None

    @model_validator(mode="after")
    def _known_words(self) -> Self:
        for name, words in WORDS.items():
            if not (value := getattr(self, name)):
                continue
            for word in (
                *value.cases,
                *value.unlisted.values(),
                value.otherwise,
                value.default,
                value.constant,
            ):
                if word is not None and word not in words:
                    raise ValueError(f"{word!r} is not a {name}. {did_you_mean(word, words)}")
        return self


WORDS = {"status": (*get_args(Status.__value__), "closed"), "priority": get_args(Priority.__value__)}


class Recipe(Document):
    version: int = RECIPE_VERSION
    format: Literal["csv", "json"] | None = None
    recognise: tuple[Names, ...] = ()
    needs: Names = ()
    records: Names = ()
    limits: tuple[int, ...] = ()
    next_page: str | None = None
    remedy: str = "Export all records, with all their fields."
    timezone: str | None = None
    skip: tuple[Skip, ...] = ()
    event: EventMap | None = None
    task: TaskMap | None = None

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, data: Any) -> Any:
        if isinstance(data, dict):
            check_version(data, RECIPE_VERSION)
        return data

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.event is None) == (self.task is None):
            raise ValueError("a recipe maps records either to an `event` or to a `task`. Give one of them.")
        return self
