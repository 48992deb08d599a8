import json
import zipfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from doable.backfill.chat.record import Message
from doable.backfill.contract import NoOutcomes, Notice, Settings
from doable.backfill.domains.messaging import derive
from doable.backfill.exports import Export
from doable.backfill.readers import discord, discord_package, readers, slack, wacli, whatsapp
from doable.backfill.run import backfill
from doable.data.workspace import Workspace
from doable.errors import InputError

START = datetime(2024, 3, 14, 9, tzinfo=UTC)
LATER = datetime(2025, 1, 1, tzinfo=UTC)
DAY = 24 * 60
BO = "WhatsApp Chat with Bo.txt"
fuzz = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def export(content, name=BO):
    data = (content if isinstance(content, str) else json.dumps(content)).encode()
    return Export(name, len(data), lambda: BytesIO(data), {})


def options(**changes):
    usual = {"me": ("ada",), "timezone": "UTC", "until": LATER, "reply_window": timedelta(7), "logged": []}
    return Settings(**usual | changes)


def derived(*files, **changes):
    """From pairs of a reader and an export."""
    chosen = options(**changes)
    records = [record for reader, file in files for record in reader.read(file, chosen)]
    return derive(lambda: (record for record in records if isinstance(record, Message)), chosen)


def at(minutes):
    return START + timedelta(minutes=minutes)


def text(*lines, name=BO):
    rows = [f"{at(minutes):%Y/%m/%d %H:%M} - {who}: {words}\n" for minutes, who, words in lines]
    return whatsapp, export("".join(rows), name)


def row(minutes, who, words, **more):
    return {
        "ChatJID": "1@s.whatsapp.net",
        "ChatName": "Bo",
        "MsgID": f"{who}{minutes}",
        "SenderJID": who,
        "Timestamp": at(minutes).isoformat(),
        "FromMe": who == "Ada",
        "Text": words,
    } | more


def wa(*rows):
    return wacli, export({"success": True, "data": {"messages": rows}}, "wa.json")


def post(minutes, user, **more):
    return {"ts": f"{at(minutes).timestamp():.6f}", "user": user, "text": "hi"} | more


def channel(*lines, **more):
    messages = [
        {"id": str(minutes), "timestamp": at(minutes).isoformat(), "author": {"id": who}, "content": "hi"}
        for minutes, who in lines
    ]
    place = {"id": "7", "name": "bo", "type": "DirectTextChat"}
    return {"guild": {"id": "0"}, "channel": place, "messages": messages} | more


def outcomes(result):
    return [event.outcome for event in result.events]


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace").create()


TALK = [
    (0, "Bo", "Lunch today?"),
    (30, "Ada", "Yes"),
    (31, "Ada", "Where shall we go?"),
    (37, "Bo", "The usual"),
    (38, "Bo", "place"),
    (40, "Ada", "https://maps.example/?q=1"),
    (41, "Bo", "ok"),
    (9 * DAY, "Ada", "hello"),
    (10 * DAY, "Ada", "hello again"),
    (20 * DAY, "Bo", "sorry"),
]


def test_a_burst_is_one_action():
    first, link, opening, nudge = derived(text(*TALK)).events
    assert (first.action, first.time, first.context["contact"]) == ("send_reply", at(30), "Bo")
    assert (first.context["message_length"], first.context["asks_question"]) == (5, True)
    assert first.pre_state == {
        "prior_touches": 0,
        "recent_messages": 1,
        "response_delay_minutes": 30,
        "incoming_length": 2,
        "incoming_question": True,
    }
    assert first.post_state == {
        "response_received": True,
        "response_time_hours": 0.1,
        "response_length": 3,
        "conversation_continued": True,
    }
    assert not link.context["asks_question"] and not link.post_state["conversation_continued"]
    assert (opening.action, nudge.action, nudge.outcome) == ("send_message", "send_followup", "no_reply")
    assert "Where" not in first.model_dump_json()


def test_each_text_export_ends_at_its_own_time():
    short = text((0, "Ada", "a"), (1, "Cy", "b"), (2, "Ada", "c"), name="WhatsApp Chat with Cy.txt")
    result = derived(short, text(*TALK), until=None)
    assert outcomes(result) == ["pending", "pending", "reply", "reply", "no_reply", "no_reply"]
    assert "--until" in result.warnings[0]


def test_a_gap_between_exports_is_not_silence():
    old, new = text((0, "Bo", "a"), (1, "Ada", "b")), text((90 * DAY, "Bo", "c"), name=f"new/{BO}")
    assert outcomes(derived(old, new, until=None)) == ["pending"]


def test_wacli_chats_end_together():
    other = row(8 * DAY, "Cy", "hi", ChatJID="2@s.whatsapp.net", ChatName="Cy")
    assert outcomes(derived(wa(row(0, "Ada", "hi"), other), until=None)) == ["no_reply"]


def test_formats_and_copies_give_the_same_events():
    rows = [row(*line) for line in TALK]
    expected = derived(text(*TALK)).events
    assert derived(wa(*reversed(rows))).events == expected
    assert derived(text(*TALK[:6]), text(*TALK[2:], name="chat.txt"), wa(*rows[3:8])).events == expected


def test_a_later_export_that_starts_in_a_burst_doubles_nothing():
    logged = derived(text(*TALK[:8]), until=None).events
    later = derived(text(*TALK[2:]), logged=logged).events
    assert later == derived(text(*TALK)).events[1:]


def test_in_a_group_a_quote_counts_and_the_next_message_stands_in():
    lines = [
        row(0, "Ada", "a"),
        row(90, "Bo", "too late"),
        row(200, "Ada", "b"),
        row(201, "Cy", "about Bo's", quoted_msg_id="Bo90"),
        row(300, "Ada", "c"),
        row(301, "Cy", "next"),
        row(400, "Ada", "d"),
        row(401, "Cy", "", ReactionToID="Ada400"),
        row(900, "Bo", "about d", quoted_msg_id="Ada400"),
    ]
    result = derived(wa(*(line | {"ChatJID": "1@g.us"} for line in lines)))
    assert outcomes(result) == ["no_reply", "no_reply", "reply", "reply"]
    assert [bool(event.stand_ins) for event in result.events] == [False, False, True, False]


@fuzz
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 1, 11, 70, 8 * DAY]),
            st.sampled_from(["Ada", "Bo", "Cy"]),
            st.sampled_from(["a", "b c?", "<Media omitted>"]),
        ),
        min_size=2,
        max_size=20,
    ),
    st.integers(1, 20),
)
def test_cutting_an_export_leaves_earlier_context_unchanged(steps, cut):
    lines = [(sum(step[0] for step in steps[: n + 1]), who, words) for n, (_, who, words) in enumerate(steps)]
    assume(any(who == "Ada" for _, who, _ in lines[:cut]))
    part, whole = derived(text(*lines[:cut])).events, derived(text(*lines)).events
    for early, late in zip(part, whole, strict=False):
        assert (early.id, early.action, early.pre_state) == (late.id, late.action, late.pre_state)
        if early is not part[-1] or lines[:cut][-1][1] != "Ada":  # else the cut fell in the action itself
            assert early.context == late.context


@pytest.mark.parametrize(
    "header",
    [
        "3/14/24, 9:15\u202fPM - ",
        "[3/14/24, 9:15:00\u202fPM] ",
        "\ufeff14/03/2024, 21:15 - ",
        "[14.03.24, 21:15:00] ",
        "14.03.24, 21:15 - ",
        "14.03.24, 9:15 abends - ",
        "[2024/3/14 21:15:00] ",
        "2024/03/14 21:15 - ",
        "[14.3.2024 klo 21.15.00] ",
        "14/3/2024 9:15 p.\u00a0m. - ",
        "14/03/24 21.15 - ",
        "2024/3/14 下午9:15 - ",
        "2024/3/14 晚上9:15 - ",
        "2024. 3. 14. 오후 9:15 - ",
        "14.03.24, 21:15:00: ",
        "١٤\u200f/٣\u200f/٢٠٢٤، ٩:١٥ م - ",
    ],
)
def test_whatsapp_layouts(header):
    file = export(f"{header}林安: 你好吗？\r\nsecond line\r\n")
    assert [name for name, reader in readers().items() if reader.recognises(file)] == ["whatsapp"]
    (message,) = whatsapp.read(file, options())
    assert (message.time, message.author.name) == (datetime(2024, 3, 14, 21, 15), "林安")
    assert message.content.question


@pytest.mark.parametrize(
    ("clock", "hour"),
    [("12:05 AM", 0), ("12:05 pm", 12), ("凌晨12:05", 0), ("中午1:05", 13), ("中午11:05", 11)],
)
def test_hours_about_noon_and_midnight(clock, hour):
    (message,) = whatsapp.read(export(f"2024/3/4 {clock} - Ada: hi"), options())
    assert message.time.hour == hour


def test_an_ambiguous_date_order_is_asked():
    def days(*dates, **changes):
        file = export("".join(f"{date}, 10:00 - Ada: hi\n" for date in dates))
        return [f"{m.time:%m-%d}" for m in whatsapp.read(file, options(**changes)) if isinstance(m, Message)]

    with pytest.raises(InputError, match="--date-order"):
        days("03/04/24", "04/04/24")
    assert days("03/04/24", date_order="day-first") == ["04-03"]
    assert days("03/04/24", date_order="month-first") == ["03-04"]
    assert days("05/03/24", "01/04/24") == ["03-05", "04-01"]
    assert days("04/04/24") == ["04-04"]
    assert days("14/03/24", "31/31/24", date_order="month-first") == ["03-14"]
    with pytest.raises(InputError, match="Gregorian"):
        days("4/3/2567 BE")


def test_the_hour_that_comes_twice():
    file = export("27.10.24, 02:50 - Ada: hi\n27.10.24, 02:10 - Bo: hi\n")
    (event,) = derived((whatsapp, file), timezone="Europe/Berlin").events
    assert event.post_state["response_time_hours"] == pytest.approx(1 / 3, abs=1e-3)


def test_placeholders_are_not_words():
    bodies = [
        "<Medien ausgeschlossen>",
        "a.jpg (file attached)\nlook",
        "这条消息已删除",
        "hi <This message was edited>",
    ]
    events = derived(text(*((60 * n, "Ada", body) for n, body in enumerate(bodies)))).events
    assert [event.context.get("message_length") for event in events] == [0, 1, None, 1]
    assert "message_length" in events[-1].at_export
    assert {event.outcome for event in events} == {"unknown"}


def test_me_and_the_zone_are_inferred_or_asked():
    assert derived(text(*TALK), me=("ada@example.com",)).me == ("ada",)
    with pytest.raises(InputError, match=r"--me.*'Bo', 'Ada'"):
        derived(text(*TALK, name="chat.txt"), me=())
    with pytest.raises(InputError, match="--timezone"):
        derived(text(*TALK), timezone=None)


def test_exports_without_outcomes_are_explained():
    for rows in ([row(0, "Ada", "hi")], [row(0, "Bo", "hi", Snippet="[hi]")]):
        with pytest.raises(NoOutcomes, match="wacli messages export"):
            derived(wa(*rows))
    sent = [{"ID": 1, "Timestamp": "2024-03-04 09:15:07", "Contents": "hi", "Attachments": ""}]
    for file in (
        export(sent, "messages.json"),
        export("ID,Timestamp,Contents,Attachments\n", "messages.csv"),
    ):
        assert discord_package.recognises(file)
        with pytest.raises(NoOutcomes, match="DiscordChatExporter"):
            derived((discord_package, file))
    _, fifty = wa(*(row(n, "Bo", "hi") for n in range(50)))
    assert isinstance(next(wacli.read(fifty, options())), Notice)


def test_a_slack_export(tmp_path, workspace):
    root = post(0, "U1")
    files = {
        "users.json": [{"id": "U1", "name": "ada", "tz": "Asia/Tokyo"}, {"id": "U3", "is_bot": True}],
        "channels.json": [{"id": "C1", "name": "general"}],
        "dms.json": [{"id": "D1", "members": ["U1", "U2"]}],
        "general/2024-03-14.json": [root, post(1, "U3"), {"ts": "soon"}],
        "general/2024-03-15.json": [post(DAY, "U2", thread_ts=root["ts"])],
        "D1/2024-03-14.json": [post(5, "U1")],
        "D1/2024-03-30.json": [post(16 * DAY, "U2")],
    }
    with zipfile.ZipFile(tmp_path / "slack.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, json.dumps(content))
    result = backfill(workspace, [tmp_path / "slack.zip"], me=["Ada"])
    assert (result.timezone, result.skipped["bot"], result.skipped["no valid ts"]) == ("Asia/Tokyo", 1, 1)
    events = workspace.log.events("messaging")
    assert [(e.context["group_chat"], e.outcome) for e in events] == [(True, "reply"), (False, "no_reply")]
    assert derived((slack, export([root], "2024-03-14.json")), me=("u1",)).events[0].id == events[0].id


def test_a_later_discord_export_resolves_what_was_pending(tmp_path, workspace):
    path = tmp_path / "bo.json"
    for days, outcome in ((1, "pending"), (8, "no_reply")):
        path.write_text(json.dumps(channel((0, "bo"), (5, "ada"), exportedAt=at(days * DAY).isoformat())))
        backfill(workspace, [path], timezone="UTC")
        assert [event.outcome for event in workspace.log.events("messaging")] == [outcome]


@pytest.mark.parametrize(
    ("name", "me", "expected"),
    [
        ("whatsapp/ios-lrm.txt", "Dr. Feather", ["reply"] * 4),
        ("whatsapp/test_ddmmyy_24hrs.txt", "John Doe", ["no_reply"] * 3),
        ("whatsapp/test_mmddyyyy_12hrs.txt", "John Doe", ["no_reply"] * 3),
        ("slack/slack_export.zip", "Example User", ["unknown"] * 3),
        ("slack/thread_with_broadcast_reply.json", "U061A5N1G", ["reply"]),
        ("discord/discord_export.json", "Alice", ["reply", "reply", "no_reply"]),
    ],
)
def test_samples(shared, workspace, name, me, expected):
    backfill(workspace, [shared / "samples" / name], me=[me], timezone="UTC", until=LATER)
    assert [event.outcome for event in workspace.log.events("messaging")] == expected


def test_the_samples_entries(shared):
    def messages(name):
        file = export((shared / "samples/whatsapp" / name).read_text(encoding="utf-8"))
        return [record for record in whatsapp.read(file, options()) if isinstance(record, Message)]

    ios = messages("ios-lrm.txt")
    assert (len(ios), sum(message.content.media for message in ios)) == (11, 3)
    assert len(messages("test_ddmmyy_24hrs.txt")) == 7
    assert messages("test_ddmmyy_24hrs.txt") == messages("test_mmddyyyy_12hrs.txt")


PIECES = ["14/03/24", "0/0/0", "1/1/9999", "2024.3.4", ", 9:15", " 99:99", " pm", " - ", "] ", "\n[", "\n"]
ODD = st.sampled_from(
    [None, True, -1, 1e300, "", "\ud800", "9999999999.9", [], [1], {}, {"id": []}, {"id": "\ud800"}]
) | st.sampled_from(["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00", "2024-03-04T09:15"])


@fuzz
@given(st.lists(st.sampled_from([*PIECES, "\n14/03/24, 9:15 - ", "Ada: ", "\u200e"]) | st.text(max_size=3)))
def test_any_text_gives_events_or_a_clear_error(pieces):
    with suppress(InputError):
        assert derived((whatsapp, export("14/03/24, 9:15 - Ada: " + "".join(pieces)))).events


@fuzz
@given(st.data())
@pytest.mark.parametrize("reader", [wacli, slack, discord])
def test_any_json_gives_events_or_a_clear_error(reader, data):
    document = {
        wacli: {"data": {"messages": [row(0, "Ada", "a"), row(1, "Bo", "b", quoted_msg_id="Ada0")]}},
        slack: [post(0, "ada", user_profile={"name": "a"}), post(1, "bo", thread_ts=post(0, "ada")["ts"])],
        discord: channel((0, "ada"), (1, "bo"), exportedAt=LATER.isoformat(), dateRange={"before": None}),
    }[reader]

    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places(value[key])

    everywhere = list(places(document))
    holder, key = everywhere[data.draw(st.integers(0, len(everywhere) - 1))]
    holder[key] = data.draw(ODD)
    with suppress(InputError):
        for event in derived((reader, export(document, "chat.json"))).events:
            json.dumps(event.model_dump(mode="json"))


@pytest.mark.parametrize("dates", [("14/03/24", "31/02/24", "02/04/24"), ("24/3/14", "24/4/2")])
def test_a_day_is_not_taken_for_a_year(dates):
    file = export("".join(f"{date}, 21:15 - Ada: hi\n" for date in dates))
    assert [f"{event.time:%F}" for event in derived((whatsapp, file)).events] == ["2024-03-14", "2024-04-02"]


def test_notices_neither_hide_a_chat_nor_count_as_authors():
    notices = "2024/03/14 09:00 - See https://example.org\n2024/03/14 09:00 - Call set for 10:30\n" * 80
    file = export(f"{notices}2024/03/14 10:00 - Ada: Lunch?\n2024/03/14 12:00 - Bo:yes\n")
    assert whatsapp.recognises(file)
    (event,) = derived((whatsapp, file)).events
    assert (event.outcome, event.context["group_chat"]) == ("reply", False)


def test_a_renamed_chat_doubles_nothing():
    rows = [(day * 1440 + step, who, "hello") for day in range(5) for step, who in ((0, True), (30, False))]

    def under(name, count):
        return wa(
            *(row(minutes, BO, words, FromMe=mine, ChatName=name) for minutes, mine, words in rows[:count])
        )

    before = derived(under(None, 8)).events
    after = derived(under("Bo from the gym", 10), logged=before).events
    assert [event.id for event in after[:4]] == [event.id for event in before]
    assert (len(after), len({event.context["contact"] for event in (*before, *after)})) == (5, 1)


@pytest.fixture
def load(workspace, tmp_path):
    def load(file, timezone="UTC"):
        (path := tmp_path / file[1].path).write_bytes(file[1].open().read())
        return backfill(workspace, [path], me="Ada", timezone=timezone, until=LATER)

    return load


@pytest.mark.parametrize("starts", [(0, 4, 0), (4, 0, 4)])
@pytest.mark.parametrize("platform", ["whatsapp", "discord"])
def test_an_export_that_starts_deep_in_a_burst_doubles_nothing(load, workspace, platform, starts):
    lines = [(0, "Bo"), *((minutes, "Ada") for minutes in range(1, 40, 8)), (41, "Bo"), (42, "Ada")]
    for start in starts:
        if platform == "whatsapp":
            load(text(*((*line, "hi") for line in lines[start:])))
        else:
            load((discord, export(channel(*lines[start:]), "bo.json")))
    events = workspace.log.events()
    assert [(event.time, event.context["message_length"]) for event in events] == [(at(1), 5), (at(42), 1)]


@pytest.mark.parametrize(("clock", "shift"), [(0, -60), (60, 0)], ids=["corrected", "the phone moved"])
def test_a_new_zone_doubles_nothing(load, workspace, clock, shift):
    # Bursts an hour apart would take each other's ids, and two in one minute each other's places.
    lines = [(0, "Ada", "a"), (0, "Bo", "b"), (0, "Ada", "c c"), (60, "Ada", "d d d"), (61, "Bo", "e")]
    load(text(*lines))
    before = workspace.log.events()
    later = text(*((minutes + clock, *rest) for minutes, *rest in [*lines, (120, "Ada", "f")]))
    assert load(later, "Europe/Berlin").added == 1
    after = {event.id: event for event in workspace.log.events()}
    for event in before:
        assert after[event.id].time == event.time + timedelta(minutes=shift)
        assert after[event.id].context["message_length"] == event.context["message_length"]
    assert load(later, "Europe/Berlin").unchanged == 4


def test_an_invalid_byte_costs_one_message_but_another_encoding_is_refused(workspace, tmp_path):
    content, path = text(*TALK)[1].open().read(), tmp_path / BO
    path.write_bytes(content.replace(b"place", b"pl\xffce"))
    result = backfill(workspace, [path], timezone="UTC")
    assert (result.added, result.skipped) == (4, {"not UTF-8": 1})
    path.write_bytes(content.replace(b"Ada", b"Ad\xe0"))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        backfill(workspace, [path])
