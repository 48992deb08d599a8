import gzip
import json
import tarfile
import zipfile
from collections import Counter
from contextlib import ExitStack, suppress
from io import BytesIO
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doable import Workbench
from doable.backfill import archives, run
from doable.backfill.contract import Derived
from doable.backfill.exports import exports_in
from doable.backfill.readers import readers
from doable.data.events import Event
from doable.errors import InputError
from tests.backfill.test_email import LATER, ME, mine, theirs

MBOX = (mine("a", 0) + theirs("b", 1, In_Reply_To="<a@x>") + LATER).encode()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, BytesIO(content))
    return buffer.getvalue()


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)} if depth > 1 else {"mbox": MBOX})


def encrypted():
    content = bytearray(nested(1))
    content[content.index(b"PK\1\2") + 8] |= 1
    return bytes(content)


@pytest.fixture
def bench(tmp_path):
    bench = Workbench(tmp_path / "workspace")
    bench.init()
    return bench


@pytest.fixture
def load(bench, tmp_path):
    def load(files, **options):
        (tmp_path / "in").mkdir(exist_ok=True)
        for name, content in files.items():
            (tmp_path / "in" / name).write_bytes(content)
        return bench.backfill(tmp_path / "in" / name if len(files) == 1 else tmp_path / "in", **options)

    return load


@pytest.mark.parametrize("held", [0, archives.HELD_BYTES])
@pytest.mark.parametrize(("name", "pack"), [("t.zip", zipped), ("t.tgz", tarred)])
def test_a_takeout_is_read_in_place(load, monkeypatch, name, pack, held):
    monkeypatch.setattr(archives, "HELD_BYTES", held)
    files = {
        "Takeout/Mail/All mail.mbox": MBOX,
        "Takeout/Groupes/team@example.org/sujets.mbox": mine("post", 3).encode(),
        "Takeout/Drive/old.zip": zipped({"Sent": mine("c", 2).encode()}),
        "Takeout/archive_browser.html": b"<html>",
        "__MACOSX/Takeout/._Mail": b"\0",
    }
    result = load({name: pack(files)})
    assert (result.added, result.unrecognised) == (2, 1)
    assert "Google Group" in result.warnings[0]


def test_a_gzipped_export_is_read_as_the_plain_one(load):
    assert load({"mail.mbox.gz": gzip.compress(MBOX[:50]) + gzip.compress(MBOX[50:])}).added == 1
    assert load({"mail.mbox": MBOX}).added == 0
    assert load({"a.zip": zipped({"Sent.GZ": gzip.compress(mine("c", 2).encode())})}).added == 1


def test_readers_see_gzipped_files_by_their_plain_names(tmp_path):
    (tmp_path / "general").mkdir()
    for name in ("general/day.json.gz", "users.json.gz"):
        (tmp_path / name).write_bytes(gzip.compress(b"[]"))
    day, _ = exports_in(tmp_path, ExitStack())
    assert (day.path.name, day.path.parent.name, day.size) == ("day.json", "general", 2)
    assert str(day).endswith("day.json.gz")
    assert day.near("../users.json").text() == "[]"


BAD = [
    ("a.mbox.gz", gzip.compress(MBOX)[:-6], "damaged"),
    ("a.mbox.gz", gzip.compress(bytes(3_000_000)), "times its size"),
    ("a.zip", nested(1)[:-30], "damaged"),
    ("a.tgz", tarred({"mbox": MBOX})[:-6], "damaged"),
    ("a.zip", encrypted(), "encrypted"),
    ("a.zip", zipped({"mbox": MBOX}, zipfile.ZIP_BZIP2), "Deflate"),
    ("a.zip", nested(4), "3 deep"),
    ("a.zip", zipped({"b.zip": zipped({"mbox": bytes(3_000_000)})}), "times its size"),
    ("a.tgz", tarred({"mbox": bytes(3_000_000)}), "times its size"),
    ("a.tgz", tarred({"x" * 70_000: MBOX}), "a header of more than"),
    ("a.zip", zipped(dict.fromkeys("abcdefghijk", b"x")), "10 files"),
    ("a.json", b'{"threadId": "1", ', "not valid JSON"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD, ids=[case[2] for case in BAD])
def test_a_bad_file_is_the_error_alone_and_a_warning_among_others(load, monkeypatch, name, content, message):
    monkeypatch.setattr(archives, "HARMLESS_BYTES", 1_000_000)
    monkeypatch.setattr(archives, "MAX_FILES", 10)
    with pytest.raises(InputError, match=message):
        load({name: content})
    result = load({name: content, "mail.mbox": MBOX})
    assert result.added == 1
    assert message in result.warnings[0]


def test_a_long_name_in_a_tar_is_read(load):
    assert load({"a.tgz": tarred({"folder/" * 100 + "mbox": MBOX})}).added == 1


def test_nothing_is_kept_of_a_file_that_breaks_halfway(load):
    long = (mine("c", 2) + theirs("d", 3) + theirs("e", 4, body="x\n" * 1_500_000) + "END").encode()
    damaged = zipped({"mbox": long}, zipfile.ZIP_STORED).replace(b"END", b"BAD")
    assert load({"a.zip": damaged, "mail.mbox": MBOX}).added == 1


@settings(derandomize=True, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.booleans(), st.lists(st.tuples(st.integers(-120, 60), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_archive_never_crashes(bench, tmp_path, is_zip, changes):
    content = bytearray(nested(1) if is_zip else tarred({"mbox": MBOX}))
    for place, byte in changes:
        content[place] = byte
    (path := tmp_path / ("a.zip" if is_zip else "a.tgz")).write_bytes(content)
    with suppress(InputError):
        run.backfill(bench.workspace, [path], dry_run=True)


def test_a_dry_run_writes_nothing(bench, load):
    def contents():
        return {path: path.read_bytes() for path in bench.workspace.root.rglob("*") if path.is_file()}

    before = contents()
    result = load({"mbox": MBOX}, dry_run=True)
    assert contents() == before
    assert "Would add 1 " in repr(result)
    assert result.domains == load({"mbox": MBOX}).domains


def test_names_keep_their_commas_and_do_not_hide_my_address(bench, load):
    chat = "".join(f"2024/03/14 09:00 - {name}: hi\n" for name in ("Quill, Ada", "Bo", "Cy"))
    load({"mbox": MBOX, "chat.txt": chat.encode()}, me="Quill, Ada", timezone="UTC")
    assert bench.workspace.config().me == (ME, "quill, ada")


def test_a_name_that_matches_nobody_is_not_remembered(bench, load):
    bench.workspace.remember(me=["ada quill"])
    result = load({"mbox": MBOX}, me=f"{ME},ada@exmaple.org")
    assert result.me == bench.workspace.config().me == ("ada quill", ME)
    (warning,) = [warning for warning in result.warnings if "matches nobody" in warning]
    assert "ada@exmaple.org" in warning


def test_context_that_the_user_added_outlives_the_next_backfill(bench, load):
    load({"mbox": MBOX})
    line = json.loads(bench.workspace.log.path.read_text())
    line["context"]["campaign"], line["pre_state"]["mood"] = "spring", 3
    with bench.workspace.log.path.open("a") as log:
        log.write(json.dumps(line) + "\n")
    assert load({"mbox": MBOX}).unchanged == 1
    (event,) = bench.workspace.log.events()
    assert (event.context["campaign"], event.pre_state["mood"]) == ("spring", 3)


@pytest.mark.parametrize("first", [None, "UTC"])
def test_a_zone_reaches_the_domains_before_the_one_that_found_it(load, monkeypatch, first):
    def reader(domain, own_zone):
        def derive(records, settings):
            if not (zone := settings.timezone or own_zone):
                raise InputError("Give --timezone.")
            event = Event(id="1", domain=domain, action="a", time="2024-01-01T00:00Z", outcome=zone)
            return Derived([event], Counter(), (), zone, [])

        return SimpleNamespace(DOMAIN=domain, recognises=bool, derive=derive)

    fakes = {"one": reader("calendar", first), "two": reader("tasks", "Asia/Tokyo")}
    monkeypatch.setattr(run, "readers", lambda: fakes)
    assert [found.outcomes for found in load({"x": b"x"}).domains] == [{"Asia/Tokyo": 1}] * 2


def test_the_summary_says_what_can_be_asked(load):
    assert load({"mbox": MBOX}).domains[0].outlook.questions == {}
    mails = [mine(n, n / 2, body="Well?" if n % 3 else "Hi") for n in range(40)]
    mails += [theirs(f"r{n}", n / 2 + 0.1, In_Reply_To=f"<{n}@x>") for n in range(0, 40, 2)]
    result = load({"mbox": "".join([*mails, LATER]).encode()})
    outlook = json.loads(json.dumps(result.to_dict()))["domains"][0]["outlook"]
    assert outlook["settled"] == {"reply_received": 41, "reply_delay_hours": 21}
    assert outlook["questions"] == {"reply_received": ["time_since_last", "send_time", "asks_question"]}
    assert outlook["absent"] == ["opened"]
    assert "Next: doable fit email" in repr(result)


@pytest.mark.parametrize(
    "options", [{"date_order": "dmy"}, {"recipe": "gh", "format": next(iter(readers()))}]
)
def test_bad_options(load, options):
    with pytest.raises(InputError, match=r"^--"):
        load({"mbox": MBOX}, **options)


def test_one_takeout_fills_mail_and_calendar(load):
    meeting = f"UID:1\nDTSTART:20240110T090000Z\nDTEND:20240110T100000Z\nORGANIZER:mailto:{ME}"
    calendar = f"BEGIN:VCALENDAR\nBEGIN:VEVENT\n{meeting}\nEND:VEVENT\nEND:VCALENDAR\n"
    result = load({"t.zip": zipped({"Takeout/Calendar/a.ics": calendar, "Takeout/Mail/a.mbox": MBOX})})
    assert [(found.domain, found.added) for found in result.domains] == [("email", 1), ("calendar", 1)]


def test_a_function_gives_events_of_any_domain(load):
    def recipe(record):
        return {"domain": "sales", "action": "call", "time": record["at"]}

    (found,) = load({"calls.csv": b"at,who\n2024-01-01T10:00Z,bo\n"}, recipe=recipe).domains
    assert (found.domain, found.added) == ("sales", 1)
    assert "no graph" in found.outlook.obstacle


def test_what_powershell_redirects_is_read(tmp_path):
    tasks = [
        f'{{"uuid": "{status}", "status": "{status}", "entry": "20240304T091507Z"}}'
        for status in ("pending", "completed")
    ]
    (tmp_path / "tasks.json").write_text("\n".join(tasks), "utf-16")
    bench = Workbench(tmp_path / "workspace")
    bench.init()
    assert bench.backfill(tmp_path / "tasks.json", timezone="UTC").added == 2
