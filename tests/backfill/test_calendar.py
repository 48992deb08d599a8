import json
from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doable.backfill.contract import Notice, Settings, Skipped
from doable.backfill.domains.calendar import derive
from doable.backfill.exports import Export
from doable.backfill.readers import google_calendar, ics
from doable.backfill.run import backfill
from doable.data.workspace import Workspace
from doable.errors import InputError

ME = "ada@example.org"
BERLIN = "TZID=Europe/Berlin"
PEOPLE = (
    f"ORGANIZER:mailto:{ME}",
    f"ATTENDEE;PARTSTAT=ACCEPTED:mailto:{ME}",
    "ATTENDEE;PARTSTAT=accepted:MAILTO:Bo@example.org",
    "ATTENDEE;PARTSTAT=NEEDS-ACTION:mailto:cy@example.org",
    "ATTENDEE;CUTYPE=ROOM;PARTSTAT=ACCEPTED:mailto:room@example.org",
)
quickly = settings(derandomize=True, deadline=None, max_examples=80, database=None)


def entry(uid, start, *lines, length="PT1H", zone=BERLIN):
    lines = [f"UID:{uid}", f"DTSTART;{zone}:{start}00", f"DURATION:{length}", "SUMMARY:Secret", *lines]
    return "\r\n".join(["BEGIN:VEVENT", *lines, "END:VEVENT", ""])


def calendar(*entries):
    head = f"BEGIN:VCALENDAR\r\nX-WR-CALNAME:{ME}\r\nX-WR-TIMEZONE:Europe/Berlin\r\n"
    return "".join([head, *entries, "END:VCALENDAR"])


def item(start, hours=1, **fields):
    begins = datetime.fromisoformat(start)
    return {
        "iCalUID": "k@google.com",
        "start": {"dateTime": start, "timeZone": "Europe/Berlin"},
        "end": {"dateTime": (begins + timedelta(hours=hours)).isoformat()},
        "organizer": {"email": ME, "self": True},
        "attendees": [
            {"email": ME, "responseStatus": "accepted", "self": True},
            {"email": "bo@example.org", "responseStatus": "accepted"},
            {"email": "cy@example.org", "responseStatus": "needsAction"},
            {"email": "room@example.org", "responseStatus": "accepted", "resource": True},
        ],
    } | fields


def occurrence(slot, start=None, **fields):
    return item(start or slot, recurringEventId="k", originalStartTime={"dateTime": slot}, **fields)


def export(text):
    content = text if isinstance(text, bytes) else text.encode()
    return Export("export", len(content), lambda: BytesIO(content), {})


def derived(text, reader=ics, until="2024-06-01", me=(), timezone=None):
    """The result, with the reader's skips and notices added."""
    options = Settings(me, timezone, until and datetime.fromisoformat(until), timedelta(days=7), [])
    records = list(reader.read(export(text), options))
    result = derive(lambda: (r for r in records if not isinstance(r, Skipped | Notice)), options)
    result.skipped.update(record.reason for record in records if isinstance(record, Skipped))
    result.warnings.extend(record.text for record in records if isinstance(record, Notice))
    return result


def times(events):
    return [f"{event.time.astimezone(UTC):%m-%d %H:%M}" for event in events]


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace").create()


@pytest.fixture
def load(workspace, tmp_path):
    def load(*texts, until="2024-06-01", **options):
        paths = [tmp_path / f"{n}.{'ics' if text[0] == 'B' else 'json'}" for n, text in enumerate(texts)]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return backfill(workspace, paths, until=until, **options)

    return load


SERIES = calendar(
    entry("k@google.com", "20240326T1500", f"RECURRENCE-ID;{BERLIN}:20240326T100000", *PEOPLE, length="PT2H"),
    entry("k@google.com", "20240319T1000", "RRULE:FREQ=WEEKLY;COUNT=3", "EXDATE:20240402T080000Z", *PEOPLE),
)
INSTANCES = [
    occurrence("2024-03-19T10:00:00+01:00"),
    occurrence("2024-03-26T09:00:00Z", "2024-03-26T15:00:00+01:00", hours=2),
    {
        "status": "cancelled",
        "recurringEventId": "k",
        "originalStartTime": {"dateTime": "2024-04-02T10:00:00+02:00"},
    },
]


def test_a_series_keeps_its_wall_clock_and_a_moved_occurrence_its_slot():
    kept, moved, dropped = events = derived(SERIES).events
    assert times(events) == ["03-19 09:00", "03-26 09:00", "04-02 08:00"]
    assert [event.outcome for event in events] == ["kept", "moved", "cancelled"]
    assert kept.context == moved.context == dropped.context
    assert (kept.context["attendee_count"], kept.context["duration_minutes"]) == (3, 60)
    assert moved.post_state == {
        "cancelled": False,
        "rescheduled": True,
        "slipped": True,
        "attendance_rate": 0.5,
    }
    assert moved.stand_ins == {"attendance_rate": "accepted invitations"}
    assert "attendance_rate" not in dropped.post_state


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"events": INSTANCES, "nextPageToken": ""}),
        json.dumps(INSTANCES, indent=2),
        "\n".join(map(json.dumps, INSTANCES)),
        "".join(json.dumps({"kind": "calendar#events", "items": [each]}) for each in INSTANCES),
        json.dumps(
            [item("2024-03-19T10:00:00+01:00", recurrence=["RRULE:FREQ=WEEKLY;COUNT=3"]), *INSTANCES[1:]]
        ),
    ],
    ids=["gog", "bare", "lines", "pages", "unexpanded"],
)
def test_json_gives_the_same_events_as_ics(text):
    assert google_calendar.recognises(export(text))
    assert derived(text, google_calendar, timezone="Europe/Berlin").events == derived(SERIES).events


@pytest.mark.parametrize("ending", ["\n", "\r", "  \r\n"])
def test_line_endings_and_folds_change_nothing(ending):
    text = SERIES.replace("\r\n", ending).replace("FREQ=", "FR\r\n EQ=")
    assert derived(text).events == derived(SERIES).events


def test_both_formats_together_or_in_turn_double_nothing(load, workspace):
    assert load(SERIES, json.dumps(INSTANCES)).added == 3
    assert load(SERIES).unchanged == load(json.dumps(INSTANCES)).unchanged == 3
    assert "Secret" not in workspace.log.path.read_text()


def test_future_meetings_are_pending_even_if_cancelled_until_a_later_export(load, workspace):
    load(SERIES, until="2024-03-20")
    assert [event.outcome for event in workspace.log.events()] == ["kept", "pending", "pending"]
    assert load(SERIES).updated == 2


def test_the_export_ends_at_its_last_stamp_and_an_endless_series_soon_after():
    text = calendar(entry("a", "20240101T1000", "RRULE:FREQ=WEEKLY", "DTSTAMP:20240110T000000Z"))
    assert [event.pending for event in derived(text, until=None).events] == [False] * 2 + [True] * 4


def test_a_one_off_shows_its_move_only_across_exports(load, workspace):
    load(calendar(entry("a", "20240304T1000"), entry("b", "20240305T1000")), until="2024-03-01")
    later = calendar(entry("a", "20240308T1500"), entry("b", "20240305T1000"), entry("c", "20240306T1000"))
    load(later)
    events = workspace.log.events()
    assert times(events) == ["03-04 09:00", "03-05 09:00", "03-06 09:00"]
    assert [event.post_state.get("rescheduled") for event in events] == [True, False, None]
    assert ["rescheduled" in event.stand_ins for event in events] == [False, False, True]
    assert load(later).unchanged == 3


def test_the_day_around_a_meeting_holds_what_was_booked_beforehand():
    events = derived(
        calendar(
            entry("early", "20240304T0830"),
            entry("mine", "20240304T1000"),
            entry("clash", "20240304T1030"),
            entry("free", "20240304T1015", "TRANSP:TRANSPARENT"),
            entry("last minute", "20240304T1045", "CREATED:20240304T070000Z"),
        )
    ).events
    assert events[0].pre_state == {"conflict_degree": 0, "buffer_minutes": 180, "meetings_before": 0}
    assert events[1].pre_state == {"conflict_degree": 1, "buffer_minutes": 30, "meetings_before": 1}
    assert events[4].pre_state == {"conflict_degree": 2, "buffer_minutes": 0, "meetings_before": 3}
    assert "attendee_count" not in events[0].context


@pytest.mark.parametrize(
    ("lines", "outcomes"),
    [
        (["RRULE:FREQ=DAILY;UNTIL=20240306", "EXDATE;VALUE=DATE:20240305"], ["kept", "cancelled", "kept"]),
        (["RRULE:FREQ=DAILY;UNTIL=20240305T090000Z"], ["kept"] * 2),
        (["RRULE:FREQ=DAILY;COUNT=2;UNTIL=99991231T235959Z"], ["kept"] * 2),
        (["RDATE;VALUE=PERIOD:20240401T090000Z/PT1H"], ["kept"] * 2),
        (["RRULE:FREQ=MONTHLY;BYDAY=1MO"], ["kept"] * 3 + ["pending"]),
        (["RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"], ["kept"]),
    ],
)
def test_rules(lines, outcomes):
    assert [
        event.outcome for event in derived(calendar(entry("a", "20240304T1000", *lines))).events
    ] == outcomes


@pytest.mark.parametrize(
    "bad",
    [
        entry("b", "2024xx04T1000"),
        entry("b", "00010101T0000"),
        entry("b", "20240304T1000", length="soon"),
        entry("b", "20240304T1000", "RRULE:FREQ=SECONDLY"),
        entry("b", "20240304T1000", "RRULE:FREQ=DAILY;INTERVAL=0"),
        entry("b", "19500304T1000", "RRULE:FREQ=DAILY"),
        entry("b", "20240304T1000").replace("END:VEVENT", ""),
        "BEGIN:VEVENT\nUID:b\nEND:VEVENT\n",
        "BEGIN:VEVENT\nUID:b\nDTSTART;VALUE=DATE:20240304\nEND:VEVENT\n",
    ],
)
def test_one_unusable_entry_is_counted_and_the_rest_load(bad):
    result = derived(calendar(bad, entry("a", "20240304T1000")))
    assert (len(result.events), result.skipped.total()) == (1, 1)


@pytest.mark.parametrize(
    ("name", "utc"),
    [
        ("Pacific Standard Time", "17:00"),
        ("(UTC-06:00) Central Time (US & Canada)", "15:00"),
        ("(UTC+01:00) Amsterdam, Berlin, Bern, Rom, Stockholm, Wien", "08:00"),
        ("(GMT+05.30) Nowhere", "04:30"),
        ("/mozilla.org/20050126_1/Europe/London", "09:00"),
        ("tzone://Microsoft/Custom", "08:00"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*globally unique TZID")
def test_zones(name, utc):
    assert times(derived(calendar(entry("a", "20240506T1000", zone=f'TZID="{name}"'))).events) == [
        f"05-06 {utc}"
    ]


def test_a_zone_that_a_file_defines_holds_for_that_file_alone():
    def defined(offset):
        return (
            "BEGIN:VTIMEZONE\nTZID:Custom\nBEGIN:STANDARD\nDTSTART:16010101T000000\n"
            f"TZOFFSETFROM:{offset}\nTZOFFSETTO:{offset}\nEND:STANDARD\nEND:VTIMEZONE\n"
        )

    meeting = entry("a", "20240506T1000", zone="TZID=Custom")
    found = [
        times(derived(calendar(meeting, zone)).events) for zone in (defined("+0500"), defined("-0300"), "")
    ]
    assert found == [["05-06 05:00"], ["05-06 13:00"], ["05-06 08:00"]]


def test_who_and_where_are_asked_for_if_the_file_does_not_say():
    with pytest.raises(InputError, match=f"--me {ME}"):
        derived(SERIES.replace(f"CALNAME:{ME}", "CALNAME:Work"))
    with pytest.raises(InputError, match="--timezone"):
        derived("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20240304T100000Z\nEND:VEVENT\n")


def test_a_colleagues_own_meetings_and_focus_time_are_left_out():
    start = "2024-03-04T10:00:00+01:00"
    theirs = item(start, iCalUID="b", organizer={"email": "bo@example.org", "self": True}, attendees=[])
    text = json.dumps({"events": [item(start), theirs, item(start, iCalUID="c", eventType="focusTime")]})
    assert derived(text, google_calendar, me=(ME,)).skipped == {
        "on someone else's calendar": 1,
        "not a meeting": 1,
    }


@pytest.mark.parametrize(
    "page", [{"events": INSTANCES, "nextPageToken": "x"}, {"events": None, "nextPageToken": ""}]
)
def test_a_cut_or_empty_listing_names_the_command_for_a_whole_one(page):
    assert google_calendar.recognises(export(json.dumps(page)))
    result = derived(json.dumps(page), google_calendar, timezone="UTC")
    assert any("--all-pages" in warning for warning in result.warnings)


def test_a_calendar_without_meetings_gives_no_events_and_asks_nothing():
    assert derived("BEGIN:VCALENDAR\nEND:VCALENDAR\n").events == []


@pytest.mark.parametrize(
    ("name", "count", "first", "changed"),
    [
        ("Office-2012-owa", 90, ["10-28 02:30", "10-28 17:30", "11-02 18:30", "11-02 18:30"], []),
        ("duplicate-uid-sequence", 2, ["01-15 10:00", "01-20 14:00"], []),
        ("google-recurrence-order", 3, ["02-10 17:00", "02-11 17:00", "02-12 17:00"], ["moved"]),
        ("office_365_invalid_timezone", 1, ["04-26 12:00"], []),
        ("recurring_with_single_change", 3, ["02-01 15:00", "02-02 15:00", "02-03 15:00"], []),
        ("tentative-apple-calendar", 4, ["07-04 23:00", "07-05 16:00"], ["cancelled"]),
        ("todo", 0, [], []),
    ],
)
def test_real_files(shared, name, count, first, changed):
    text = (shared / "samples" / "ics" / f"{name}.ics").read_bytes()
    assert ics.recognises(export(text)) == bool(count)
    events = derived(text, until="2026-03-01", me=("confirmed@example.com",), timezone="Europe/Berlin").events
    assert (len(events), times(events)[: len(first)]) == (count, first)
    assert [event.outcome for event in events if event.outcome != "kept"] == changed


hours = st.integers(0, 72)


@quickly
@given(st.lists(st.tuples(hours, st.integers(-48, 72), hours, st.integers(-3, 3)), max_size=6), hours)
def test_cutting_the_export_leaves_the_context_of_earlier_meetings_unchanged(plans, cut):
    def at(hour):
        return datetime(2024, 3, 4, tzinfo=UTC) + timedelta(hours=hour)

    def as_of(now):
        entries = []
        for uid, (start, created, changed, shift) in enumerate(plans):
            slot, moved = (f"{at(hour):%Y%m%dT%H%M}" for hour in (start, start + shift))
            stamp, rule = f"CREATED:{at(created):%Y%m%dT%H%M%SZ}", "RRULE:FREQ=DAILY;COUNT=2"
            if created <= now:
                entries.append(entry(uid, slot, stamp, rule, length="PT3H", zone="TZID=UTC"))
            if max(created, changed) <= now:
                change = "SEQUENCE:1" if shift else "STATUS:CANCELLED"
                entries.append(
                    entry(uid, moved, f"RECURRENCE-ID:{slot}00Z", change, *PEOPLE, zone="TZID=UTC")
                )
        events = derived(calendar(*entries), until=at(now).isoformat()).events
        return {e.id: (e.time, e.action, e.context, e.pre_state) for e in events if e.time <= at(cut)}

    assert as_of(cut).items() <= as_of(200).items()


def events_or_an_input_error(text, reader):
    try:
        events = derived(text, reader, until=None).events
    except InputError:
        return
    assert len({event.model_dump_json() for event in events}) == len(events)


NAMES = ["DTSTART", "DTEND", "DURATION", "RRULE", "EXDATE", "RDATE", "RECURRENCE-ID", "SEQUENCE", "ATTENDEE"]
NAMES += ["ORGANIZER", "CREATED", "DTSTAMP", "UID", "BEGIN", "END"]
PARAMETERS = ["", ";VALUE=DATE", ";VALUE=TEXT", ";TZID=Europe", ";TZID=a,b", f";{BERLIN}", ';X="']
VALUES = [
    "20240305",
    "00010101T000000Z",
    "99991231T235959Z",
    "20240305T100000",
    "-P9999999D",
    "100000",
    "VEVENT",
]
VALUES += ["FREQ=YEARLY;BYDAY=99MO", "FREQ=WEEKLY;COUNT=2;UNTIL=00010101T000000Z", "COUNT=1", "9" * 400]
lines = st.builds(
    "{}{}:{}".format, st.sampled_from(NAMES), st.sampled_from(PARAMETERS), st.sampled_from(VALUES) | st.text()
)


@quickly
@given(st.lists(lines, max_size=3), st.integers(0, 30))
def test_any_ics_gives_events_or_an_input_error(extra, place):
    text = SERIES.split("\r\n")
    events_or_an_input_error("\r\n".join([*text[:place], *extra, *text[place:]]), ics)


KEYS = st.sampled_from(
    [*INSTANCES[1], "recurrence", "created", "sequence", "dateTime", "email", "items", "date"]
)
anything = st.recursive(
    st.none() | st.floats() | st.text(max_size=3) | st.sampled_from(["0001-01-01T00:00+05:00", "2024-03-05"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@quickly
@given(st.dictionaries(KEYS, anything, max_size=2), anything)
def test_any_json_gives_events_or_an_input_error(changes, other):
    text = json.dumps([INSTANCES[0], INSTANCES[1] | changes]) + json.dumps(other)
    events_or_an_input_error(text, google_calendar)


def test_a_calendar_that_leaves_its_owner_out():
    text = "BEGIN:VCALENDAR\r\n" + entry("a", "20240305T1000", "ORGANIZER:mailto:bo@example.org")
    result = derived(text, me=(ME,))
    assert [event.action for event in result.events] == ["receive_invitation"]
    assert result.me == ()
    assert any("never names" in warning for warning in result.warnings)


def test_a_colleagues_calendar_is_not_taken_for_mine(load, workspace):
    workspace.remember(me=["dee@example.org"])
    with pytest.raises(InputError, match=f"never names you.*--me {ME}"):
        load(SERIES)
    assert workspace.config().me == ("dee@example.org",)
    assert load(SERIES, me=ME).me == ("dee@example.org", ME)


def test_an_occurrence_that_became_all_day_has_moved():
    series = entry("k@google.com", "20240319T1000", "RRULE:FREQ=WEEKLY;COUNT=2", *PEOPLE)
    change = f"BEGIN:VEVENT\nUID:k@google.com\nRECURRENCE-ID;{BERLIN}:20240326T100000\n"
    change += "DTSTART;VALUE=DATE:20240327\nEND:VEVENT\n"
    listed = [INSTANCES[0], INSTANCES[1] | {"start": {"date": "2024-03-27"}, "end": {"date": "2024-03-28"}}]
    for result in (
        derived(calendar(series, change)),
        derived(json.dumps(listed), google_calendar, timezone="Europe/Berlin"),
    ):
        kept, moved = result.events
        assert (moved.outcome, moved.post_state["slipped"], moved.context) == ("moved", True, kept.context)
    always = entry("k@google.com", "20240319T1000", "RRULE:FREQ=WEEKLY;COUNT=2", length="P1D")
    assert derived(calendar(always, change)).skipped == {"all-day entry": 2}


@pytest.mark.parametrize("step", [1, -1])
def test_meetings_and_tasks_are_found_however_far_down(load, step):
    long = "DESCRIPTION:" + "x" * 70_000
    todo = f"BEGIN:VTODO\nUID:t{{}}\nCREATED:20240101T100000Z\n{long}\nSTATUS:{{}}\nEND:VTODO\n"
    todos = todo.format(1, "NEEDS-ACTION") + todo.format(2, "COMPLETED")
    result = load(calendar(*[entry("a", "20240304T1000", long), todos][::step]))
    assert [(found.domain, found.added) for found in result.domains] == [("calendar", 1), ("tasks", 2)]
