import tracemalloc
from contextlib import ExitStack
from datetime import datetime
from email.message import EmailMessage
from email.utils import parsedate_to_datetime
from pathlib import Path
from random import Random

import pytest

from doable.backfill.exports import exports_in
from doable.backfill.mail.features import text_features
from doable.backfill.mail.headers import parse_date
from doable.backfill.mail.message import parse_message
from doable.backfill.mail.record import Kind, Message
from doable.backfill.readers import mbox

SAMPLES = Path(__file__).parents[3] / "shared/samples/eml"
SEPARATOR = b"From 1@xxx Mon Mar 04 15:42:37 +0000 2024\n"
HEAD = b"From: ada@example.org\nDate: 4 Mar 2024 16:42:36 +0100\n"


def read(path):
    return mbox.read(exports_in(path, ExitStack())[0], None)


def with_attachment(text, size=10, **options):
    message = EmailMessage()
    message.set_content(text, **options)
    message.add_attachment(b"?" * size, "application", "pdf")
    return HEAD + message.as_bytes()


@pytest.mark.parametrize("block", [7, 1000, 1 << 20])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_messages_split_the_same_at_any_block_size(tmp_path, monkeypatch, block, newline):
    monkeypatch.setattr(mbox, "BLOCK_BYTES", block)
    separators = [SEPARATOR, b"From - Mon Mar  4 15:42:37 2024\n", b"From \n"] * 10
    body = b"\n>From me\n\nFrom 10:30 on\nNote: none\n"
    (tmp_path / "mbox").write_bytes(
        b"".join(line + HEAD + body for line in separators).replace(b"\n", newline)
    )
    texts = [message.text().split() for message in read(tmp_path)]
    assert texts == [["From", "me", "From", "10:30", "on", "Note:", "none"]] * 30


def test_attachments_are_not_held(tmp_path):
    (tmp_path / "mbox").write_bytes(
        SEPARATOR + with_attachment("Hi") + b"AAAA" * 5_000_000 + b"\n" + SEPARATOR + HEAD
    )
    tracemalloc.start()
    texts = [message.text().strip() for message in read(tmp_path)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert texts == ["Hi", ""]
    assert peak < 8_000_000


@pytest.mark.parametrize(
    ("headers", "time"),
    [
        ("Date: 4 Mar 2024 10:00 -0000", "2024-03-04T10:00Z"),
        ("Date: 4 Mar 2024 10:00", "2024-03-04T10:00"),
        (
            "Date: soon\nReceived: by a;\n 4 Mar 2024 11:00 +0100\nReceived: b; 4 Mar 2024 09:00 +0000",
            "2024-03-04T10:00Z",
        ),
        ("Date: 4 Mar 2037 10:00 +0000\nReceived: by a; 4 Mar 2024 10:00 +0000", "2024-03-04T10:00Z"),
        ("Date: 1 Jan 1970 00:00 +0000", "2024-03-04T15:42:37Z"),
    ],
)
def test_dates(headers, time):
    message = parse_message(
        f"From: ada at example.org (Ada)\n{headers}\n\n".encode(), "Mon Mar  4 15:42:37 2024"
    )
    assert (message.mail.sender, message.mail.time) == ("ada@example.org", datetime.fromisoformat(time))


@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("subtype", ["plain", "html"])
def test_text_is_decoded(cte, subtype):
    content = with_attachment("Grüße?", cte=cte, subtype=subtype, charset="iso-8859-1")
    assert parse_message(content).text().strip() == "Grüße?"


@pytest.mark.parametrize(
    "rest",
    [
        "On Mon, 4 Mar 2024 at 10:15 Bo <\nbo@example.com> wrote:\n\n> {}",
        "-----Original Message-----\n{}",
        "From: Bo\nSent: Monday\n\n{}",
        "---------- Forwarded message ---------\n{}",
        "-- \n{}",
        "https://example.com/?page=1",
    ],
)
def test_only_my_own_words_count(rest):
    text = "word " * 48 + "\n\n" + rest.format("Why? " * 200)
    assert text_features(text) == {"mail_length": "short", "asks_question": False}


def test_text_without_spaces_has_a_length():
    assert text_features("你好" * 60 + "？") == {"mail_length": "medium", "asks_question": True}


def test_damaged_messages_never_crash():
    random = Random(0)
    whole = b"Subject: =?utf-8?q?Gr=C3=BC?=\nX-Gmail-Labels: =?utf-8?b?U2VudA==?=\n" + with_attachment(
        "<p>Hi<![if x]></p>", subtype="html", cte="quoted-printable"
    )
    for _ in range(1500):
        content = bytearray(whole)
        for _ in range(3):
            content[random.randrange(len(content))] = random.choice(b'\0\r\n"<=?:;9\xff ')
        if isinstance(message := parse_message(bytes(content)), Message):
            text_features(message.text())


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the shared samples")
@pytest.mark.parametrize(
    ("prefix", "kind"), [("rfc3834", Kind.AUTOMATIC), ("lhost", Kind.BOUNCE), ("is-not", Kind.HUMAN)]
)
def test_real_automatic_mail(prefix, kind):
    assert {parse_message(path.read_bytes()).mail.kind for path in SAMPLES.glob(f"{prefix}*")} == {kind}


@pytest.mark.parametrize("day", ["Mon, 4 Mar 2024", " Tue, 31 Dec 1999", "Thu, 29 Feb 2024"])
@pytest.mark.parametrize("clock", ["16:42:36 +0100", "00:00:00 -0930 (X)", "23:59:59 +0000", "9:05 GMT"])
def test_dates_are_read_as_the_standard_library_reads_them(day, clock):
    assert parse_date(f"{day} {clock}").isoformat() == parsedate_to_datetime(f"{day} {clock}").isoformat()
    assert parse_date(f"Fri, 30 Feb 2024 {clock}") is None
