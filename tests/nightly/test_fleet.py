"""Many workspaces, on processes and on a real Dask cluster."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.fleet import cluster
from doable import InputError
from doable.decisions.audit import AuditTrail
from doable.models.versions import Version
from doable.nightly.fleet import run_each
from doable.nightly.promotion import turn


def grown(first_shop, folder, count):
    shops = [first_shop.copy(folder / str(place)) for place in range(count)]
    for shop in shops:
        shop.log(shop.rows(2))
    return shops


def test_a_broken_workspace_does_not_stop_the_others(first_shop, tmp_path):
    broken, sound = grown(first_shop, tmp_path, 2)
    (broken.root / "config.yaml").write_text("treshold: 1")
    done = sound.bench.refit(broken.root, tmp_path / "none", sound.root, sound.root, workers=1)
    assert (done.exit_code, [each.exit_code for each in done.workspaces]) == (2, [2, 2, 0])
    assert Version.current(sound.folder).fit.data.length == 402
    assert "treshold" in repr(done)


def test_a_process_that_dies_costs_only_its_own_job():
    def job(root):
        return os._exit(1) if root == "fatal" else root

    fatal, sound = run_each(job, ["fatal", "sound"], scheduler=None, workers=1)
    assert (isinstance(fatal, Exception), sound) == (True, "sound")


def test_a_cluster_finishes_the_work_of_a_killed_worker(first_shop, tmp_path):
    from distributed import Client

    shops = grown(first_shop, tmp_path, 3)
    with cluster(2, tmp_path) as (address, _), Client(address) as client, ThreadPoolExecutor(1) as thread:
        # While the test has its turn, one workspace's job is sure to be under way.
        with turn(shops[0].bench.workspace, "g"):
            refit = thread.submit(shops[0].bench.refit, [shop.root for shop in shops], scheduler=address)
            while not (stuck := waiting(client)):
                assert not refit.done()
                time.sleep(0.2)
            os.kill(client.run(os.getpid)[stuck[0]], 9)
        done = refit.result(timeout=300)
        assert len(client.nthreads()) == 1
    assert done.exit_code == 0
    for shop in shops:
        assert Version.current(shop.folder).fit.data.length == 402
        assert [entry.kind for entry in AuditTrail(shop.root / "audit.jsonl").verified()] == ["fit", "fit"]


def waiting(client):
    """The workers that are asking for a turn."""
    stacks = client.call_stack()
    return [worker for worker in stacks if "held.enter_context(lock)" in str(stacks[worker])]


def test_without_the_extra_the_remedy_is_named(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\.\[dask\]"):
        shop.bench.refit(scheduler="never used")
