"""One action with its context and outcome, and many of them as a table."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator, model_validator

from doable.data.config import bare_name
from doable.data.spelling import label
from doable.data.versions import check_version
from doable.documents import Document

if TYPE_CHECKING:
    import pandas as pd

EVENT_VERSION = 1
PENDING = "pending"  # too early to tell
UNKNOWN = "unknown"  # the source cannot tell
MARKS = "marks"  # the key in a frame's `attrs` for what answers must say of each field
OWN_COLUMNS = ("id", "action", "time", "outcome")
FEW_OPEN = 0.1
"""While at most this share of the actions that are not yet due is open, the early outcomes count."""

type Key = tuple[str, str]


class Event(Document):
    version: int = EVENT_VERSION
    id: str = ""  # the log derives one for a line without
    action: str = Field(min_length=1)
    domain: str = Field(min_length=1)
    time: datetime
    context: dict[str, Any] = Field(default_factory=dict)
    pre_state: dict[str, Any] = Field(default_factory=dict)
    post_state: dict[str, Any] = Field(default_factory=dict)
    outcome: str = PENDING
    outcome_observed_at: datetime | None = None
    backfilled: bool = False
    corrected: bool | None = None
    """Whether a person overruled the export's outcome, so that no later export puts it back."""
    at_export: tuple[str, ...] = ()
    """The fields that show the state when the export was taken, not when the action was."""
    stand_ins: dict[str, str] = Field(default_factory=dict)
    """The fields that no export records, each with what stands in for it."""
    check_at: datetime | None = None
    """When the outcome is due."""
    decision: str | None = None
    option: int | None = Field(default=None, ge=0)
    """The place, among the decision's options, of the one that was taken."""
    followed: bool | None = None
    """Whether that was the option that the decision chose."""
    propensity: float | None = Field(default=None, gt=0, le=1)
    """The chance with which it was drawn, if the decision explored and was followed."""

    @property
    def before(self) -> dict[str, Any]:
        """All that was known before the action."""
        return self.pre_state | self.context

    @property
    def line(self) -> dict[str, Any]:
        """As the log holds it."""
        unmarked = {name for name in ("at_export", "stand_ins") if not getattr(self, name)}
        return self.model_dump(mode="json", exclude_none=True, exclude=unmarked)

    @property
    def key(self) -> Key:
        """Folded, or a line that says "Email" would drop out of the data without a word."""
        return bare_name(self.domain), self.id

    @property
    def pending(self) -> bool:
        return self.outcome == PENDING

    @property
    def settled(self) -> bool:
        return self.outcome not in (PENDING, UNKNOWN)

    @model_validator(mode="before")
    @classmethod
    def _check_version_and_fill_gaps(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        check_version(data, EVENT_VERSION)
        given = {key: value for key, value in data.items() if value is not None}
        return {"outcome": "observed"} | given if given.get("post_state") else given

    @field_validator("outcome")
    @classmethod
    def _unresolved_in_any_spelling(cls, outcome: str) -> str:
        return bare_name(outcome) if bare_name(outcome) in (PENDING, UNKNOWN) else outcome

    @field_validator("time", "outcome_observed_at", "check_at", mode="before")
    @classmethod
    def _iso_time(cls, value: Any) -> datetime:
        # Left to Pydantic, 20250126 would be seconds since 1970.
        try:
            time = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip())
        except (AttributeError, ValueError):
            raise ValueError(f"should be a time such as 2025-01-26T10:00:00Z, got {value!r:.60}.") from None
        if not 1900 <= time.year <= 2200:
            raise ValueError(f"the year should be from 1900 to 2200, got {time.year}.")
        return time


def contact_key(contact: object) -> str:
    """The same for every spelling that the model takes for one contact."""
    return "" if contact is None else label(str(contact)).casefold()


def ripe(events: Sequence[Event]) -> Sequence[Event]:
    """With the outcomes that came early hidden, while others of their age are open. Good news comes first,
    so counting them would bias the rate."""
    now = datetime.now(UTC)
    young = {
        place
        for place, event in enumerate(events)
        if event.check_at and event.check_at.timestamp() > now.timestamp()
    }
    if sum(events[place].pending for place in young) <= FEW_OPEN * len(young):
        return events
    return [unresolved(event) if place in young else event for place, event in enumerate(events)]


def unresolved(event: Event) -> Event:
    return event.model_copy(update={"outcome": PENDING})


def event_frame(events: Sequence[Event]) -> "pd.DataFrame":
    """A row per event. Fields keep their JSON types, and are None where absent."""
    import pandas as pd

    events = ripe(events)
    outcomes = dict.fromkeys(name for event in events for name in event.post_state)
    taken = {*OWN_COLUMNS, *outcomes}
    rows = [_fields(event, taken) for event in events]
    names = dict.fromkeys(name for row in rows for name in row) | outcomes
    fields = {name: pd.Series([row.get(name) for row in rows], dtype=object) for name in names}
    own = {
        "id": [event.id for event in events],
        "action": [event.action for event in events],
        "time": pd.to_datetime([event.time for event in events], utc=True),
        "outcome": [event.outcome for event in events],
    }
    frame = pd.DataFrame(own | {name: column for name, column in fields.items() if name not in own})
    frame.attrs[MARKS] = _marks(events)
    return frame


def _marks(events: Sequence[Event]) -> dict[str, str]:
    late = Counter(name for event in events for name in event.at_export)
    stand_ins = Counter(pair for event in events for pair in event.stand_ins.items())
    return {
        name: f"shows the state at export in {count:,} rows, which the outcome itself may have changed"
        for name, count in late.items()
    } | {
        name: f"is not recorded in {count:,} rows, where {what} stand in for it"
        for (name, what), count in stand_ins.items()
    }


def _fields(event: Event, taken: set[str]) -> dict[str, Any]:
    """A name that is taken gets its section as a prefix, so a state before never passes for an outcome."""
    row = {f"context.{name}" if name in taken else name: value for name, value in event.context.items()}
    for name, value in event.pre_state.items():
        row[f"pre_state.{name}" if name in taken or name in row else name] = value
    if not event.pending:
        for name, value in event.post_state.items():
            row[f"post_state.{name}" if name in OWN_COLUMNS else name] = value
    return row
