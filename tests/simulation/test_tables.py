import numpy as np
import pytest

from doable import InputError
from tests.support import assert_recovers, first, node

GRAPH = {
    "site": node("group"),
    "u": node("hidden"),
    "kind": node("categorical", "site", levels=["x", "y", "z"]),
    "t": node("binary", "site", "kind", knob=True, **{"from": "Treated"}),
    "grade": node("ordinal", "t"),
    "visits": node("count", "t", "u"),
    "share": node("proportion", "grade"),
    "bought": node("binary", "t", "visits", shapes={"visits": "diminishing"}),
    "spend": node("positive", "share", when="bought"),
    "wait": node("duration", "t", censored="running"),
    "score": node("continuous", "site", "t", "spend", varying=["t"]),
}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_fit_on_a_simulated_table_recovers_its_truth(suffix, declared, tmp_path):
    bench = declared(GRAPH)
    simulation = bench.simulate("g", output=tmp_path / f"table{suffix}", rows=800, seed=len(suffix))
    bench.fit("g", simulation.path, seed=1, workers=1)
    assert {truth.outcome for truth in simulation.truth} == {"score", "wait"}
    for truth in simulation.truth:
        found = first(bench.effect("g", truth.treatment, truth.outcome, [truth.value, truth.versus]))
        assert_recovers(found, truth.effect, sd_below=np.inf if truth.outcome == "wait" else 0.2)
    with pytest.raises(InputError, match="never replaces"):
        bench.simulate("g", output=simulation.path)


def test_priors_plant_an_effect(declared, tmp_path):
    bench = declared(
        {"t": node("binary"), "y": node("continuous", "t", priors={"t": {"mean": 2, "sd": 1e-6}})}
    )
    (truth,) = bench.simulate("g", output=tmp_path / "table.jsonl", seed=1).truth
    assert truth.effect == pytest.approx(2, abs=1e-4)
