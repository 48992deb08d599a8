import json
import sqlite3
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from doable.data.events import Event
from doable.data.journal import Journal
from doable.data.log import ActionLog
from doable.errors import InputError

START = datetime(2025, 1, 26, 10, tzinfo=UTC)


def line(minute=0, contact="bo", **more):
    time = (START + timedelta(minutes=minute)).isoformat()
    return {"action": "send_email", "domain": "email", "time": time, "context": {"contact": contact}} | more


@pytest.fixture
def log(tmp_path):
    return ActionLog(Journal(tmp_path / "log.jsonl"))


def by_hand(log, *lines):
    with log.path.open("a") as file:
        file.writelines(f"{json.dumps(each)}\n" for each in lines)


def assert_agrees(log):
    events = log.events()
    assert log.counts() == {"email": (len(events), sum(event.pending for event in events))}
    indexed = [e for name in "abc" for e in log.with_contact("email", name, START + timedelta(9), 1000)]
    assert {event.id: event for event in indexed} == {event.id: event for event in events}


def test_the_index_agrees_with_the_log_whatever_is_appended(log, rng):
    for _ in range(120):
        record = line(int(rng.integers(200)), str(rng.choice(list("abc"))))
        if rng.random() < 0.7:
            record |= {"id": f"e{rng.integers(40)}", "backfilled": bool(rng.random() < 0.7)}
        if rng.random() < 0.5:
            record |= {"post_state": {"reply_received": True}}
        if "id" in record and rng.random() < 0.5:
            log.append(Event(**record))
        else:
            by_hand(log, *[record] * int(rng.integers(1, 3)))
        assert_agrees(log)


def test_an_edit_in_the_middle_is_seen_even_with_an_append_after_it(log):
    by_hand(log, *(line(10 * n, "a") for n in range(50)))
    assert_agrees(log)
    log.path.write_text(log.path.read_text().replace('"a"', '"b"', 1))
    log.append(Event(**line(900, "c", id="new")))
    assert_agrees(log)
    log.path.write_text(json.dumps(line(0, "c")))
    assert_agrees(log)


def test_a_look_up_reads_only_what_is_new(log, monkeypatch):
    by_hand(log, *(line(n, "a") for n in range(50)))
    log.counts()
    parsed, parse = [], Event.parse
    monkeypatch.setattr(Event, "parse", lambda *given: parsed.append(given) or parse(*given))
    by_hand(log, line(99, "b"))
    log.append(Event(**line(100, id="x")))
    assert (log.counts()["email"][0], len(parsed)) == (52, 2)


def test_a_damaged_or_unwritable_index_costs_only_time(log, monkeypatch):
    by_hand(log, line(0, "a"))
    log.counts()
    log.path.with_suffix(".index").write_bytes(b"rubbish" * 999)
    assert_agrees(log)
    connect = sqlite3.connect

    def cramped(path):
        db = connect(path)
        if path != ":memory:":
            db.execute("PRAGMA max_page_count = 1")
        return db

    monkeypatch.setattr(sqlite3, "connect", cramped)
    log.append(Event(**line(1, "b", id="x")))
    assert_agrees(log)


def test_a_bad_line_is_named_and_stops_a_write(log):
    by_hand(log, line(0, "a"))
    log.counts()
    by_hand(log, line(1, "a"), {"action": "x"})
    before = log.path.read_bytes()
    with pytest.raises(InputError, match="line 3"):
        log.append(Event(**line(2, id="x")))
    assert log.path.read_bytes() == before


def test_sixteen_processes_lose_no_line(declared):
    bench = declared({"n": {"type": "count"}, "yes": {"type": "binary"}}, utility={"yes": 1})
    script = """
import os, sys
from doable import Workbench
from doable.decisions.audit import AuditTrail
bench = Workbench(sys.argv[1])
for writer in range(16):
    if not os.fork():
        for n in range(5):
            id = bench.record("g", "ask", values={"n": writer * 5 + n}).id
            bench.observe(id, {"yes": True})
            AuditTrail(bench.workspace.audit_path).append("note", {})
        os._exit(0)
assert not any(os.wait()[1] for _ in range(16))
bench.pending(), bench.status()
assert not {"numpy", "pandas", "networkx"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, bench.workspace.root], check=True)
    log = bench.workspace.log
    assert sorted(event.context["n"] for event in log.events() if event.settled) == list(range(80))
    assert (log.counts(), len(log.path.read_text().splitlines())) == ({"g": (80, 0)}, 160)
    assert bench.audit_verify().entries == 80
