"""Stored posteriors. `stored/` keeps a fit in each format version, and each must go on opening."""

import json
import shutil
from pathlib import Path

import h5py
import pytest

from doable import InputError

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def restored(declared):
    def restore(version):
        bench = declared((STORED / version / "graph.yaml").read_text())
        shutil.copytree(STORED / version, bench.workspace.estimates("g"))
        return bench

    return restore


@pytest.mark.parametrize("version", sorted(path.name for path in STORED.iterdir()))
def test_an_old_fit_gives_the_answers_that_it_gave(version, restored):
    bench = restored(version)
    for outcome, then in json.loads((STORED / version / "answers.json").read_text()).items():
        prediction = bench.predict("g", outcome, do={"t": True})
        assert prediction.estimate.mean == pytest.approx(then["mean"], abs=then["sd"] / 5)
        assert not any("has changed" in warning for warning in prediction.warnings)


def test_a_newer_or_damaged_posterior_gets_a_clear_message(restored):
    newer, damaged = (restored("1") for _ in range(2))
    with h5py.File(next(newer.workspace.estimates("g").glob("*.nc")), "r+") as file:
        file.attrs["doable_format"] = 2
    with pytest.raises(InputError, match="Upgrade doable"):
        newer.predict("g", "y")
    path = next(damaged.workspace.estimates("g").glob("*.nc"))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="Run `doable fit` again"):
        damaged.predict("g", "y")


def test_a_refit_is_a_new_version_and_leaves_the_old_one(fitted, rng):
    bench = fitted({"y": {"type": "continuous"}}, {"y": rng.normal(size=50)})
    old = bench.fitted.posterior.read_bytes()
    table = bench.fitted.posterior.with_name("table.csv")
    table.write_text("y\n" + "\n".join(map(str, rng.normal(9, 1, 50))))
    assert bench.fit("g", table, seed=1).posterior.name == "posterior-000002.nc"
    assert bench.predict("g", "y").estimate.mean == pytest.approx(9, abs=0.5)
    assert bench.fitted.posterior.read_bytes() == old
