"""A few of the moments that `benchmarks.durability` tries, and Ctrl-C."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from doable import InputError
from doable.decisions.audit import AuditTrail
from doable.models.versions import Version

STUCK = """
import os, sys, time
from doable.cli import main
from doable.models import fitting

def sample_node(mechanism, data, count, seed, executor, tick):
    sleeping = executor.submit(time.sleep, 600)
    os.write(1, b"sampling\\n")
    sleeping.result()

fitting.sample_node = sample_node
main()
"""


def test_kills_and_a_full_disk_leave_a_sound_workspace():
    command = [sys.executable, "-m", "benchmarks.durability", "--kills", "7", "--fills", "4"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert all(f"killed {name}" in run.stdout for name in ("backfill", "record", "refit"))
    assert "refit: refused" in run.stdout


def test_no_fit_answers_without_its_audit_entry(shop, monkeypatch):
    def full(*_):
        raise InputError("The disk is full.")

    before = Version.current(shop.folder)
    shop.log(shop.rows(1))
    monkeypatch.setattr(AuditTrail, "append", full)
    assert (shop.refit().state, Version.current(shop.folder)) == ("failed", before)


@pytest.mark.parametrize("arguments", ["fit g --workers 1", "refit --full --workers 2"])
def test_ctrl_c_does_not_wait_for_the_sampler_and_leaves_nothing_running(shop, arguments):
    before = Version.current(shop.folder)
    command = [sys.executable, "-c", STUCK, *arguments.split(), "--workspace", shop.root]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command,
        **pipes,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"sampling\n"
        os.killpg(process.pid, signal.SIGINT)
        try:
            _, errors = process.communicate(timeout=120)  # the pipes close only when every child has gone
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert (process.returncode, errors[:8], b"Traceback" in errors) == (130, b"Stopped.", False)
    assert Version.current(shop.folder) == before
