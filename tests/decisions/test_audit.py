import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from doable.decisions.audit import AuditTrail
from doable.errors import InputError


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "audit.jsonl"
    for number in range(3):
        AuditTrail(path).append("decision", {"verdict": "refuse", "number": number})
    return path


def test_an_entry_reads_back(path):
    id = AuditTrail(path).append("prediction", {"bounds": (0.1, float("nan")), "by": {10: "é", 9: "b"}})
    entry = AuditTrail(path).entries()[-1]
    assert (entry.id, entry.kind, entry.body["bounds"]) == (id, "prediction", [0.1, None])
    assert AuditTrail(path).verify() == 4


@pytest.mark.parametrize(
    "tamper",
    [
        lambda a, b, c: [a, b.replace("refuse", "act"), c],
        lambda a, b, c: [a, c],
        lambda a, b, c: [a, c, b],
    ],
)
def test_verify_names_the_break(path, tamper):
    path.write_text("".join(tamper(*path.read_text().splitlines(keepends=True))))
    with pytest.raises(InputError, match="line 2"):
        AuditTrail(path).verify()


def test_the_chain_goes_on_after_a_kill_at_any_byte(path):
    trail = AuditTrail(path)
    head, before = trail.head_path.read_bytes(), path.read_bytes()
    trail.append("decision", {})
    whole = path.read_bytes()
    for size in (*range(len(before), len(whole), 23), len(whole) - 1, len(whole)):
        path.write_bytes(whole[:size])
        trail.head_path.write_bytes(head)
        count = trail.verify()
        assert count == 3 + (size >= len(whole) - 1)
        trail.append("decision", {})
        assert trail.verify() == count + 1


@pytest.mark.parametrize(
    "cut", [lambda text: text[:-20], lambda text: text[: text.index(b"\n") + 1], lambda _: b""]
)
def test_a_cut_off_tail_is_found_and_later_entries_do_not_hide_it(path, cut):
    path.write_bytes(cut(path.read_bytes()))
    with pytest.raises(InputError, match="cut off"):
        AuditTrail(path).verify()
    AuditTrail(path).append("decision", {})
    with pytest.raises(InputError, match="does not follow"):
        AuditTrail(path).verify()


def test_a_full_disk_leaves_a_trail_that_holds(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(InputError, match="No space"):
            AuditTrail(path).append("decision", {})
    assert AuditTrail(path).verify() == 3


def test_a_lost_head_stays_on_the_record_and_an_anchor_shows_a_rewrite(declared):
    bench = declared({"yes": {"type": "binary"}}, utility={"yes": 1})
    trail = AuditTrail(bench.workspace.audit_path)
    bench.decide("g", "ask")
    anchor = bench.audit_verify().head
    trail.head_path.unlink()
    with pytest.raises(InputError, match="missing or damaged"):
        bench.audit_verify()
    bench.decide("g", "ask")
    assert "head was missing" in bench.audit_verify(anchor=anchor).warnings[0]
    trail.path.unlink()
    trail.head_path.unlink()
    with pytest.raises(InputError, match="cut or rewritten"):
        bench.audit_verify(anchor=anchor)


def test_only_a_pruned_posterior_may_be_absent(declared):
    bench = declared({"yes": {"type": "binary"}})
    trail, name = AuditTrail(bench.workspace.audit_path), "posterior-000001.nc"
    reference = {"posterior": name, "sha256": "0", "created": "2020-01-01T00:00:00+00:00"}
    trail.append("fit", {"domain": "g", "posterior": reference})
    trail.append("prune", {"domain": "email", "removed": [name]})
    with pytest.raises(InputError, match="is missing"):
        bench.audit_verify()
    trail.append("prune", {"domain": "g", "removed": [name]})
    assert bench.audit_verify().entries == 3


def test_an_escalation_is_settled_once_by_racing_people(declared):
    bench = declared({"yes": {"type": "binary"}}, utility={"yes": 1})
    id, other = (bench.decide("g", "ask").id for _ in range(2))

    def settle(number):
        with suppress(InputError):
            return bench.approve(id, reject=number % 2 == 1, by=f"person {number}")

    with ThreadPoolExecutor(8) as pool:
        (winner,) = filter(None, pool.map(settle, range(8)))
    assert bench.audit_show(id).settlement.items() >= {"by": winner.by, "approved": winner.approved}.items()
    assert [entry.id for entry in bench.audit_list(waiting=True).entries] == [other]
    with pytest.raises(InputError, match="Give a decision's id"):
        bench.approve(winner.id)


def test_concurrent_writers_make_one_chain(path):
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: AuditTrail(path).append("decision", {}), range(16)))
    assert len(ids) == 16
    assert AuditTrail(path).verify() == 19
