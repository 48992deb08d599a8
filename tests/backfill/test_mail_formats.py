import json
from base64 import urlsafe_b64encode
from datetime import UTC
from email import message_from_string
from email.utils import parsedate_to_datetime
from itertools import permutations

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doable.backfill.run import backfill
from doable.data.workspace import Workspace
from doable.errors import InputError
from tests.backfill.test_email import BO, LATER, ME, column, mine, theirs

MAILS = [
    mine("a", 0, body="Well?", X_GM_THRID="161"),
    theirs("b", 1, In_Reply_To="<a@x>", Subject="Re: About a", X_GM_THRID="161"),
    mine("c", 2, "cy@example.com", X_GM_THRID="162"),
    theirs("d", 3, "cy@example.com", In_Reply_To="<c@x>", Auto_Submitted="auto-replied", X_GM_THRID="162"),
    LATER,
]
RAW = [text.partition("\n")[2] for text in MAILS]


def encoded(text):
    return urlsafe_b64encode(text.encode()).decode().rstrip("=")


def api(raw, form="full"):
    mail = message_from_string(raw)
    time = parsedate_to_datetime(mail["Date"]).astimezone(UTC)
    item = {"id": mail["Message-ID"][1:-3], "threadId": f"{int(mail['X-GM-THRID'] or 9):x}"}
    labels = ["SENT" if mail["From"] == ME else "INBOX"]
    if form in ("search", "zoneless"):
        item |= {"from": mail["From"], "subject": mail["Subject"], "labels": labels}
        exact = {"internalDateIso": time.replace(second=7).isoformat()} if form == "search" else {}
        return item | {"date": f"{time:%Y-%m-%d %H:%M}"} | exact
    item |= {"labelIds": labels, "internalDate": f"{time.timestamp():.0f}120"}
    if form == "raw":
        return item | {"raw": encoded(raw)}
    headers = [{"name": name.upper(), "value": value} for name, value in mail.items() if name[:2] != "X-"]
    parts = [{"mimeType": "text/plain", "body": {"data": encoded(mail.get_payload())}}] * (form == "full")
    return item | {"payload": {"mimeType": "multipart/alternative", "headers": headers, "parts": parts}}


def unlabelled(raw):
    return "".join(line for line in raw.splitlines(keepends=True) if not line.startswith("X-"))


FORMS = {
    "mbox": {"mail.mbox": "".join(MAILS)},
    "eml": {f"{n}.eml": "\ufeff" + raw.replace("\n", "\r\n") for n, raw in enumerate(RAW)},
    "maildir": {
        f"{'.Sent/cur' if f'From: {ME}' in raw else 'new'}/170000000{n}.host:2,S": unlabelled(raw)
        for n, raw in enumerate(RAW)
    }
    | {
        ".Sent/cur/9.host:2,DS": unlabelled(RAW[0]).replace("<a@", "<y@"),
        "tmp/9": RAW[0].replace("<a@", "<z@"),
    },
    "threads": {"t.json": "".join(json.dumps({"thread": {"messages": [api(raw)]}}, indent=1) for raw in RAW)},
    "get": {f"{n}.json": json.dumps({"body": "", "message": api(raw, "raw")}) for n, raw in enumerate(RAW)},
    "api": {"m.json": json.dumps([api(raw) for raw in RAW])},
    **{
        form: {"s.json": json.dumps({"messages": [api(raw, form) for raw in RAW], "nextPageToken": ""})}
        for form in ("search", "zoneless", "metadata")
    },
}


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace").create()


@pytest.fixture
def load(workspace, tmp_path):
    def load(*forms):
        for form in forms:
            for name, text in FORMS[form].items():
                (tmp_path / form / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / form / name).write_bytes(text.encode())
        return backfill(workspace, [tmp_path / form for form in forms], timezone="Europe/Berlin")

    return load


def assert_whole(workspace):
    assert column(workspace, "contact") == [BO, "cy@example.com"]
    assert column(workspace, "asks_question") == [True, False]
    assert column(workspace, "outcome") == ["reply", "no_reply"]
    assert column(workspace, "stand_ins") == [{}, {}]


@pytest.mark.parametrize("form", ["eml", "maildir", "threads", "get", "api"])
def test_every_format_gives_the_events_of_the_mbox(load, workspace, form):
    assert load(form).added == 2
    assert_whole(workspace)
    assert load("mbox").unchanged == 2


def test_a_search_says_what_stands_in_for_a_reply(load, workspace):
    assert "auto-replies" in load("search").warnings[0]
    assert column(workspace, "outcome") == ["reply", "reply"]
    assert all(column(workspace, "stand_ins"))


@pytest.mark.parametrize(
    "forms", [pair for poor in ("search", "zoneless", "metadata") for pair in permutations([poor, "mbox"])]
)
@pytest.mark.parametrize("together", [False, True])
def test_a_poorer_copy_neither_doubles_nor_spoils(load, workspace, forms, together):
    for run in [forms] if together else zip(forms):
        load(*run)
    assert_whole(workspace)
    assert [load(form).unchanged for form in forms] == [2, 2]


@pytest.mark.parametrize(
    "document",
    [
        {"threads": [{"id": "1", "date": "2024-01-01 10:00", "from": ME}], "nextPageToken": ""},
        [{"id": "1", "date": "2024-01-01 10:00", "from": ME, "labels": ["SENT"]}],
        {"messages": [{"id": "1", "threadId": "1"}]},
    ],
)
def test_a_list_of_threads_is_explained(workspace, tmp_path, document):
    (tmp_path / "s.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="gog gmail thread get"):
        backfill(workspace, [tmp_path / "s.json"])


def test_a_first_page_is_named(workspace, tmp_path):
    (tmp_path / "s.json").write_text(json.dumps({"messages": list(map(api, RAW)), "nextPageToken": "x"}))
    assert "--all" in backfill(workspace, [tmp_path / "s.json"]).warnings[0]


KEYS = "id threadId payload raw headers name value parts body data labelIds internalDate from date messages"
JUNK = st.recursive(
    st.none()
    | st.integers()
    | st.text(max_size=5)
    | st.sampled_from([ME, "9999-12-31T23:59-12:00", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=120, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(["full", "raw", "zoneless"]), st.sampled_from(KEYS.split()), JUNK)
def test_a_damaged_message_leaves_the_rest(workspace, tmp_path, form, key, junk):
    (tmp_path / "m.json").write_text(json.dumps([api(RAW[0], form) | {key: junk}, api(RAW[2])]))
    assert backfill(workspace, [tmp_path / "m.json"], timezone="UTC", dry_run=True).added


@settings(derandomize=True, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(st.booleans(), st.integers(0, 2), st.integers(0, 9)), max_size=10), st.integers(0, 10)
)
def test_later_mail_leaves_earlier_context_alone(tmp_path_factory, draws, cut):
    mails = [mine("first", -1)] + [
        (mine if sent else theirs)(
            day, day, f"p{person}@example.com", In_Reply_To=f"<{parent}@x>" * (parent < day)
        )
        for day, (sent, person, parent) in enumerate(draws)
    ]
    known = []
    for part in (mails[: cut + 1], mails):
        workspace = Workspace(tmp_path_factory.mktemp("cut")).create()
        (workspace.root / "mbox").write_text("".join(part))
        backfill(workspace, [workspace.root / "mbox"], timezone="Europe/Berlin")
        known.append([(e.id, e.action, e.context, e.pre_state) for e in workspace.log.events()])
    assert known[1][: len(known[0])] == known[0]
