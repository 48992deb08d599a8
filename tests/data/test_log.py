import json
from datetime import UTC, datetime

import pytest

from doable.data.events import Event, event_frame
from doable.data.journal import Journal
from doable.data.log import ActionLog, Merged
from doable.errors import InputError

LINE = {
    "action": "send_followup",
    "domain": "email",
    "context": {"recipient_type": "warm_lead", "prior_touches": 2},
    "time": "2025-01-26T10:00:00Z",
    "pre_state": {"days_since_last_contact": 7},
    "post_state": {"reply_received": True, "reply_delay_hours": 4},
    "outcome": "positive_reply",
    "outcome_observed_at": "2025-01-26T14:00:00Z",
    "backfilled": False,
}
BY_KNOWLEDGE = [
    {"outcome": "unknown", "post_state": {}},
    {"outcome": "pending", "post_state": {}},
    {"outcome": "no_reply", "post_state": {"reply_received": False}},
    {"outcome": "bounced", "post_state": {}},
    {"outcome": "reply", "post_state": {"reply_received": True}},
]


@pytest.fixture
def log_of(tmp_path):
    def log_of(*lines):
        (tmp_path / "log.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        return ActionLog(Journal(tmp_path / "log.jsonl"), "Europe/Berlin")

    return log_of


def test_hand_written_lines_have_ids_that_survive_a_shuffle(log_of):
    other = LINE | {"action": "send_email"}
    events = log_of(LINE, LINE, other).events("email")
    assert len({event.id for event in events}) == 3
    assert log_of(other, LINE | {"domain": "tasks"}, LINE, LINE).events("email") == events


def test_a_later_line_supersedes_even_a_derived_id(log_of):
    (event,) = log_of(LINE).events("email")
    (later,) = log_of(LINE, LINE | {"id": event.id, "outcome": "angry_reply"}).events("email")
    assert later.outcome == "angry_reply"


def test_find_takes_a_unique_prefix(log_of):
    log = log_of(*(LINE | {"id": id} for id in ("ab", "abc", "xyz")))
    assert [log.find("email", id).id for id in ("ab", "x")] == ["ab", "xyz"]
    with pytest.raises(InputError, match="Give more"):
        log.find("email", "a")
    with pytest.raises(InputError, match="No email event"):
        log.find("email", "q")


def test_merge_only_ever_learns(log_of):
    log = log_of()
    versions = [Event(**LINE | {"id": "a"} | outcome) for outcome in BY_KNOWLEDGE]
    assert log.merge(versions[:1]) == Merged(1, 0, 0)
    for known, version in enumerate(versions[1:], start=2):
        assert log.merge([version]) == Merged(0, 1, 0)
        assert log.merge(versions[:known]) == Merged(0, 0, known)
    assert log.events("email") == versions[-1:]


def exported(minute=1, id="x", **changes):
    context = {"contact": "bo@example.com", "recipient_type": "external", "prior_touches": 1, "room": "a"}
    fields = {"id": id, "action": "send_email", "time": f"2025-01-26T10:{minute:02}:00Z", "context": context}
    return Event(**LINE | fields | {"outcome": "reply", "backfilled": True} | changes)


@pytest.mark.parametrize(
    ("live", "minute", "same"),
    [
        ({}, 1, True),
        ({}, 20, False),
        ({"id": "x"}, 50, True),
        ({"context": {"contact": "Bo"}}, 20, True),
        ({"context": {"contact": "cy@example.com"}}, 0, False),
        ({"context": {"room": "b"}}, 0, False),
        ({"action": "delete_email"}, 0, False),
        ({"domain": "tasks"}, 0, False),
    ],
)
def test_a_live_action_is_neither_doubled_nor_overwritten(log_of, live, minute, same):
    log = log_of(LINE | live)
    (before,) = log.events()
    assert log.merge([exported(minute)]) == Merged(not same, same, 0)
    assert log.merge([exported(minute)]) == Merged(0, 0, 1)
    filled = before.model_copy(update={"context": exported().context | before.context}) if same else before
    assert [event for event in log.events() if not event.backfilled] == [filled]


@pytest.mark.parametrize("export_first", [False, True])
def test_an_export_fills_in_what_a_record_left_out_or_guessed(log_of, export_first):
    live = LINE | {"context": {"gap": 1, "size": 1}, "pre_state": {}, "outcome": "pending"}
    live |= {"post_state": {"focus": 0.2}, "stand_ins": {"gap": "guesses", "size": "guesses"}}
    twin = exported(
        context={"room": "a", "size": 9},
        pre_state={"gap": 5, "wait": 3},
        post_state={"focus": 1, "reply_received": True},
        stand_ins={"size": "others", "focus": "others", "wait": "others"},
        at_export=["room"],
    )
    log = log_of(twin.line, live) if export_first else log_of(live)
    log.merge([twin])
    (event,) = log.events()
    assert (event.context, event.pre_state) == ({"gap": 5, "size": 1, "room": "a"}, {"wait": 3})
    assert (event.stand_ins, event.at_export) == ({"size": "guesses", "wait": "others"}, ("room",))
    assert (event.post_state, log.find(None, event.id)) == ({"focus": 0.2, "reply_received": True}, event)
    assert log.merge([twin.model_copy(update={"context": {"room": "b"}})]) == Merged(0, 1, 0)
    assert [event.context["room"] for event in log.events()] == ["b"]


def test_an_export_resolves_the_nearest_live_action(log_of):
    log = log_of(LINE | {"post_state": {}, "outcome": "pending"})
    events = [exported(3, "y", outcome="other"), exported(1)]
    assert log.merge(events) == Merged(1, 1, 0)
    assert log.merge(events) == Merged(0, 0, 2)
    live = log.events()[0]
    assert (live.outcome, live.backfilled) == ("reply", False)
    assert live.context.items() >= LINE["context"].items()


def test_the_frame_is_flat_and_hides_pending_outcomes(log_of):
    pending = LINE | {"time": "2025-07-01 12:00", "outcome": "pending", "pre_state": None}
    first, second = event_frame(log_of(LINE, pending).events("email")).to_dict("records")
    assert first.items() >= (LINE["context"] | LINE["pre_state"] | LINE["post_state"]).items()
    assert second["time"] == datetime(2025, 7, 1, 10, tzinfo=UTC)
    assert second["reply_received"] is second["days_since_last_contact"] is None
    assert list(event_frame([])) == ["id", "action", "time", "outcome"]


def test_a_state_before_never_passes_for_an_outcome(log_of):
    done = LINE | {"pre_state": {"done": False}, "post_state": {"done": True}}
    waiting = done | {"time": "2025-02-01", "post_state": {}, "outcome": "pending"}
    frame = event_frame(log_of(done, waiting).events("email"))
    assert list(frame["done"]) == [True, None]
    assert list(frame["pre_state.done"]) == [False, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": "01/02/2025"}, "should be a time"),
        ({"time": 20250126}, "should be a time"),
        ({"post_sate": {}}, "Did you mean 'post_state'"),
        ({"version": 2, "more": 1}, "Upgrade doable"),
    ],
)
def test_a_bad_event_is_named(log_of, change, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        log_of(LINE, LINE | change).events("email")


def test_domain_and_pending_are_known_in_any_spelling(log_of):
    (event,) = log_of(LINE | {"domain": "E-Mail ", "outcome": "Pending"}).events("email")
    assert event.pending


def test_a_line_added_after_the_backfill_does_not_double_its_action(tmp_path):
    log = ActionLog(Journal(tmp_path / "log.jsonl"))
    line = {
        "action": "send_email",
        "domain": "email",
        "time": "2025-01-26T10:00:00Z",
        "context": {"contact": "bo@example.org"},
    }
    exported = Event(**line, id="exported", backfilled=True, post_state={"reply_received": True})
    log.merge([exported])
    with log.path.open("a") as file:
        print(json.dumps(line | {"time": "2025-01-26T10:02:00Z"}), file=file)
    (event,) = log.events("email")
    assert (event.backfilled, event.post_state) == (False, {"reply_received": True})
    assert log.merge([exported]).unchanged == 1


def test_an_export_keeps_the_outcomes_that_were_added_to_its_event(tmp_path):
    log = ActionLog(Journal(tmp_path / "log.jsonl"))
    exported = Event.parse(LINE | {"id": "a", "backfilled": True}, "line")
    log.merge([exported.model_copy(update={"post_state": exported.post_state | {"opened": True}})])
    assert log.merge([exported]) == Merged(0, 0, 1)
    assert log.events()[0].post_state["opened"] is True
