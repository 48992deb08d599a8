import os

import pytest

from doable.data.journal import Journal
from doable.errors import InputError


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "log.jsonl")


def numbers(journal):
    return [record["n"] for _, record in journal.read()]


def test_a_torn_line_warns_once_and_is_kept_aside(journal, caplog):
    journal.path.write_bytes(b'{"n":1}\n{"n":"\xc3')
    assert numbers(journal) == numbers(journal) == [1]
    assert journal.last() == {"n": 1}
    assert len(caplog.messages) == 1
    assert "line 2" in caplog.text
    journal.append([{"n": 2}])
    assert numbers(journal) == [1, 2]
    assert journal.torn_path.read_bytes() == b'{"n":"\xc3\n'
    assert str(journal.torn_path) in caplog.messages[1]


def test_what_editors_save_is_fine(journal, caplog):
    journal.path.write_bytes(b'\xef\xbb\xbf{"n":1}\r\n\r\n{"n":2}')
    journal.append([{"n": 3}])
    assert numbers(journal) == [1, 2, 3]
    assert not caplog.messages


@pytest.mark.parametrize("bad", [b'{"n":', b"[1]", b'{"n":"\xe9"}'])
def test_a_bad_line_is_named(journal, bad):
    journal.path.write_bytes(b'{"n":1}\n' + bad + b'\n{"n":3}\n')
    with pytest.raises(InputError, match="line 2"):
        numbers(journal)


def test_last_finds_a_long_line(journal):
    assert journal.last() is None
    journal.append([{"n": 1}, {"n": "x" * 50_000}])
    assert journal.last() == {"n": "x" * 50_000}


def test_a_failed_write_leaves_nothing(journal, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    journal.append([{"n": 1}])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space"):
        journal.append([{"n": 2}])
    assert numbers(journal) == [1]
