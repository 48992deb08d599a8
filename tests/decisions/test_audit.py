from concurrent.futures import ThreadPoolExecutor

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


def test_the_chain_goes_on_after_a_torn_line(path):
    path.write_bytes(path.read_bytes()[:-20])
    AuditTrail(path).append("decision", {})
    assert AuditTrail(path).verify() == 3


def test_concurrent_writers_make_one_chain(path):
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: AuditTrail(path).append("decision", {}), range(16)))
    assert len(ids) == 16
    assert AuditTrail(path).verify() == 19
