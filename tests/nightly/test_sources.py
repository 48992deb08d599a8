"""What `backfill` registers, and when `refit` reads it again."""

import shutil
from datetime import timedelta

import pytest

from doable import Workbench
from doable.backfill import run
from doable.data import tables
from doable.data.config import Source
from doable.nightly import sources
from doable.simulation.mailbox import simulate_mailbox


@pytest.fixture
def bench(tmp_path):
    """No domain is in use, so nothing is fitted."""
    bench = Workbench(tmp_path / "workspace")
    bench.init()
    bench.workspace.config_path.write_text("domains: []  # mine\n")
    return bench


def states(bench):
    return [source.state for source in bench.refit().workspaces[0].sources]


def test_only_a_changed_export_is_read_again_and_to_its_own_end(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = simulate_mailbox(tmp_path / "mail", 60, 0)
    until = sorted(mail.time for mail in truth.sent)[40] + timedelta(minutes=1)
    bench.backfill("mail", me=truth.me, dry_run=True)
    assert not bench.workspace.config().sources
    early = bench.backfill("mail", me=truth.me, format="mbox", until=until)
    assert bench.workspace.config().sources == (Source(paths=(str(tmp_path / "mail"),), format="mbox"),)
    assert "# mine" in bench.workspace.config_path.read_text()
    monkeypatch.chdir("/")
    with monkeypatch.context() as patch:
        patch.delattr(run, "backfill")
        assert states(bench) == ["unchanged"]
    simulate_mailbox(tmp_path / "mail", 60, 0)
    (read,) = bench.refit().workspaces[0].sources
    assert (read.state, early.added + read.added) == ("read", 60)
    assert read.updated >= early.pending > 0
    assert states(bench) == ["unchanged"]


def test_a_vanished_export_is_reported_and_an_unreadable_one_fails(bench, tmp_path):
    folder, sent, inbox = tmp_path / "exports", tmp_path / "sent.mbox", tmp_path / "inbox.mbox"
    folder.mkdir()
    me = simulate_mailbox(sent, 20, 0).me
    shutil.copy(sent, inbox)
    shutil.copy(sent, folder)
    for paths in ([sent], [sent, inbox], [inbox, sent], [folder]):
        bench.backfill(paths, me=me)
    inbox.unlink()
    shutil.copy(sent, folder / "newer.mbox")
    done = bench.refit()
    assert (done.exit_code, [s.state for s in done.workspaces[0].sources]) == (0, ["vanished", "read"])
    assert f"{inbox} is gone" in repr(done)
    bench.backfill(sent)
    sent.write_text("not mail")
    assert (bench.refit().exit_code, states(bench)) == (2, ["unchanged", "failed"])


def test_a_folder_that_holds_the_workspace_can_be_unchanged(bench, tmp_path):
    bench.backfill(tmp_path, me=simulate_mailbox(tmp_path / "mail.mbox", 20, 0).me)
    assert states(bench) == ["unchanged"]


def test_what_cannot_be_registered_is_still_loaded(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_PATHS", 0)
    found = bench.backfill(tmp_path / "a.mbox", me=simulate_mailbox(tmp_path / "a.mbox", 20, 0).me)
    assert (found.added, bench.workspace.config().sources) == (20, ())
    assert "will not read this again" in found.warnings[-1]


def test_an_unchanged_table_is_not_read_again(declared, tmp_path, rng, monkeypatch):
    bench, table = declared({"y": {"type": "continuous"}}), tmp_path / "y.csv"
    table.write_text("y\n" + "\n".join(map(str, rng.normal(size=50))))
    bench.fit("g", table, seed=1, workers=1)
    monkeypatch.delattr(tables, "read_table")
    assert bench.refit(domains="g").workspaces[0].domains[0].state == "unchanged"


@pytest.mark.parametrize(
    "text",
    [
        "# one\nsources:\ntables:\n# two\n",
        "sources:\n  - paths:\n      - old  # one\n    format: mbox\n# two\ntables:\n  a: b.csv\nme: x\n",
        '# one\n{"domains": ["email"]}  # two',
        "  me: x  # one\n# two",
    ],
)
def test_registering_keeps_the_rest_of_the_config(bench, text):
    workspace = bench.workspace
    workspace.config_path.write_text(text)
    before, odd = workspace.config(), ["/a #1: 'b', [ü]\n😀", "/null"]
    for path in odd:
        workspace.register_source(Source(paths=(path,)))
        workspace.register_table("no", path)
    assert workspace.config().tables["no"] == "/null"
    workspace.register_table("no", None)
    added = tuple(Source(paths=(path,)) for path in odd)
    assert workspace.config() == before.model_copy(update={"sources": before.sources + added})
    assert workspace.config_path.read_text().count("#") == 3
