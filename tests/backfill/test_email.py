from datetime import datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import pytest

from doable.backfill.run import backfill
from doable.data.workspace import Workspace
from doable.errors import InputError

ME, BO = "ada@example.org", "bo@example.com"
START = datetime.fromisoformat("2024-01-08T09:00+01:00")
TAKEOUT = Path(__file__).parents[3] / "shared/samples/mbox/takeout-messages.mbox"


def mail(id, day, sender, to, body="Hello", **extra):
    date = format_datetime(START + timedelta(days=day))
    headers = {"Message-ID": f"<{id}@x>", "Date": date, "From": sender, "To": to, "Subject": f"About {id}"}
    headers |= {name.replace("_", "-"): value for name, value in extra.items()}
    lines = "".join(f"{name}: {value}\n" for name, value in headers.items() if value)
    return f"From 1@xxx Mon Jan 08 08:00:00 +0000 2024\n{lines}\n{body}\n\n"


def mine(id, day, to=BO, **extra):
    return mail(id, day, ME, to, **{"X_Gmail_Labels": "Sent"} | extra)


def theirs(id, day, sender=BO, to=ME, **extra):
    return mail(id, day, sender, to, **extra)


LATER = theirs("news", 60, "news@example.net")


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace").create()


@pytest.fixture
def load(workspace, tmp_path):
    def load(*mails, **options):
        (tmp_path / "mail.mbox").write_text("".join(mails), encoding="utf-8")
        return backfill(workspace, [tmp_path / "mail.mbox"], **options)

    return load


def column(workspace, name):
    events = workspace.log.events("email")
    return [(dict(event) | event.context | event.pre_state | event.post_state).get(name) for event in events]


def test_a_conversation(load, workspace):
    mails = [
        mine("a", 0),
        mine("b", 2, In_Reply_To="<a@x>"),
        theirs("c", 3, In_Reply_To="Your mail of Monday <b@x>"),
        mine("d", 4, In_Reply_To="<c@x>"),
        theirs("e", 12, In_Reply_To="<d@x>"),
        mine("f", 20),
        LATER,
    ]
    load(*reversed(mails))
    assert column(workspace, "action") == ["send_to_new_contact", "send_followup", "send_reply", "send_email"]
    assert column(workspace, "prior_touches") == [0, 1, 0, 0]
    assert column(workspace, "days_since_last_contact") == [None, 2, 1, 8]
    assert column(workspace, "reply_received") == [False, True, False, False]
    assert column(workspace, "reply_delay_hours") == [None, 24, None, None]
    log = workspace.log.path.read_text()
    assert "About" not in log
    assert "Hello" not in log
    assert load(*mails).unchanged == 4
    assert workspace.log.path.read_text() == log


@pytest.mark.parametrize(
    ("headers", "outcome"),
    [
        ({"References": "<z@x>\n <a@x>"}, "reply"),
        ({"In_Reply_To": "<lost@x>", "X_GM_THRID": "7"}, "reply"),
        ({"Subject": "AW: [team] Re: about a"}, "reply"),
        ({"Subject": "=?utf-8?b?5Zue5aSNOg==?= About a"}, "reply"),
        ({"Subject": "Re: About a", "sender": "stranger@example.com"}, "no_reply"),
        ({"In_Reply_To": "<a@x>", "List_Id": "<l>", "Precedence": "bulk", "to": "l@example.com"}, "reply"),
        ({"In_Reply_To": "<a@x>", "X_Gmail_Labels": "Spam"}, "reply"),
        ({"In_Reply_To": "<a@x>", "Date": "Sun, 7 Jan 2024 09:00:00 +0100"}, "reply"),
        ({"In_Reply_To": "<a@x>", "Auto_Submitted": "no"}, "reply"),
        ({"In_Reply_To": "<a@x>", "Auto_Submitted": "auto-replied"}, "no_reply"),
        ({"In_Reply_To": "<a@x>", "Content_Type": "text/calendar; method=REPLY"}, "no_reply"),
        (
            {
                "In_Reply_To": "<a@x>",
                "Content_Type": "multipart/report; report-type=disposition-notification",
            },
            "no_reply",
        ),
        ({"sender": "MAILER-DAEMON", "body": "Failed.\n\nMessage-ID: <a@x>"}, "bounced"),
        ({"sender": "postmaster@x.org", "X_Failed_Recipients": BO}, "bounced"),
        ({"sender": "postmaster@x.org", "X_Failed_Recipients": "cy@example.com"}, "no_reply"),
        ({"sender": "postmaster@x.org", "body": "\nAction: delayed\n\nMessage-ID: <a@x>"}, "no_reply"),
    ],
)
def test_what_counts_as_a_reply(load, workspace, headers, outcome):
    load(mine("a", 0, Cc="cy@example.com", X_GM_THRID="7"), theirs("b", 1, **headers), LATER)
    assert column(workspace, "outcome") == [outcome]
    assert column(workspace, "reply_received") == [{"reply": True, "no_reply": False}.get(outcome)]


@pytest.mark.parametrize("day", [900, 30_000])
def test_an_early_reply_is_pending_despite_a_wild_date(load, day):
    wild = theirs("c", day, "offers@example.net")
    assert load(mine("a", 0), theirs("b", 1, In_Reply_To="<a@x>"), wild).pending == 1


def test_later_exports_resolve_and_older_ones_undo_nothing(load, workspace):
    mails = [mine("a", 0), theirs("b", 1, In_Reply_To="<a@x>")]
    load(*mails)
    assert load(*mails, until="2024-02-01").updated == 1
    for partial in (mails, mails[:1], [mails[0], LATER]):
        assert load(*partial).unchanged == 1
    assert column(workspace, "outcome") == ["reply"]


def test_an_export_of_recent_mail_builds_on_the_log(load, workspace):
    load(mine("a", 0), theirs("b", 5), mine("c", 10), LATER)
    assert load(mine("c", 10), LATER).unchanged == 1
    load(mine("d", 30), LATER)
    assert column(workspace, "prior_touches") == [0, 0, 1]
    assert column(workspace, "days_since_last_contact") == [None, 5, 20]


@pytest.mark.parametrize("inbox", [[], [theirs("b", 200)]])
def test_without_the_inbox_outcomes_are_unknown(load, workspace, inbox):
    result = load(*(mine(day, day) for day in range(50)), *inbox)
    assert set(column(workspace, "outcome")) == {"unknown"}
    assert "only sent mail" in result.warnings[-1]


def test_skipped_mail_is_counted_by_reason(load):
    result = load(
        mine("a", 0, X_Gmail_Labels="=?UTF-8?Q?Messages_envoy=C3=A9s,Ouvert?="),
        mine("a", 0),
        mine("b", 1, X_Gmail_Labels='"a, b",\n Brouillons'),
        mine("c", 2, X_Gmail_Labels="Spam"),
        mine("d", 3, Auto_Submitted="auto-replied"),
        theirs("e", 4, sender=""),
        "From - \nFrom: bo@example.com\nDate: soon\n\n",
    )
    assert result.added == 1
    assert result.skipped == dict.fromkeys(
        ["duplicate", "draft", "spam", "sent automatically", "no sender", "no date"], 1
    )


def test_contacts(load, workspace):
    to = [f'{ME}, "Bo, B@home" <BO@Example.org>', "x@gmail.com", BO, "undisclosed-recipients:;", ME]
    load(*(mine(day, day, address) for day, address in enumerate(to)), LATER)
    assert column(workspace, "contact") == ["bo@example.org", "x@gmail.com", BO, None, None]
    assert column(workspace, "recipient_type") == ["colleague", "personal", "external", None, None]
    assert column(workspace, "outcome")[-1] == "note_to_self"


def test_me_covers_my_unlabelled_mail_and_is_remembered(load, workspace):
    load(mine("a", 0), mine("b", 1, X_Gmail_Labels="", body="Well?"), LATER)
    assert column(workspace, "asks_question") == [False, True]
    assert workspace.config().me == (ME,)


@pytest.mark.parametrize(
    ("winter", "summer", "zone"),
    [
        ("-0500", "-0400", "America/New_York"),
        ("+0000", "+0100", "Europe/London"),
        ("+0545", "+0545", "Asia/Kathmandu"),
    ],
)
def test_the_zone_is_inferred_across_clock_changes(load, workspace, winter, summer, zone):
    load(mine("a", 0, Date=f"8 Jan 2024 09:00 {winter}"), mine("b", 0, Date=f"8 Jul 2024 09:00 {summer}"))
    assert workspace.config().timezone == zone


@pytest.mark.parametrize(
    ("mails", "options", "message"),
    [
        ([], {}, "is empty"),
        (["From here on, a letter.\n"], {}, "not in a format"),
        (["a,b\n"], {"format": "mbox"}, "not an mbox"),
        ([mine("a", 0)], {"format": "mbx"}, "Did you mean 'mbox'"),
        ([mail("a", 0, ME, BO), LATER], {}, f"--me. Likely: {ME}"),
        ([mail("a", 0, ME, BO), LATER], {"me": ["eda@example.org"]}, f"Likely: {ME}"),
        ([mine("a", 0)], {"until": "soon"}, "--until"),
        ([mine("a", 0)], {"until": "2020-01-01"}, "later --until"),
        ([mine("a", 0, Date="8 Jan 2024 09:00 -0000")], {}, "--timezone"),
        ([mine("a", 0), mine("b", 0, Date="8 Jan 2024 09:00 +0900")], {}, "no one time zone"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(load, workspace, mails, options, message):
    config = workspace.config_path.read_bytes()
    with pytest.raises(InputError, match=message):
        load(*mails, **options)
    assert (workspace.config_path.read_bytes(), workspace.log.path.read_bytes()) == (config, b"")


def test_a_missing_file(workspace, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        backfill(workspace, [tmp_path / "missing.mbox"])


@pytest.mark.skipif(not TAKEOUT.exists(), reason="needs the shared samples")
def test_a_real_takeout(workspace):
    assert backfill(workspace, [TAKEOUT]).me == ("jean.recipient@example.com",)
    assert column(workspace, "action") == ["send_reply"]
    assert column(workspace, "mail_length") == ["short"]
    assert column(workspace, "days_since_last_contact") == [pytest.approx(194 / 86400, abs=1e-5)]


@pytest.mark.parametrize(
    "stray",
    [
        mail("alias", 20, "ada@example.net", BO, X_Gmail_Labels="Sent", In_Reply_To="<a@x>"),
        theirs("away", 20, Auto_Submitted="auto-replied"),
    ],
    ids=["alias", "automatic"],
)
def test_a_stray_mail_does_not_pass_for_an_inbox(load, workspace, stray):
    load(mine("a", 19), stray, mine("b", 40), me=ME)
    assert column(workspace, "outcome") == ["unknown", "unknown"]


def test_a_gap_between_exports_is_not_silence(load, workspace):
    inbox = [theirs(f"n{n}", n / 2, "news@example.net") for n in (*range(60), *range(300, 360))]
    load(mine("a", 1), mine("b", 28), *inbox, mine("c", 150))
    assert column(workspace, "outcome") == ["no_reply", "unknown", "no_reply"]
